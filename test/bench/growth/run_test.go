//go:build linux

package growth

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// run is one load on a cluster of its own.
type run struct {
	testing.TB
	cluster *harness.Cluster
	leader  *harness.Node
	scale   float64
	steps   []step
}

// step is what a part of a load cost the leader.
type step struct {
	name      string
	growth    growth
	processor time.Duration
	wait      time.Duration // the longest of an unrelated sender
	memory    int64         // the most RssAnon
}

func start(t testing.TB, options harness.Options, scale float64) *run {
	options.Binary = *ferry
	c := harness.New(t, options)
	for _, n := range c.Nodes {
		if *profiles != "" {
			n.Args = append(n.Args, "--pprof", fmt.Sprint("127.0.0.1:", harness.Ports(t, 1)))
		}
		n.Start()
	}
	c.AwaitReady()
	return &run{TB: t, cluster: c, leader: c.Leader(), scale: scale}
}

// scaled is for the part of a load that is the same at both sizes.
func (r *run) scaled(n int) int { return max(int(float64(n)*r.scale), 1) }

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *run) dial(headers ...string) *stomptest.Conn {
	return stomptest.Dial(r, r.leader.Address, headers...)
}

// pour writes n frames without waiting in between, and then waits until the broker has dealt with them.
func (r *run) pour(c *stomptest.Conn, n int, frame func(i int) string) {
	out := bufio.NewWriterSize(c, 64<<10)
	for i := range n {
		_, _ = out.WriteString(frame(i))
	}
	r.must(out.Flush())
	c.Send("/topic/nobody", "")
}

func sendFrame(destination, body string, headers ...string) string {
	return stomptest.Encode("SEND", body, append(headers, "destination:"+destination, "persistent:true")...)
}

// measure runs work beside an unrelated sender.
func (r *run) measure(name string, g growth, work func()) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s, probed := step{name: name, growth: g}, make(chan error, 1)
	sender := r.dial()
	sender.Send("/queue/unrelated", "")
	go func() { probed <- s.probe(ctx, sender.Conn, r.leader.PID()) }()
	if *profiles != "" {
		defer r.profile()()
	}
	before := r.processorTime()
	work()
	used := r.processorTime() - before
	stop()
	r.must(<-probed)
	s.processor = used
	r.steps = append(r.steps, s)
}

// profile starts a CPU profile of the leader, which lasts until finish.
func (r *run) profile() (finish func()) {
	name := fmt.Sprintf("%s-%d.pprof", strings.ReplaceAll(r.Name(), "/", "-"), len(r.steps)+1)
	conn, err := net.Dial("tcp", r.leader.Args[len(r.leader.Args)-1])
	r.must(err)
	_, err = io.WriteString(conn, "GET /debug/pprof/profile?seconds=3600 HTTP/1.0\r\n\r\n")
	r.must(err)
	return func() {
		defer conn.Close()
		r.must(conn.(*net.TCPConn).CloseWrite()) // That ends the request's context, and with it the profile.
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		r.must(err)
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		r.must(errors.Join(err, os.WriteFile(filepath.Join(*profiles, name), data, 0o600)))
	}
}

// probe sends a message now and then, and notes the longest wait for a receipt and the most memory.
func (s *step) probe(ctx context.Context, conn net.Conn, pid int) error {
	const pause = 20 * time.Millisecond
	stamped, err := stampArrivals(conn.(*net.TCPConn))
	if err != nil {
		return err
	}
	in, frame := bufio.NewReader(stamped), []byte(sendFrame("/queue/unrelated", "probe", "receipt:r"))
	for done := false; !done; time.Sleep(pause) {
		done = ctx.Err() != nil
		sent := time.Now()
		if err := conn.SetDeadline(sent.Add(harness.Patience)); err != nil {
			return err
		}
		if _, err := conn.Write(frame); err != nil {
			return err
		}
		if reply, err := in.ReadString(0); err != nil || !strings.Contains(reply, "RECEIPT\n") {
			return fmt.Errorf("the unrelated sender got %q: %w", reply, err)
		}
		s.wait, s.memory = max(s.wait, stamped.last.Sub(sent)), max(s.memory, rssAnon(pid))
	}
	return nil
}

func rssAnon(pid int) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

// processorTime reads the leader's clock of processor time, as clock_getcpuclockid names it. /proc has only hundredths of a second.
func (r *run) processorTime() time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	r.must(unix.ClockGettime(int32(^r.leader.PID()<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

// awaitDepth waits until the leader says that a queue holds n messages.
func (r *run) awaitDepth(queue string, n int) {
	admin := api.NewClient(api.Options{Addresses: []string{r.leader.AdminAddress}})
	harness.Eventually(r, func() error {
		list, err := admin.Destinations(r.Context(), api.Query{Destination: queue})
		if err == nil && (len(list.Items) != 1 || list.Items[0].Messages != int64(n)) {
			err = fmt.Errorf("%s does not hold %d messages: %+v", queue, n, list.Items)
		}
		return err
	})
}
