// Package peers runs other people's programs for tests and benchmarks: the real ActiveMQ, and
// Java programs that use its client. All of it needs Debian's activemq package and a JDK.
package peers

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

// clientJars are what ActiveMQ's Java client needs, by their names in Debian.
var clientJars = []string{
	"activemq-client", "geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "hawtbuf", "slf4j-api", "slf4j-nop",
}

// ActiveMQ starts a broker with an empty data directory until the test ends, and returns its
// OpenWire HOST:PORT. STOMP is on the next port. The script beside this file says what env may hold.
func ActiveMQ(t testing.TB, env ...string) string {
	t.Helper()
	port := harness.Ports(t, 2)
	cmd := exec.Command(filepath.Join(harness.Root(), "test", "peers", "activemq"), t.TempDir(), strconv.Itoa(port))
	cmd.Env = append(os.Environ(), env...)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it ends only by failing or being killed
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	harness.Eventually(t, func() error {
		select {
		case <-exited:
			t.Fatalf("ActiveMQ did not start:\n%s", &output)
		default:
		}
		conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port+1))) // the port that opens last
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

// ClassPath returns the path of the client's jars and any others. JAVA_LIBS names their directory.
func ClassPath(t testing.TB, others ...string) string {
	t.Helper()
	dir := os.Getenv("JAVA_LIBS")
	if dir == "" {
		dir = "/usr/share/java"
	}
	var paths []string
	for _, jar := range append(others, clientJars...) {
		path := filepath.Join(dir, jar+".jar")
		if _, err := os.Stat(path); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return strings.Join(paths, string(os.PathListSeparator))
}

// Program is a running program that a test talks to line by line.
type Program struct {
	t          testing.TB
	cmd        *exec.Cmd
	input      io.Writer
	lines      *bufio.Scanner
	transcript strings.Builder
}

// programLimit ends a program that hangs.
const programLimit = 5 * time.Minute

// Java starts a program that is one source file, tuned to start quickly rather than to run fast.
func Java(t testing.TB, classPath, source string, args ...string) *Program {
	t.Helper()
	options := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-cp", classPath, source}
	return Start(t, "java", append(options, args...)...)
}

// Start starts any program.
func Start(t testing.TB, name string, args ...string) *Program {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programLimit)
	p := &Program{t: t, cmd: exec.CommandContext(ctx, name, args...)}
	output, err := p.cmd.StdoutPipe()
	if err == nil {
		p.cmd.Stderr, p.lines = p.cmd.Stdout, bufio.NewScanner(output)
		p.input, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // Finish has judged it, if the test got that far
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *Program) scan() bool {
	more := p.lines.Scan()
	if more {
		p.transcript.WriteString(p.lines.Text() + "\n")
	}
	return more
}

// Await returns the rest of the next line that starts with prefix.
func (p *Program) Await(prefix string) string {
	p.t.Helper()
	for p.scan() {
		if rest, ok := strings.CutPrefix(p.lines.Text(), prefix); ok {
			return rest
		}
	}
	p.t.Fatalf("the program ended without saying %q:\n%s", prefix, &p.transcript)
	return ""
}

// Proceed sends a line to a program that waits for one.
func (p *Program) Proceed() {
	p.t.Helper()
	if _, err := io.WriteString(p.input, "\n"); err != nil {
		p.t.Fatalf("%v:\n%s", err, p.Finish())
	}
}

// Finish waits for the program to succeed, and returns all that it wrote.
func (p *Program) Finish() string {
	p.t.Helper()
	for p.scan() {
		continue
	}
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatalf("%v:\n%s", err, &p.transcript)
	}
	return p.transcript.String()
}
