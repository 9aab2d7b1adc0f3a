// Package reconnect measures how long a crowd of clients takes to get in, beside the bare cost of its TLS handshakes:
//
//	go test -run '^$' -bench . -benchtime 1x ./test/bench/reconnect
package reconnect

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/crowd"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const target = 1.5

var (
	clients = flag.Int("clients", 5000, "TLS clients")
	devices = flag.Int("devices", 400, "MQTT devices, each with a user and a will")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bare times the same clients against a server that only shakes hands and answers one byte.
func bare(b *testing.B, certificate crowd.Certificate, size int) time.Duration {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", certificate.Server))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.CopyBuffer(conn, conn, make([]byte, 16))
			}()
		}
	}()
	all := crowd.Crowd{Size: size, TLS: certificate.Client, LogIn: func(_ int, conn net.Conn) error {
		_, _ = conn.Write([]byte{0}) // The read fails too.
		_, err := conn.Read(make([]byte, 1))
		return err
	}}
	defer all.Leave()
	return all.Arrive(b, listener.Addr().String()).Took
}

func operator(c *harness.Cluster) *api.Client {
	return api.NewClient(api.Options{Addresses: []string{c.Leader().AdminAddress}, User: "ops", Password: crowd.Password})
}

func arrive(b *testing.B, c *harness.Cluster, all *crowd.Crowd, what string, bare time.Duration) {
	before := must(operator(c).Status(b.Context())).Term
	arrival := all.Arrive(b, c.Addresses()...)
	elections, wills := must(operator(c).Status(b.Context())).Term-before, int64(0)
	for _, d := range must(operator(c).Destinations(b.Context(), api.Query{Destination: "wills"})).Items {
		wills += d.Messages
	}
	ratio, verdict := arrival.Took.Seconds()/bare.Seconds(), "PASS"
	if ratio > target || elections > 0 || wills > 0 {
		verdict = "MISS"
	}
	fmt.Printf("%5d %-34s %6.2fs, bare %6.2fs: %.2f (at most %.1f), %d resumed, %d dropped, %d elections, %d wills  %s\n",
		all.Size, what, arrival.Took.Seconds(), bare.Seconds(), ratio, target, arrival.Resumed, arrival.Dropped, elections, wills, verdict)
}

func BenchmarkTLSClients(b *testing.B) {
	certificate := crowd.NewCertificate(b)
	cost := bare(b, certificate, *clients)
	c := harness.Start(b, harness.Options{Nodes: 3, Args: certificate.Flags})
	all := &crowd.Crowd{Size: *clients, TLS: certificate.Client, LogIn: crowd.STOMP}
	arrive(b, c, all, "TLS clients, new", cost)
	c.KillLeader()
	arrive(b, c, all, "TLS clients, after a failover", cost)
}

func BenchmarkDevices(b *testing.B) {
	certificate := crowd.NewCertificate(b)
	cost := bare(b, certificate, *devices)
	c := harness.Start(b, harness.Options{Nodes: 3, Args: certificate.Flags, Config: crowd.Users(*devices, must(access.HashPassword(crowd.Password)))})
	all := &crowd.Crowd{Size: *devices, TLS: certificate.Client, LogIn: crowd.Device}
	first := all.Arrive(b, c.Addresses()...)
	fmt.Printf("%5d %-34s %6.2fs\n", *devices, "devices, hashing each password", first.Took.Seconds())
	must(operator(c).Status(b.Context()))
	time.Sleep(time.Second) // as between any login and a later failure
	c.KillLeader()
	arrive(b, c, all, "devices, after a failover", cost)
}
