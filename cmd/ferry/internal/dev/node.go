package dev

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	restartDelay = 2 * time.Second // long enough to see the cluster go on without the node
	stopTimeout  = 3 * time.Second
)

type node struct {
	cluster             *cluster
	name, dir           string
	client, link, admin string
}

// keepRunning restarts a node that was killed or stopped. One that gives up by itself would
// only do so again, so that ends the cluster.
func (n *node) keepRunning(ctx context.Context) error {
	for {
		state, err := n.run(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case state == nil:
			return fmt.Errorf("starting %s: %w", n.name, err)
		case n.gaveUp(state):
			return fmt.Errorf("%s has failed; its log ends:\n%s", n.name, n.lastWords())
		}
		n.cluster.tell("%s is down (%v)", n.name, state)
		if !sleep(ctx, restartDelay) {
			return nil
		}
		n.cluster.tell("restarting %s", n.name)
	}
}

// gaveUp tells a failure from a kill. On Windows both leave status 1, but only a failure says why.
func (n *node) gaveUp(state *os.ProcessState) bool {
	if runtime.GOOS == "windows" && state.ExitCode() == 1 {
		return strings.Contains("\n"+n.lastWords(), "\nferry: ")
	}
	return state.ExitCode() > 0
}

// run runs one process. It ends when its standard input does, and so however this process ends.
func (n *node) run(ctx context.Context) (*os.ProcessState, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, n.arguments()...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, stopTimeout
	// A variable left from work on a real cluster must not reach these nodes.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "FERRY_") })
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	cmd.Cancel = stdin.Close
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_ = os.WriteFile(n.dir+".pid", fmt.Appendln(nil, cmd.Process.Pid), 0o600) // only a convenience
	defer os.Remove(n.dir + ".pid")
	err = cmd.Wait()
	return cmd.ProcessState, err
}

func (n *node) arguments() []string {
	arguments := []string{
		"serve", "--exit-with-stdin", "--killable", "--id", n.name, "--data", n.dir,
		"--listen", n.client, "--cluster", n.link, "--admin", n.admin,
		"--join", n.cluster.list(func(n *node) string { return n.link }), "--expect", strconv.Itoa(size),
		"--history", n.cluster.History,
	}
	if n.cluster.Config != "" {
		arguments = append(arguments, "--config", n.cluster.Config)
	}
	return arguments
}

func (n *node) answers(ctx context.Context, path string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.admin+path, nil)
	if err != nil {
		return false
	}
	response, err := probes.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}

func (n *node) logFile() string { return n.dir + ".log" }

func (n *node) lastWords() string {
	const lines = 30
	log, _ := os.ReadFile(n.logFile())
	all := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
