package serve

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

// script is a connection whose input arrives in pieces of random size.
type script struct {
	net.Conn
	input  []byte
	random *rand.Rand
	writes [][]byte
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.input) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), 1+s.random.IntN(1<<s.random.IntN(21)))], s.input)
	s.input = s.input[n:]
	return n, nil
}

func (s *script) Write(p []byte) (int, error) {
	s.writes = append(s.writes, bytes.Clone(p))
	return len(p), nil
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestReaderReturnsTheStreamWhateverItsPieces(t *testing.T) {
	stream := noise(8 << 20)
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := NewReader(&script{input: stream, random: random})
		for rest := stream; len(rest) > 0; {
			n := min(len(rest), random.IntN(1<<random.IntN(22)))
			got, err := r.Next(n)
			if err != nil || !bytes.Equal(got, rest[:n]) {
				t.Fatalf("seed %d: wrong %d bytes, %d from the end: %v", seed, n, len(rest), err)
			}
			rest = rest[n:]
		}
		if err := r.Fill(); !errors.Is(err, io.EOF) {
			t.Fatalf("seed %d: at the end got %v", seed, err)
		}
		if len(r.buffer) != idleSize || r.loan.buffer != nil {
			t.Fatalf("seed %d: waits in a buffer of %d bytes", seed, len(r.buffer))
		}
	}
}

func TestReaderDoesNotTrustAClaimedSize(t *testing.T) {
	r := NewReader(&script{input: noise(100), random: rand.New(rand.NewPCG(1, 0))})
	if _, err := r.Peek(1 << 30); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
	if len(r.buffer) > idleSize {
		t.Fatalf("100 bytes took a buffer of %d", len(r.buffer))
	}
}

func TestWriterGathersSmallWritesAndKeepsOrder(t *testing.T) {
	peer := &script{}
	w := NewWriter(&Conn{Conn: peer})
	stream := noise(100 + directSize + 50)
	for _, part := range [][]byte{stream[:40], stream[40:100], stream[100 : 100+directSize], stream[100+directSize:]} {
		if _, err := w.Write(part); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	if len(peer.writes) != 3 || !bytes.Equal(bytes.Join(peer.writes, nil), stream) || w.loan.buffer != nil {
		t.Fatalf("%d writes, buffer kept: %t", len(peer.writes), w.loan.buffer != nil)
	}
}

func TestInterruptOutlastsLaterDeadlines(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	conn := &Conn{Conn: near}
	conn.Interrupt()
	r := NewReader(conn)
	r.Timeout = time.Hour
	if err := r.Fill(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read: %v", err)
	}
	if _, err := conn.Write([]byte("goodbye")); err != nil {
		t.Fatalf("write: %v", err)
	}
}

func TestStartsWith(t *testing.T) {
	for prefix, want := range map[string]Verdict{"": NeedMore, "ST": NeedMore, "STOMP": Yes, "CONNECT\n": Yes, "SE": No} {
		if got := StartsWith([]byte(prefix), "CONNECT", "STOMP"); got != want {
			t.Errorf("%q: got %d, want %d", prefix, got, want)
		}
	}
}
