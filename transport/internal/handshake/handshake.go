package handshake

import (
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Run takes a client through the server's side of TLS. The time that it spends in the queue is
// added to its deadline, and to conn.Queued.
func (q *Queue) Run(conn *serve.Conn, config *tls.Config, deadline time.Time) (*tls.Conn, error) {
	raw := &turnTaker{Conn: conn.Conn, queue: q, client: conn, deadline: deadline}
	secure := tls.Server(raw, config)
	err := secure.Handshake()
	raw.yield()
	raw.queue = nil
	return secure, err
}

// turnTaker holds a turn only from the end of a read to the next read or write, which is when
// a handshake computes. So a slow or silent client holds up nobody.
type turnTaker struct {
	net.Conn
	queue          *Queue // nil once the handshake is over
	client         *serve.Conn
	deadline       time.Time
	begun, holding bool
}

func (c *turnTaker) Read(p []byte) (int, error) {
	if c.queue == nil {
		return c.Conn.Read(p)
	}
	c.yield()
	n, err := c.Conn.Read(p)
	if err != nil {
		return n, err
	}
	isFirst, asked := !c.begun, time.Now()
	c.queue.enter(c.begun)
	c.begun, c.holding = true, true
	c.client.Queued += time.Since(asked)
	if isFirst && hasHungUp(c.client.Socket) {
		return 0, io.EOF // It gave up while it waited. Signing for it would only make the next one give up too.
	}
	return n, c.SetDeadline(c.deadline.Add(c.client.Queued))
}

func (c *turnTaker) Write(p []byte) (int, error) {
	c.yield()
	return c.Conn.Write(p)
}

func (c *turnTaker) yield() {
	if c.holding {
		c.holding = false
		c.queue.leave()
	}
}
