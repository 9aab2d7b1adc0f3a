//go:build external && linux

package bridge

import (
	"bytes"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/test/bench/internal/cores"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/transport/client"
)

var (
	messages = flag.Int("messages", 100_000, "messages in each of ferry's rounds; ActiveMQ gets a fortieth")
	rounds   = flag.Int("rounds", 3, "rounds, of which the median counts")
)

const distance = 20 * time.Millisecond

var ways = []string{"near", "far"}

func BenchmarkBridge(b *testing.B) {
	var own float64
	ferry, activeMQ := map[string]float64{}, map[string]float64{}
	b.Run("ferry", func(b *testing.B) {
		to := harness.Start(b, harness.Options{Nodes: 3})
		direct, config := to.Leader().Address, ""
		for i, address := range []string{direct, delayed(b, direct)} {
			config += fmt.Sprintf("[bridges.%[1]s]\nurl = \"tcp://%[2]s\"\nincluded = [%[1]q]\n", ways[i], address)
		}
		from := harness.Start(b, harness.Options{Nodes: 3, Config: config})
		for i := range from.Nodes {
			cores.Pin(b, from.Nodes[i].PID(), 0)
			cores.Pin(b, to.Nodes[i].PID(), 1)
		}
		cores.Pin(b, os.Getpid(), 0)
		own = median(func() float64 { return measure(b, from.FailoverURL(), from.FailoverURL(), "own", *messages, false) })
		cores.Pin(b, os.Getpid(), 0, 1)
		for _, way := range ways {
			ferry[way] = median(func() float64 { return measure(b, from.FailoverURL(), to.FailoverURL(), way, *messages, false) })
		}
	})
	b.Run("activemq", func(b *testing.B) {
		compiler := []string{"-XX:TieredStopAtLevel=4"}
		to, connectors := maven.ActiveMQ(b, maven.Options{XML: maven.XML(`brokerName="to" useJmx="false"`, ""), JVM: compiler}), ""
		for i, address := range []string{to.Address, delayed(b, to.Address)} {
			connectors += fmt.Sprintf(`<networkConnector name="%[1]s" uri="static:(tcp://%[2]s)">
  <dynamicallyIncludedDestinations><queue physicalName="%[1]s"/></dynamicallyIncludedDestinations></networkConnector>`, ways[i], address)
		}
		from := maven.ActiveMQ(b, maven.Options{XML: maven.XML(`brokerName="from" useJmx="false"`, "<networkConnectors>"+connectors+"</networkConnectors>"), JVM: compiler})
		cores.Pin(b, from.PID(), 0)
		cores.Pin(b, to.PID(), 1)
		for _, way := range ways {
			activeMQ[way] = median(func() float64 {
				return measure(b, from.Addresses["stomp"], to.Addresses["stomp"], way, max(*messages/40, 10), true)
			})
		}
	})
	fmt.Printf("one cluster: %.0f msg/s\n", own)
	for i, way := range ways {
		fmt.Printf("%v each way: ferry to ferry %.0f msg/s, ActiveMQ to ActiveMQ %.0f msg/s\n", time.Duration(i)*distance, ferry[way], activeMQ[way])
		judge(b, "of one cluster's rate", ferry[way]/own, 0.5)
		judge(b, "times ActiveMQ's bridge", ferry[way]/activeMQ[way], 5)
	}
}

func judge(b *testing.B, what string, ratio, target float64) {
	verdict := "PASS"
	if !(ratio >= target) {
		verdict = "MISS"
		b.Fail()
	}
	fmt.Printf("  %.2f %s (at least %v) %s\n", ratio, what, target, verdict)
}

// median leaves out a first round, which warms up.
func median(round func() float64) float64 {
	round()
	rates := make([]float64, *rounds)
	for i := range rates {
		rates[i] = round()
	}
	slices.Sort(rates)
	return rates[len(rates)/2]
}

// measure returns how many messages of 1 KiB a second get from a pipelining producer to a consumer.
func measure(b *testing.B, from, to, queue string, n int, fillFirst bool) float64 {
	dial := func(url string) *client.Client {
		c, err := client.Dial(b.Context(), url, client.Options{HeartBeat: harness.Patience})
		must(b, err)
		return c
	}
	producer, consumer, body := dial(from), dial(to), make([]byte, 1024)
	produce := func() (err error) {
		var last *client.Confirmation
		for range n {
			if last, err = producer.SendAsync(b.Context(), "/queue/"+queue, body); err != nil {
				return err
			}
		}
		return last.Wait(b.Context())
	}
	var work errgroup.Group
	if fillFirst {
		must(b, produce())
	}
	began := time.Now()
	subscription, err := consumer.Subscribe(b.Context(), "/queue/"+queue, client.Prefetch(1000))
	if must(b, err); !fillFirst {
		work.Go(produce)
	}
	for range n {
		m, err := subscription.Receive(b.Context())
		must(b, err)
		m.AckNoWait()
	}
	must(b, work.Wait())
	rate := float64(n) / time.Since(began).Seconds()
	must(b, producer.Close(b.Context()))
	must(b, consumer.Close(b.Context()))
	return rate
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// delayed returns the address of a proxy that holds every byte back for the distance, in each direction.
func delayed(b *testing.B, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", target); err != nil {
				_ = near.Close()
			} else {
				go copyLate(far, near)
				go copyLate(near, far)
			}
		}
	}()
	return listener.Addr().String()
}

func copyLate(to, from net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1<<16)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 1<<20)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(distance)}
		}
	}()
	defer func() { _, _ = from.Close(), to.Close() }()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}
