package link

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	readBufferSize = 32 << 10
	maxHeld        = 256 << 10 // of TLS records, gathered into one write
	maxJoined      = 16 << 10  // of pieces, joined into one TLS record
)

// Conn is a connection with another node. Its reads are buffered.
// One goroutine may read while another writes.
type Conn struct {
	net.Conn
	socket   *socket
	endpoint *Endpoint
	joined   []byte
	closing  sync.Once
	closed   chan struct{}

	// Set by the handshake, under the endpoint's lock.
	kind Kind
	peer string
}

func newConn(raw net.Conn, e *Endpoint) *Conn {
	s := &socket{Conn: raw}
	s.buffered = bufio.NewReaderSize(readerFunc(s.read), readBufferSize)
	return &Conn{Conn: s, socket: s, endpoint: e, closed: make(chan struct{})}
}

func (c *Conn) secure(session *tls.Conn) error {
	c.Conn = session
	return session.Handshake()
}

// PeerID returns the id of the node at the other end.
func (c *Conn) PeerID() string { return c.peer }

// Socket returns the TCP connection underneath, or nil on another kind of network.
func (c *Conn) Socket() *net.TCPConn {
	tcp, _ := c.socket.Conn.(*net.TCPConn)
	return tcp
}

// HasInput reports whether bytes are known to have arrived that no read has returned. Only the reader may call it.
func (c *Conn) HasInput() bool { return c.socket.buffered.Buffered() > 0 }

// SetPatience makes reads and writes fail after that long without progress, however much they carry.
// It takes the place of deadlines.
func (c *Conn) SetPatience(d time.Duration) { c.socket.patience.Store(int64(d)) }

// WriteBuffers writes the pieces with as few system calls as it can. It changes the slice.
func (c *Conn) WriteBuffers(pieces net.Buffers) error {
	if c.Conn == net.Conn(c.socket) {
		return c.socket.write(pieces)
	}
	c.socket.hold()
	c.joined = c.joined[:0]
	for _, piece := range pieces {
		n := min(len(piece), maxJoined-len(c.joined))
		c.joined = append(c.joined, piece[:n]...)
		if n == len(piece) {
			continue
		}
		for _, part := range [...][]byte{c.joined, piece[n:]} {
			if _, err := c.Write(part); err != nil {
				return err
			}
		}
		c.joined = c.joined[:0]
	}
	if _, err := c.Write(c.joined); err != nil {
		return err
	}
	return c.socket.release()
}

// Close closes the socket at once, without the farewell of TLS, which could block.
func (c *Conn) Close() error {
	c.Drop()
	return nil
}

// Drop is Close for callers that have no use for an error.
func (c *Conn) Drop() {
	c.closing.Do(func() {
		_ = c.socket.Close()
		c.endpoint.forget(c)
		close(c.closed)
	})
}

// Closed is closed once this side has closed the connection.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

func (c *Conn) dropAfter(d time.Duration) (cancel func() bool) { return time.AfterFunc(d, c.Drop).Stop }

// socket lies beneath TLS, which would otherwise make a system call for every 16 KiB,
// and could not go on after a deadline.
type socket struct {
	net.Conn
	buffered *bufio.Reader
	patience atomic.Int64

	mu      sync.Mutex // TLS may write an alert while it reads
	holding bool
	held    []byte
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (s *socket) Read(p []byte) (int, error) { return s.buffered.Read(p) }

func (s *socket) read(p []byte) (int, error) {
	if patience := time.Duration(s.patience.Load()); patience > 0 {
		_ = s.SetReadDeadline(time.Now().Add(patience))
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if !s.holding {
		err = s.write(net.Buffers{p})
	} else if s.held = append(s.held, p...); len(s.held) >= maxHeld {
		err = s.flush()
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *socket) write(pieces net.Buffers) error {
	for {
		patience := time.Duration(s.patience.Load())
		if patience > 0 {
			_ = s.SetWriteDeadline(time.Now().Add(patience))
		}
		n, err := pieces.WriteTo(s.Conn)
		if patience == 0 || n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

func (s *socket) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = false
	return s.flush()
}

func (s *socket) flush() error {
	held := s.held
	s.held = held[:0]
	return s.write(net.Buffers{held})
}
