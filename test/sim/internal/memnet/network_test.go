package memnet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

var east, west = netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")

// connected runs a test with a connection from east to west.
func connected(t *testing.T, test func(t *testing.T, n *Network, server *Sockets, near, far net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(time.Millisecond)
		server := n.Attach(west)
		l, err := server.Listen("127.0.0.2:1")
		if err != nil {
			t.Fatal(err)
		}
		near, err := n.Attach(east).Dial(t.Context(), "127.0.0.2:1")
		if err != nil {
			t.Fatal(err)
		}
		far, _ := l.Accept()
		test(t, n, server, near, far)
	})
}

func TestACutHoldsBackBytesAndTheEndOfAProcess(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, server *Sockets, near, far net.Conn) {
		lift := n.Impose(Rule{From: west, Cut: true})
		_, _ = far.Write([]byte("last words"))
		server.Close()
		_ = near.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a read through a cut: %v", err)
		}
		_ = near.SetReadDeadline(time.Time{})
		time.AfterFunc(time.Minute, lift)
		if got, err := io.ReadAll(near); string(got) != "last words" || err != nil {
			t.Errorf("after the cut: %q, %v", got, err)
		}
		if _, err := near.Write([]byte("?")); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("a write to a dead process: %v", err)
		}
		if _, err := n.Attach(east).Dial(t.Context(), "127.0.0.2:1"); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a call to a dead process: %v", err)
		}
	})
}

func TestBytesKeepTheirOrderWhenADelayEnds(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, _ *Sockets, near, far net.Conn) {
		began, lift := time.Now(), n.Impose(Rule{From: east, To: west, Delay: time.Second})
		_, _ = near.Write([]byte("a"))
		lift()
		_, _ = near.Write([]byte("b"))
		_ = near.Close()
		if got, _ := io.ReadAll(far); string(got) != "ab" || time.Since(began) < time.Second {
			t.Errorf("got %q after %v", got, time.Since(began))
		}
	})
}

func TestARejectionResetsOnlyWhatOneSideDialled(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, _ *Sockets, near, far net.Conn) {
		n.Impose(Rule{From: west, To: east, Reject: true})
		if _, err := near.Write([]byte("a")); err != nil {
			t.Error(err)
		}
		n.Impose(Rule{From: east, To: west, Reject: true})
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("got %v", err)
		}
	})
}
