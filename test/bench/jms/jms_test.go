//go:build external

// Package jms compares three ferry nodes with one unreplicated ActiveMQ, under the same Java client:
//
//	go test -tags external -run '^$' -bench . -benchtime 1x ./test/bench/jms
//
// Both keep their data under TMPDIR, which must be on a real disk for the figures to mean anything.
package jms

import (
	"flag"
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/peers"
)

var (
	threads = flag.Int("threads", 32, "sending threads, each with its own connection")
	seconds = flag.Int("seconds", 20, "how long to measure each broker, after warming up for half as long")
)

func BenchmarkPersistentSends(b *testing.B) {
	var activeMQ float64
	// Each part stops its brokers as it ends, so that they never compete.
	b.Run("activemq", func(b *testing.B) {
		activeMQ = measure(b, "failover:(tcp://"+peers.ActiveMQ(b)+")")
	})
	b.Run("ferry", func(b *testing.B) {
		rate := measure(b, harness.Start(b, harness.Options{Nodes: 3}).FailoverURL())
		if activeMQ > 0 {
			b.ReportMetric(rate/activeMQ, "x-activemq")
		}
	})
}

func measure(b *testing.B, url string) float64 {
	senders := peers.Start(b, "java", "-XX:+UseSerialGC", "-cp", peers.ClassPath(b), "Senders.java", url, strconv.Itoa(*threads), strconv.Itoa(*seconds))
	rate, err := strconv.ParseFloat(senders.Await("rate="), 64)
	if err != nil {
		b.Fatal(err)
	}
	senders.Finish()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "msg/s")
	return rate
}
