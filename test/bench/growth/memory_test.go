//go:build linux

package growth

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

const memoryTarget = 256 << 20

func init() {
	rows["large-unread"] = row{3, func(r *run, n int) {
		r.measure("64 MiB to subscribers that do not read", moreWork, r.unreadFanOut(n))
	}}
	rows["large-fan-out"] = row{6, func(r *run, n int) { r.measure("16 MiB to subscribers that read", moreWork, r.largeFanOut(n)) }}
	rows["half-sent"] = row{10, func(r *run, n int) { r.measure("half-sent frames of 8 MiB", moreWork, r.halfSent(n)) }}
}

// A memoryLoad connects its clients, and returns the work to measure.
type memoryLoad func(r *run) (work func())

var memoryCases = []struct {
	name  string
	limit string
	loads []memoryLoad
}{
	{"fan-out", "256MiB", []memoryLoad{fanOutTo60}},
	{"half-sent", "256MiB", []memoryLoad{halfSent100}},
	{"eight-sends", "256MiB", []memoryLoad{(*run).eightSends}},
	{"all-three", "256MiB", []memoryLoad{fanOutTo60, halfSent100, (*run).eightSends}},
	{"fan-out-by-default", "", []memoryLoad{fanOutTo60}},
	{"unread", "256MiB", []memoryLoad{func(r *run) func() { return r.unreadFanOut(30) }}},
	{"admin", "256MiB", []memoryLoad{(*run).adminReads}},
}

func fanOutTo60(r *run) func()  { return r.largeFanOut(60) }
func halfSent100(r *run) func() { return r.halfSent(100) }

// BenchmarkMemory shows the most RssAnon of any of three nodes, while small messages flow beside large ones.
func BenchmarkMemory(b *testing.B) {
	for _, c := range memoryCases {
		b.Run(c.name, func(b *testing.B) {
			peak, wait := peakMemory(b, c.limit, *scale, c.loads)
			verdict := "PASS"
			if peak > memoryTarget {
				verdict = "MISS"
				b.Fail()
			}
			fmt.Printf("%-20s RssAnon %d MiB, %.2f of the target of 256 MiB: %s; the longest wait of a small message was %s\n",
				c.name, peak>>20, float64(peak)/memoryTarget, verdict, wait.Round(time.Millisecond))
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestMemoryLoadsRun(t *testing.T) {
	if peak, _ := peakMemory(t, "256MiB", 0.05, memoryCases[3].loads); peak == 0 {
		t.Error("no memory was measured")
	}
}

func peakMemory(t testing.TB, limit string, scale float64, loads []memoryLoad) (peak int64, wait time.Duration) {
	options := harness.Options{Nodes: 3}
	if limit != "" {
		options.Args = []string{"--max-memory", limit}
	}
	r := start(t, options, scale)
	var work []func()
	for _, load := range loads {
		work = append(work, load(r))
	}
	ctx, stop := context.WithCancel(t.Context())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			for _, node := range r.cluster.Nodes {
				peak = max(peak, rssAnon(node.PID()))
			}
		}
	})
	r.measure("", standingBy, func() { together(work) })
	stop()
	sampler.Wait()
	return peak, r.steps[0].wait
}

func together(work []func()) {
	var all sync.WaitGroup
	for _, w := range work {
		all.Go(w)
	}
	all.Wait()
}

// check is must for any goroutine.
func (r *run) check(err error) {
	if err != nil {
		r.Error(err)
	}
}

// startSend writes a SEND of that size, as far as so many bytes of its body.
func startSend(conn net.Conn, destination string, size, written int) error {
	_, err := fmt.Fprintf(conn, "SEND\ndestination:%s\nreceipt:r\ncontent-length:%d\n\n", destination, size)
	for piece := []byte(strings.Repeat("x", 64<<10)); written > 0 && err == nil; written -= len(piece) {
		_, err = conn.Write(piece[:min(len(piece), written)])
	}
	return err
}

func sendLarge(conn net.Conn, destination string, size int) error {
	if err := startSend(conn, destination, size, size); err != nil {
		return err
	}
	if _, err := conn.Write([]byte{0}); err != nil {
		return err
	}
	return skipFrame(conn, "RECEIPT", 0)
}

// skipFrame reads a frame with that command and size of body, and keeps none of it.
func skipFrame(conn net.Conn, command string, size int) error {
	if err := conn.SetDeadline(time.Now().Add(2 * harness.Patience)); err != nil {
		return err
	}
	in, head := bufio.NewReaderSize(conn, 64<<10), ""
	for !strings.HasSuffix(head, "\n\n") {
		line, err := in.ReadString('\n')
		if head = strings.TrimLeft(head+line, "\n"); err != nil {
			return fmt.Errorf("waiting for %s: %w", command, err)
		}
	}
	if _, err := io.CopyN(io.Discard, in, int64(size)); err != nil {
		return err
	}
	if end, err := in.ReadByte(); err != nil || end != 0 || !strings.HasPrefix(head, command) {
		return fmt.Errorf("want %s with %d bytes, got %q: %w", command, size, head, err)
	}
	return nil
}

// subscribers makes every other one durable, unless all are to be.
func (r *run) subscribers(topic string, n int, allDurable bool) (conns []*stomptest.Conn) {
	for i := range n {
		var headers []string
		if allDurable || i%2 == 0 {
			headers = []string{"activemq.subscriptionName:s"}
		}
		conns = append(conns, r.dial("client-id:"+topic+strconv.Itoa(i)).Subscribe(topic, headers...))
	}
	return conns
}

func (r *run) largeFanOut(n int) func() {
	size, sender := r.scaled(16<<20), r.dial()
	work := []func(){func() { r.check(sendLarge(sender.Conn, "/topic/large", size)) }}
	for _, c := range r.subscribers("/topic/large", n, false) {
		work = append(work, func() { r.check(skipFrame(c.Conn, "MESSAGE", size)) })
	}
	return func() { together(work) }
}

func (r *run) unreadFanOut(n int) func() {
	sender, subscribers := r.dial(), r.subscribers("/topic/unread", n, true)
	return func() {
		r.check(sendLarge(sender.Conn, "/topic/unread", r.scaled(64<<20)))
		for _, c := range subscribers {
			_, err := io.ReadFull(c.Conn, make([]byte, 2)) // Its delivery has begun.
			r.check(err)
		}
	}
}

func (r *run) halfSent(n int) func() {
	var work []func()
	for range n {
		c, size := r.dial(), r.scaled(8<<20)
		work = append(work, func() { r.check(startSend(c.Conn, "/queue/half", size, size/2)) })
	}
	return func() { together(work) }
}

func (r *run) eightSends() func() {
	var work []func()
	for range 8 {
		c := r.dial()
		work = append(work, func() { r.check(sendLarge(c.Conn, "/queue/huge", r.scaled(64<<20))) })
	}
	return func() { together(work) }
}
