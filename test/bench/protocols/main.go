// Protocols compares the durable throughput of STOMP, MQTT and AMQP on one three-node cluster.
//
//	go run ./test/bench/protocols
//
// In each round, and for each protocol in turn, one connection sends messages with many in flight
// while another consumes and acknowledges each of them. The clock stops when every send and every
// acknowledgement is confirmed. The clients only copy prepared bytes, so they cost about the same.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/ferrymq/ferry/test/bench/internal/devcluster"
)

// maxWindow keeps a sender within the credit that ferry gives an AMQP link.
const maxWindow = 2000

type workload struct {
	messages, window int
	body             []byte
}

var protocols = []struct {
	name string
	new  func(w *wire, destination string, load workload) client
}{
	{"STOMP", newSTOMP}, {"MQTT QoS 1", newMQTT}, {"AMQP", newAMQP},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "protocols:", err)
		os.Exit(1)
	}
}

func run() error {
	var load workload
	flag.IntVar(&load.messages, "messages", 200_000, "messages for each protocol in each round")
	flag.IntVar(&load.window, "window", 1000, "unconfirmed sends, and unacknowledged deliveries")
	size := flag.Int("size", 1024, "bytes in a body")
	rounds := flag.Int("rounds", 5, "rounds, of which the median counts")
	port := flag.Int("port", 61716, "the cluster's first client port")
	flag.Parse()
	if load.messages < 1 || load.window < 1 || load.window > maxWindow || *size < 0 || *size > 32<<10 || *rounds < 1 {
		return fmt.Errorf("want at least 1 message and 1 round, a window of 1 to %d, and a size of up to 32 KiB", maxWindow)
	}
	load.body = make([]byte, *size)
	_, _ = rand.Read(load.body) // It never fails.

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	defer cancel()
	measure := func(address string) error {
		rates := make([][]float64, len(protocols))
		for range *rounds {
			for i, p := range protocols {
				rate, err := measure(address, p.new, load)
				if err != nil {
					return fmt.Errorf("%s: %w", p.name, err)
				}
				rates[i] = append(rates[i], rate)
			}
		}
		report(load, rates)
		return nil
	}
	return devcluster.Build(ctx, func(ferry devcluster.Ferry) error { return ferry.Run(ctx, *port, "", measure) })
}

func report(load workload, rates [][]float64) {
	fmt.Printf("%d messages of %d bytes, window %d, three nodes, %d rounds\n", load.messages, len(load.body), load.window, len(rates[0]))
	fmt.Printf("%-12s %12s %10s %10s %9s\n", "protocol", "median msg/s", "lowest", "highest", "of STOMP")
	for i, r := range rates {
		fmt.Printf("%-12s %12.0f %10.0f %10.0f %9.2f\n", protocols[i].name, median(r), slices.Min(r), slices.Max(r), median(r)/median(rates[0]))
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// measure returns messages a second.
func measure(address string, newClient func(*wire, string, workload) client, load workload) (float64, error) {
	destination := "bench" + rand.Text()
	in, out := dial(address), dial(address)
	defer in.close()
	defer out.close()
	consumer, producer := newClient(in, destination, load), newClient(out, destination, load)
	consumer.subscribe()
	producer.prepareToSend()

	start := time.Now()
	produced := make(chan struct{})
	go func() {
		defer close(produced)
		produce(out, producer, load)
	}()
	for n := 0; n < load.messages && in.err == nil; n++ {
		consumer.consume()
	}
	consumer.finish()
	<-produced
	return float64(load.messages) / time.Since(start).Seconds(), errors.Join(out.err, in.err)
}

// produce refills the window each time that it has read all the confirmations that have arrived.
func produce(w *wire, producer client, load workload) {
	for sent, confirmed := 0, 0; confirmed < load.messages && w.err == nil; {
		for ; sent < load.messages && sent-confirmed < load.window; sent++ {
			producer.send(sent)
		}
		confirmed += producer.confirmations()
		for w.in.Buffered() > 0 && w.err == nil && confirmed < sent {
			confirmed += producer.confirmations()
		}
	}
}
