// Package dev runs a three-node cluster on one machine, each node a real process.
package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	size = 3

	// DefaultPort is the first client port. With it the other ports are ferry's usual ones too.
	DefaultPort = 61616
	clusterPort = 7616
	adminPort   = 8161

	startTimeout = time.Minute
	pollInterval = 100 * time.Millisecond
)

// Options says where the cluster lives.
type Options struct {
	Dir    string // if empty, a temporary one that is removed at the end
	Port   int    // the first of three client ports, or 0 for any that are free
	Config string // a config file for the nodes, if any
	// History is how long it is kept where no policy says.
	History string
	Out     io.Writer // for people
	// JSON, if set, gets the addresses in place of the greeting, and nothing else.
	JSON io.Writer
}

type cluster struct {
	Options
	nodes    []*node
	keeps    bool // its data
	claims   ports
	printing sync.Mutex
}

// Run keeps the nodes running until ctx ends.
func Run(ctx context.Context, options Options) (err error) {
	c := &cluster{Options: options, keeps: options.Dir != ""}
	if !c.keeps {
		if c.Dir, err = os.MkdirTemp("", "ferry-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(c.Dir)
	}
	defer c.claims.release()
	if err := errors.Join(os.MkdirAll(c.Dir, 0o700), c.layOut()); err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	var nodes sync.WaitGroup
	for _, n := range c.nodes {
		nodes.Go(func() { stop(n.keepRunning(running)) })
	}
	stop(c.follow(running))
	nodes.Wait()
	if ctx.Err() != nil {
		c.printf("Stopped.\n")
		return nil
	}
	return context.Cause(running)
}

// follow greets the user once the cluster serves, and then tells of each new leader.
func (c *cluster) follow(ctx context.Context) error {
	var leader *node
	deadline := time.Now().Add(startTimeout)
	for sleep(ctx, pollInterval) {
		if leader != nil && leader.answers(ctx, "/leader") {
			continue
		}
		next := c.leader(ctx)
		switch {
		case leader == nil && next != nil && c.ready(ctx):
			leader = next
			if c.JSON == nil {
				c.greet(leader)
			} else if err := json.NewEncoder(c.JSON).Encode(c.addresses(leader)); err != nil {
				return err
			}
		case leader == nil && time.Now().After(deadline):
			return fmt.Errorf("the cluster has not formed in %v; the log of %s ends:\n%s", startTimeout, c.nodes[0].name, c.nodes[0].lastWords())
		case leader != nil && next != nil && next != leader:
			leader = next
			c.tell("%s now leads, at %s", leader.name, leader.client)
		}
	}
	return nil
}

func (c *cluster) leader(ctx context.Context) *node {
	for _, n := range c.nodes {
		if n.answers(ctx, "/leader") {
			return n
		}
	}
	return nil
}

func (c *cluster) ready(ctx context.Context) bool {
	for _, n := range c.nodes {
		if !n.answers(ctx, "/readyz") {
			return false
		}
	}
	return true
}

func (c *cluster) list(field func(*node) string) string {
	var items []string
	for _, n := range c.nodes {
		items = append(items, field(n))
	}
	return strings.Join(items, ",")
}

func (c *cluster) greet(leader *node) {
	data, admin := c.Dir, ""
	if !c.keeps {
		data += " (removed at the end; --data keeps it)"
	}
	if first := c.nodes[0].admin; first != "127.0.0.1:"+strconv.Itoa(adminPort) {
		admin = " --admin " + first
	}
	c.printf(`Three nodes are running, and %[1]s leads.

  URL      %[2]s
  Console  http://%[3]s
  Data     %[4]s

The URL serves OpenWire, STOMP, AMQP and MQTT. In another terminal, try:

  %[6]s send --url "%[2]s" orders hello
  %[6]s failover --kill%[5]s
  %[6]s receive --url "%[2]s" --count 1 orders
  %[6]s status%[5]s

Ctrl-C stops the cluster.
`, leader.name, c.url(), c.nodes[0].admin, data, admin, program())
}

// program is how the user starts ferry. "go run" leaves its binary in Go's own directories.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/ferry"
	}
	return os.Args[0]
}

func (c *cluster) tell(format string, args ...any) {
	c.printf("%s  %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (c *cluster) printf(format string, args ...any) {
	c.printing.Lock()
	defer c.printing.Unlock()
	_, _ = fmt.Fprintf(c.Out, format, args...)
}

var probes = &http.Client{Timeout: time.Second, Transport: &http.Transport{}}

// sleep reports whether ctx is still going after d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
