// Package serve is what the listeners give to every protocol: a connection with its limits,
// and buffers that cost little while the connection is idle.
package serve

import (
	"context"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// writeGrace is how long each write may take once a connection is interrupted.
	writeGrace = 3 * time.Second
	// lingerTime is how long a finished connection waits for the client to close its side.
	lingerTime = time.Second
	// smallSendBuffer bounds what the kernel holds for an at-most-once consumer. It has to hold
	// several of loopback's 64 KiB segments, or each write waits 40 ms for a delayed TCP acknowledgement.
	smallSendBuffer = 128 << 10
)

// Conn is a client's connection. One goroutine may read while another writes.
type Conn struct {
	// Conn is TCP, TLS or WebSocket, and replays the bytes that detection read.
	net.Conn
	// Socket is the TCP connection underneath, if there is one.
	Socket *net.TCPConn
	// Certificates is the client's verified chain, if it showed one.
	Certificates []*x509.Certificate
	// Encrypted says that the client came over TLS.
	Encrypted bool
	// WebSocket says that each Write is one WebSocket message.
	WebSocket bool
	// NextMessage begins a WebSocket message that takes several writes.
	NextMessage func(text bool) (io.WriteCloser, error)
	Options     Options
	Logger      *slog.Logger
	// Memory is the node's budget. It may be nil.
	Memory *memory.Budget
	// Refusal, if set, is the answer to any login: the client is served only so that it can be told.
	Refusal error
	// Queued is how long the client has waited for the node's processors before its login.
	Queued time.Duration

	deadlines         sync.Mutex // keeps a new deadline from undoing Interrupt
	interrupted       atomic.Bool
	writer            atomic.Pointer[Writer]
	unhurried         atomic.Bool // the deadline for logging in is lifted
	sendBufferLimited atomic.Bool
}

// Credentials adds what the connection knows about the client to what the client said.
func (c *Conn) Credentials(user, password string) access.Credentials {
	return access.Credentials{
		User:          user,
		Password:      password,
		Certificates:  c.Certificates,
		RemoteAddress: c.RemoteAddr().String(),
	}
}

// Connect opens the client's session, unless the listener has refused it.
func (c *Conn) Connect(ctx context.Context, b *broker.Broker, client broker.Client) (*broker.Session, error) {
	if c.Refusal != nil {
		return nil, c.Refusal
	}
	asked := time.Now()
	session, err := b.Connect(ctx, client)
	if err != nil {
		return nil, err
	}
	c.noteLogin(time.Since(asked))
	if client.Protocol == message.STOMP || client.Protocol == message.MQTT {
		session.ProducerOpened(session.ProducerID(1), message.Destination{}) // To ActiveMQ, each is one anonymous producer.
	}
	return session, nil
}

// Interrupt makes reads fail from now on, and gives each write only a few seconds, which lets a
// last frame out to a client that is still reading. It never blocks, so it suits
// broker.Client.Interrupt. Call it too before waiting for a writer that may be stuck.
func (c *Conn) Interrupt() {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	if !c.interrupted.Swap(true) {
		// These fail only on a closed connection, where nothing is left to interrupt.
		_ = c.Conn.SetReadDeadline(time.Unix(1, 0))
		_ = c.Conn.SetWriteDeadline(time.Now().Add(writeGrace))
	}
}

// Interrupted tells a read that Interrupt ended from one that ran out of time.
func (c *Conn) Interrupted() bool { return c.interrupted.Load() }

func (c *Conn) Write(p []byte) (int, error) {
	if c.interrupted.Load() {
		if err := c.Conn.SetWriteDeadline(time.Now().Add(writeGrace)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(p)
}

// SetDeadline does nothing after Interrupt.
func (c *Conn) SetDeadline(t time.Time) error {
	c.unhurried.Store(t.IsZero())
	return c.setDeadline(net.Conn.SetDeadline, t)
}

// SetReadDeadline does nothing after Interrupt.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(net.Conn.SetReadDeadline, t) }

// SetWriteDeadline does nothing after Interrupt.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(net.Conn.SetWriteDeadline, t)
}

func (c *Conn) setDeadline(set func(net.Conn, time.Time) error, t time.Time) error {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	if c.interrupted.Load() {
		return nil
	}
	return set(c.Conn, t)
}

// LimitSendBuffer keeps the kernel from holding much output. A message for an at-most-once
// consumer is gone once it is written, so this bounds what a client that stops reading can lose.
func (c *Conn) LimitSendBuffer() {
	if c.Socket != nil && !c.sendBufferLimited.Swap(true) {
		_ = c.Socket.SetWriteBuffer(smallSendBuffer) // Fails only on a closed connection.
		limitUnsent(c.Socket)
	}
}

// Linger ends the output and discards input for a moment. Closing a socket with unread input
// resets it, and the reset can overtake the frame that tells the client what went wrong.
// The listener calls it after a Handler returns.
func (c *Conn) Linger() {
	if w := c.writer.Swap(nil); w != nil {
		w.Release()
	}
	// Every step is a courtesy to a client that may be gone, so no error matters.
	_ = c.Conn.SetDeadline(time.Now().Add(lingerTime))
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	if c.Socket != nil {
		_ = c.Socket.CloseWrite()
		_, _ = io.Copy(io.Discard, c.Socket)
	}
}
