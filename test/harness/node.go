package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Node is one "ferry serve" process. Its fields may be changed before each Start.
type Node struct {
	Name           string
	Dir            string // the data directory
	Address        string // for clients
	ClusterAddress string
	AdminAddress   string
	Args           []string // further flags; a later flag overrides an earlier one, but --listen and --join add up
	Env            []string
	Binary         string // what this node runs, if not the cluster's

	t       testing.TB
	cluster *Cluster
	logFile string
	process atomic.Pointer[process]
}

type process struct {
	cmd      *exec.Cmd
	stdin    io.Closer
	exited   chan struct{}
	err      error // written before exited is closed
	paused   atomic.Bool
	expected atomic.Bool // the test knows of its exit
}

// Flags returns the node's command line after "ferry serve".
func (n *Node) Flags() []string {
	flags := []string{"--id", n.Name, "--data", n.Dir, "--listen", n.Address, "--cluster", n.ClusterAddress, "--admin", n.AdminAddress}
	if c := n.cluster; len(c.Nodes) > 1 {
		flags = append(flags, "--join", strings.Join(c.join, ","), "--expect", strconv.Itoa(len(c.join)))
	}
	if n.cluster.options.Config != "" {
		flags = append(flags, "--config", n.cluster.ConfigFile)
	}
	return append(flags, n.Args...)
}

// Start starts the process and returns at once.
func (n *Node) Start() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s is running already", n.Name)
	}
	log, err := os.OpenFile(n.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	n.must(err)
	defer log.Close()
	// The node ends when its standard input does, so it cannot outlive a test that is killed.
	cmd := exec.Command(n.binary(), append([]string{"serve", "--exit-with-stdin"}, n.Flags()...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(environment(n.Env...), raceOptions), log, log
	p := &process{cmd: cmd, exited: make(chan struct{})}
	p.stdin, err = cmd.StdinPipe()
	n.must(err)
	n.must(cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	n.process.Store(p)
}

func (n *Node) binary() string {
	if n.Binary != "" {
		return n.Binary
	}
	return n.cluster.binary()
}

// Kill ends the process with SIGKILL, if it runs, and waits until it is gone.
func (n *Node) Kill() {
	if p := n.process.Load(); p != nil {
		p.expected.Store(true)
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Stop sends SIGTERM, and waits for a clean exit.
func (n *Node) Stop() {
	n.t.Helper()
	p := n.process.Load()
	p.expected.Store(true)
	if p.cmd.Process.Signal(syscall.SIGTERM) != nil { // as on Windows
		_ = p.stdin.Close()
	}
	n.must(n.Wait())
}

// Wait waits for the process to end by itself, and returns an error unless its status was 0.
func (n *Node) Wait() error {
	n.t.Helper()
	p := n.process.Load()
	p.expected.Store(true)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		n.t.Fatalf("%s has not exited after %v", n.Name, Patience)
	}
	return p.err
}

// Pause freezes the process with SIGSTOP.
func (n *Node) Pause() {
	n.t.Helper()
	n.process.Load().paused.Store(true)
	n.signal(pauseSignal)
}

// Resume undoes Pause.
func (n *Node) Resume() {
	n.t.Helper()
	n.signal(resumeSignal)
	n.process.Load().paused.Store(false)
}

// Reload sends SIGHUP, and does not wait for its effect.
func (n *Node) Reload() {
	n.t.Helper()
	n.signal(syscall.SIGHUP)
}

func (n *Node) signal(signal os.Signal) {
	n.t.Helper()
	n.must(n.process.Load().cmd.Process.Signal(signal))
}

// Wipe kills the node and deletes its data.
func (n *Node) Wipe() {
	n.t.Helper()
	n.Kill()
	n.must(os.RemoveAll(n.Dir))
}

// PID returns the id of the latest process.
func (n *Node) PID() int { return n.process.Load().cmd.Process.Pid }

// Running reports whether the process exists. It may be paused.
func (n *Node) Running() bool {
	p := n.process.Load()
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (n *Node) awake() bool {
	n.failIfCrashed()
	return n.Running() && !n.process.Load().paused.Load()
}

// failIfCrashed spares a test the wait for a node that will never answer.
func (n *Node) failIfCrashed() {
	if p := n.process.Load(); p != nil && !n.Running() && !p.expected.Swap(true) {
		n.t.Fatalf("%s exited by itself: %v", n.Name, p.err)
	}
}

// Leads reports whether the node serves clients now.
func (n *Node) Leads() bool {
	if n.probe("/leader") != nil {
		return false
	}
	conn, err := net.DialTimeout("tcp", n.Address, time.Second)
	return err == nil && conn.Close() == nil
}

// AwaitReady waits until the node is a caught-up voter.
func (n *Node) AwaitReady() {
	n.t.Helper()
	Eventually(n.t, func() error {
		n.failIfCrashed()
		return n.probe("/readyz")
	})
}

func (n *Node) probe(path string) error {
	response, err := probes.Get("http://" + n.AdminAddress + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s of %s: %s: %s", path, n.Name, response.Status, body)
	}
	return nil
}

// Log returns all that the node's processes have written.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.logFile)
	return string(log)
}

// AwaitLog waits until the node's log holds text.
func (n *Node) AwaitLog(text string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if !strings.Contains(n.Log(), text) {
			return fmt.Errorf("%s has not logged %q", n.Name, text)
		}
		return nil
	})
}

func (n *Node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("%s: %v", n.Name, err)
	}
}

// finish ends the node with its test, which fails if the node ever panicked or had a data race.
func (n *Node) finish() {
	const shown = 16 << 10
	n.Kill()
	log := withoutHarmlessRace(n.Log())
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: ", "panic serving"} {
		if i := strings.Index(log, sign); i >= 0 {
			n.t.Errorf("%s went wrong:\n%s", n.Name, log[i:min(len(log), i+shown)])
		}
	}
	if n.t.Failed() {
		n.t.Logf("the log of %s ends:\n%s", n.Name, log[max(0, len(log)-shown):])
	}
}
