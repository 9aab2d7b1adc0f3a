package stomptest

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport"
)

// Serve opens client ports for b in this process, by default one on loopback, and returns once they
// accept clients. They close when b is done. If adjust is not nil, it changes the settings first.
func Serve(t testing.TB, b *broker.Broker, adjust func(*transport.Config)) *transport.Server {
	t.Helper()
	config := transport.DefaultConfig()
	config.Listen, config.Logger = []string{"127.0.0.1:0"}, slog.New(slog.DiscardHandler)
	if adjust != nil {
		adjust(&config)
	}
	server, err := transport.New(config)
	if err == nil {
		err = server.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	Resume(t, server, b)
	return server
}

// Resume opens the server's ports again, for the broker of a later term.
func Resume(t testing.TB, server *transport.Server, b *broker.Broker) {
	t.Helper()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(b) }()
	addresses := server.Addresses()
	for {
		// The last port is the last to open.
		if conn, err := net.Dial("tcp", addresses[len(addresses)-1]); err == nil {
			_ = conn.Close()
			return
		}
		select {
		case err := <-failed:
			t.Fatalf("the ports did not open: %v", err)
		case <-time.After(time.Millisecond):
		}
	}
}

// Admit logs in at a listener that may be at its limit: a place is free only once its last holder's end is noticed.
func Admit(t testing.TB, address string) (c *Conn) {
	t.Helper()
	harness.Eventually(t, func() error {
		c = Open(t, address)
		c.Post("CONNECT", "", "accept-version:1.2")
		if f, err := c.next(); err != nil || f.Command != "CONNECTED" {
			return errors.Join(errors.New("the login was refused"), err, c.Close())
		}
		return nil
	})
	return c
}
