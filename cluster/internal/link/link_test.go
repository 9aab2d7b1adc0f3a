package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, id, cluster, secret string, dial DialFunc) (*Endpoint, Peer) {
	t.Helper()
	e, err := Listen("127.0.0.1:0", secret, dial)
	if err != nil {
		t.Fatal(err)
	}
	e.Identify(id, cluster)
	for _, kind := range []Kind{Profile, Join, Raft} {
		e.Handle(kind, func(conn *Conn) { _, _ = io.Copy(conn, conn) })
	}
	e.Start()
	t.Cleanup(func() {
		e.Close()
		e.Wait()
	})
	return e, Peer{id, e.Addr().String()}
}

func TestHandshake(t *testing.T) {
	_, member := start(t, "b", "blue", "", DialTCP)
	_, empty := start(t, "e", "", "", DialTCP)
	for _, c := range []struct {
		cluster string
		to      Peer
		kind    Kind
		refusal string
	}{
		{"blue", member, Raft, ""},
		{"red", Peer{Address: member.Address}, Profile, ""},
		{"", member, Join, ""},
		{"blue", Peer{"former", member.Address}, Raft, "it is node b, not former"},
		{"blue", Peer{Address: member.Address}, Raft, "it is node b"},
		{"red", member, Raft, "another cluster"},
		{"red", member, Join, "another cluster"},
		{"", member, Raft, "another cluster"},
		{"", empty, Raft, "not a member yet"},
		{"blue", member, Admin, "takes no admin connections"},
	} {
		caller, _ := start(t, "a", c.cluster, "", DialTCP)
		_, err := caller.Dial(t.Context(), c.to, c.kind)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestSecretsMustMatch(t *testing.T) {
	right, peer := start(t, "a", "c", "right", DialTCP)
	wrong, _ := start(t, "b", "c", "wrong", DialTCP)
	none, plainPeer := start(t, "n", "c", "", DialTCP)
	for caller, to := range map[*Endpoint]Peer{wrong: peer, none: peer, right: plainPeer} {
		if _, err := caller.Dial(t.Context(), to, Profile); !errors.Is(err, ErrMismatch) || !strings.Contains(err.Error(), "secret") {
			t.Errorf("dialling %v: %v", to, err)
		}
	}
	// The server must refuse by itself, even if the client does not care whom it talks to.
	wrong.tls = wrong.tls.Clone()
	wrong.tls.VerifyConnection = nil
	if _, err := wrong.Dial(t.Context(), peer, Profile); err == nil {
		t.Error("a client with another key was let in")
	}
}

func TestAnOldSecretsConnectionsEndOneNodeAtATime(t *testing.T) {
	leader, _ := start(t, "a", "c", "old", DialTCP)
	var conns []*Conn
	for _, id := range []string{"b", "c"} {
		_, follower := start(t, id, "c", "old", DialTCP)
		conn, err := leader.Dial(t.Context(), follower, Raft)
		if err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
	}
	var cut sync.WaitGroup
	ended := make(chan time.Time, len(conns))
	for _, conn := range conns {
		cut.Go(func() {
			_, _ = conn.Read(make([]byte, 1))
			ended <- time.Now()
		})
	}
	began := time.Now()
	if err := leader.SetSecrets("new", ""); err != nil {
		t.Fatal(err)
	}
	cut.Wait()
	if first, second := <-ended, <-ended; max(first.Sub(began), second.Sub(began)) < redialTime {
		t.Error("both followers lost their leader at once")
	}
}

type tap struct {
	net.Conn
	sent *bytes.Buffer
}

func (c tap) Write(p []byte) (int, error) {
	c.sent.Write(p)
	return c.Conn.Write(p)
}

func TestBuffersArriveWholeAndEncrypted(t *testing.T) {
	for _, secret := range []string{"", "secret"} {
		var sent bytes.Buffer
		e, self := start(t, "a", "c", secret, func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := DialTCP(ctx, address)
			return tap{conn, &sent}, err
		})
		conn, err := e.Dial(t.Context(), self, Raft)
		if err != nil {
			t.Fatal(err)
		}
		var pieces net.Buffers
		for _, size := range []int{3, 0, maxJoined/5 + 1, 1, maxHeld, 10} {
			pieces = append(pieces, bytes.Repeat([]byte("plain"), size))
		}
		want, written := bytes.Join(pieces, nil), make(chan error)
		go func() { written <- conn.WriteBuffers(pieces) }()
		got := make([]byte, len(want))
		_, err = io.ReadFull(conn, got)
		if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, want) {
			t.Errorf("with secret %q the echo differs: %v", secret, err)
		}
		if readable := bytes.Contains(sent.Bytes(), []byte("plainplain")); readable != (secret == "") {
			t.Errorf("with secret %q the traffic is readable: %v", secret, readable)
		}
	}
}

func TestStrangersAndNewerNodesAreNamed(t *testing.T) {
	for preamble, want := range map[string]string{"HTTP/1.1": "not the cluster port", magic + "\x09\x08\x00": "a newer ferry"} {
		e, _ := start(t, "a", "c", "", func(context.Context, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				_, _ = io.CopyN(io.Discard, far, int64(len(preamble)))
				_, _ = io.WriteString(far, preamble)
			}()
			return near, nil
		})
		if _, err := e.Dial(t.Context(), Peer{}, Profile); !errors.Is(err, ErrMismatch) || !strings.Contains(err.Error(), want) {
			t.Errorf("after %q: %v", preamble, err)
		}
	}
}

func TestLimits(t *testing.T) {
	e, self := start(t, "a", "c", "", DialTCP)
	conn, err := e.Dial(t.Context(), self, Raft)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write([]byte{0xff, 0xff, 0xff, 0xff}); err != nil {
		t.Fatal(err)
	}
	if err := conn.Receive(new(int)); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a huge frame: %v", err)
	}
	conn.SetPatience(time.Millisecond)
	if err := conn.Receive(new(int)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a silent peer: %v", err)
	}
}

func TestSilentStrangersDoNotKeepMembersOut(t *testing.T) {
	e, self := start(t, "a", "c", "", DialTCP)
	for range maxHandshakes + 10 {
		conn, err := DialTCP(t.Context(), self.Address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	if _, err := e.Dial(t.Context(), self, Raft); err != nil {
		t.Error(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.greeting) > maxHandshakes {
		t.Errorf("%d handshakes are in progress", len(e.greeting))
	}
}
