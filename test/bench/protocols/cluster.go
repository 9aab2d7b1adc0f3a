package main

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

const nodes = 3

// withCluster builds ferry, runs "ferry dev" on fresh data, and gives work the leader's address.
func withCluster(ctx context.Context, port int, work func(address string) error) (err error) {
	dir, err := os.MkdirTemp("", "ferry-protocols-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "ferry")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/ferrymq/ferry/cmd/ferry").CombinedOutput(); err != nil {
		return fmt.Errorf("building ferry: %w\n%s", err, output)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dev := exec.CommandContext(ctx, binary, "dev", "--data", filepath.Join(dir, "data"), "--port", strconv.Itoa(port))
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
