// Package devcluster runs three real nodes for benchmarks.
package devcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	nodes    = 3
	patience = 30 * time.Second
)

// Ferry is the path of a built binary.
type Ferry string

// Build builds ferry in a temporary directory, which lasts as long as work.
func Build(ctx context.Context, work func(Ferry) error) (err error) {
	dir, err := os.MkdirTemp("", "ferry-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "ferry")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/ferrymq/ferry/cmd/ferry").CombinedOutput(); err != nil {
		return fmt.Errorf("building ferry: %w\n%s", err, output)
	}
	return work(Ferry(binary))
}

// Scratch returns a path for a file or directory beside the binary.
func (f Ferry) Scratch(name string) string { return filepath.Join(filepath.Dir(string(f)), name) }

// AdminAddress returns the first admin port of the cluster on port.
func AdminAddress(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port+20)) }

// Run runs "ferry dev" on fresh data with the given text as its config file, and gives work the leader's address.
func (f Ferry) Run(ctx context.Context, port int, config string, work func(address string) error) (err error) {
	data, file := f.Scratch("data"), f.Scratch("ferry.toml")
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dev := exec.CommandContext(ctx, string(f), "dev", "--data", data, "--config", file, "--port", strconv.Itoa(port))
	dev.Env = append(os.Environ(), "FERRY_HISTORY=off") // as on a server. Earlier releases have no flag for it.
	dev.Cancel, dev.WaitDelay, dev.Stderr = func() error { return dev.Process.Signal(os.Interrupt) }, patience, os.Stderr
	output, err := dev.StdoutPipe()
	if err != nil {
		return err
	}
	if err := dev.Start(); err != nil {
		return err
	}
	defer func() {
		stop()
		_ = dev.Wait() // It was told to stop.
	}()
	address, err := awaitLeader(output, port)
	if err != nil {
		return err
	}
	return work(address)
}

// awaitLeader waits for the failover URL, and then for the one client port that is open.
func awaitLeader(output io.Reader, port int) (string, error) {
	for lines := bufio.NewScanner(output); !strings.Contains(lines.Text(), "failover:"); {
		if !lines.Scan() {
			return "", errors.New("ferry dev ended before its cluster was ready")
		}
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	for i, deadline := 0, time.Now().Add(patience); time.Now().Before(deadline); i++ {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port+i%nodes))
		if conn, err := net.Dial("tcp", address); err == nil {
			return address, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "", errors.New("no node opened its client port")
}
