//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// patience bounds a wait for something that should take seconds.
const patience = 5 * time.Minute

type cluster struct {
	ctx        context.Context //nolint:containedctx // Ends the processes and connections of one scenario.
	ferry, dir string
	nodes      []*node
}

type node struct {
	name, dir              string
	client, cluster, admin string
	process                *exec.Cmd
	exited                 chan struct{}
}

func newCluster(ctx context.Context, ferry, dir string, port int) *cluster {
	c := &cluster{ctx: ctx, ferry: ferry, dir: dir}
	for i := range 3 {
		address := func(offset int) string { return fmt.Sprintf("127.0.0.1:%d", port+offset+i) }
		name := fmt.Sprint("n", i)
		c.nodes = append(c.nodes, &node{
			name: name, dir: filepath.Join(dir, name), client: address(0), cluster: address(10), admin: address(20),
		})
	}
	return c
}

// start starts nodes. It refuses ports that are taken, so that the load never reaches a stranger.
func (c *cluster) start(nodes ...*node) error {
	var join []string
	for _, n := range c.nodes {
		join = append(join, n.cluster)
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := c.checkFree(n.client, n.cluster, n.admin); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		output, err := os.OpenFile(n.dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		process := exec.CommandContext(c.ctx, c.ferry, "serve", "--id", n.name, "--data", n.dir, "--listen", n.client,
			"--cluster", n.cluster, "--admin", n.admin, "--expect", "3", "--join", strings.Join(join, ","))
		process.Stdout, process.Stderr = output, output
		process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := errors.Join(process.Start(), output.Close()); err != nil {
			return err
		}
		exited := make(chan struct{})
		n.process, n.exited = process, exited
		go func() {
			_ = process.Wait()
			close(exited)
		}()
	}
	return nil
}

func (c *cluster) checkFree(addresses ...string) error {
	for _, address := range addresses {
		listener, err := new(net.ListenConfig).Listen(c.ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("choose another -port: %w", err)
		}
		_ = listener.Close()
	}
	return nil
}

func (c *cluster) kill(nodes ...*node) {
	for _, n := range nodes {
		if n.process != nil {
			_ = n.process.Process.Kill()
		}
	}
	for _, n := range nodes {
		if n.process != nil {
			<-n.exited
			n.process = nil
		}
	}
}

func (c *cluster) remove() {
	c.kill(c.nodes...)
	_ = os.RemoveAll(c.dir)
}

func (c *cluster) logs() string {
	var all strings.Builder
	for _, n := range c.nodes {
		text, _ := os.ReadFile(n.dir + ".log")
		fmt.Fprintf(&all, "--- the end of %s's log\n%s", n.name, text[max(len(text)-2000, 0):])
	}
	return all.String()
}

// await polls until done, and gives up at once if a node ends by itself.
func (c *cluster) await(what string, interval time.Duration, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		for _, n := range c.nodes {
			select {
			case <-n.exited:
				if n.process != nil {
					return fmt.Errorf("waiting until %s: %s ended: %s", what, n.name, n.process.ProcessState)
				}
			default:
			}
		}
		if c.ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

func (c *cluster) answers(n *node, path string) bool {
	ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.admin+path, nil)
	if err != nil || n.process == nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (c *cluster) awaitReady(nodes ...*node) error {
	for _, n := range nodes {
		if err := c.await(n.name+" is ready", 20*time.Millisecond, func() bool { return c.answers(n, "/readyz") }); err != nil {
			return err
		}
	}
	return nil
}

// connect finds the leader as a failover client does, by trying each node.
func (c *cluster) connect() (conn *connection, leader *node, err error) {
	var refusal error
	err = c.await("a node accepts clients", 2*time.Millisecond, func() bool {
		for _, leader = range c.nodes {
			if leader.process == nil {
				continue
			}
			if conn, refusal = dial(c.ctx, leader.client); refusal == nil {
				return true
			}
		}
		return false
	})
	if err != nil {
		return nil, nil, errors.Join(err, refusal)
	}
	return conn, leader, nil
}

// confirmOne returns the leader once it has confirmed a send.
func (c *cluster) confirmOne() (leader *node, err error) {
	for attempt := 0; attempt < 100; attempt++ {
		var conn *connection
		if conn, leader, err = c.connect(); err != nil {
			return nil, err
		}
		err = conn.sendOne("/queue/probe")
		if conn.close(); err == nil {
			break
		}
	}
	return leader, err
}
