package traffic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"

	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/test/internal/history"
)

// stomp is a connection that keeps its first error, after which it does nothing.
type stomp struct {
	*client
	reader *frame.Reader
	writer *frame.Writer
	inbox  []delivery
	extra  []string // headers of each message that sendRun sends
	err    error
}

type delivery struct {
	history.ID
	ack string
}

func (c *client) loginSTOMP(conn net.Conn, headers ...string) *stomp {
	s := &stomp{client: c, reader: frame.NewReader(conn), writer: frame.NewWriter(conn)}
	s.post(frame.CONNECT, nil, append(headers, "accept-version", "1.2", "host", "ferry")...)
	s.await(frame.CONNECTED)
	return s
}

func (s *stomp) post(command string, body []byte, headers ...string) {
	if s.err == nil {
		f := frame.New(command, headers...)
		f.Body = body
		s.err = s.writer.Write(f)
	}
}

// call reports whether the frame, and so all before it, was confirmed.
func (s *stomp) call(command string, body []byte, headers ...string) bool {
	s.post(command, body, append(headers, "receipt", "r")...)
	return s.await(frame.RECEIPT)
}

func (s *stomp) await(command string) bool {
	for s.err == nil {
		var f *frame.Frame
		if f, s.err = s.reader.Read(); f == nil {
			continue
		}
		switch f.Command {
		case frame.ERROR:
			s.err = errors.New(f.Header.Get("message"))
		case frame.MESSAGE:
			s.inbox = append(s.inbox, delivery{s.receive(f), f.Header.Get("ack")})
		}
		if f.Command == command {
			return true
		}
	}
	return false
}

func (s *stomp) receive(f *frame.Frame) history.ID {
	if s.name != deadLetters {
		return s.deliver(f.Body, f.Header.Get("redelivered") == "true")
	}
	id, origin := Identify(f.Body), path.Base(f.Header.Get("original-destination"))
	s.history.Record(history.Event{Kind: history.DeadLettered, Queue: origin, Message: id, Text: f.Header.Get("dlqDeliveryFailureCause")})
	return id
}

func (m message) headers(queue string, more ...string) []string {
	if m.group != "" {
		more = append(slices.Clip(more), "JMSXGroupID", m.group)
	}
	return append(more, "destination", "/queue/"+queue, "content-length", strconv.Itoa(len(m.body)),
		"ferry-producer", m.Stream, "ferry-sequence", strconv.Itoa(m.Number))
}

// sendRun sends messages with one receipt, which has to cover them all.
func (s *stomp) sendRun(queue string, run []message) bool {
	last := run[len(run)-1]
	for _, m := range run[:len(run)-1] {
		s.post(frame.SEND, m.body, m.headers(queue, s.extra...)...)
	}
	if !s.call(frame.SEND, last.body, last.headers(queue, s.extra...)...) {
		return false
	}
	for _, m := range run {
		s.confirm(m)
	}
	return true
}

// route is where a STOMP producer sends, and what becomes of its messages.
type route struct {
	queue     string
	arrivesIn []string // if not in that queue
	headers   []string
	groups    int // among which it spreads most messages
	unordered bool
}

func (c *client) composeRun(r route, length int) (run []message) {
	if r.arrivesIn == nil {
		r.arrivesIn = []string{r.queue}
	}
	for range length {
		e := history.Event{Queues: r.arrivesIn, Priority: defaultPriority, Unordered: r.unordered}
		if r.groups > 0 && !c.oneIn(5) {
			e.Group = fmt.Sprint("group", c.random.IntN(r.groups))
		}
		run = append(run, c.compose(e))
	}
	return run
}

func (c *client) offer(ctx context.Context, address string, m message) error {
	return c.connect(ctx, address, func(_ context.Context, c *client, conn net.Conn) error {
		s := c.loginSTOMP(conn)
		s.sendRun("misc", []message{m})
		return s.err
	})
}

func sendCold() job {
	var run []message
	return func(_ context.Context, c *client, conn net.Conn) error {
		if run == nil {
			run = c.composeRun(route{queue: "cold"}, ColdMessages)
		}
		s := c.loginSTOMP(conn)
		s.sendRun("cold", run)
		return s.err
	}
}

// sendBySTOMP often resends its last run, as if the receipt had been lost, and starts each connection with that.
func sendBySTOMP(r route) job {
	var run []message
	return func(ctx context.Context, c *client, conn net.Conn) error {
		s := c.loginSTOMP(conn)
		s.extra = r.headers
		for (run == nil || s.sendRun(r.queue, run)) && c.rest(ctx) {
			if c.oneIn(15) {
				return errWhim
			}
			if run == nil || !c.oneIn(3) {
				run = c.composeRun(r, 1+c.random.IntN(3))
			}
		}
		return s.err
	}
}

// subscribe evicts the consumer's earlier connection, so that it never has two.
func (c *client) subscribe(conn net.Conn, destination string, headers ...string) *stomp {
	c.note(history.Attaching, history.ID{}, "")
	s := c.loginSTOMP(conn, "client-id", c.name, "ferry-connection", c.name)
	s.call(frame.SUBSCRIBE, nil, append(headers, "id", "1", "destination", destination, "ack", "client-individual", "activemq.prefetchSize", "20")...)
	return s
}

// take returns up to limit deliveries, or none once the connection is over.
func (s *stomp) take(limit int) (taken []delivery) {
	if len(s.inbox) == 0 {
		s.await(frame.MESSAGE)
	}
	if s.err == nil && s.oneIn(100) {
		s.err = errWhim
	}
	if s.err != nil {
		return nil
	}
	count := min(limit, len(s.inbox))
	taken, s.inbox = s.inbox[:count], s.inbox[count:]
	return taken
}

// acknowledge asks for one receipt, which has to cover them all.
func (s *stomp) acknowledge(taken []delivery) {
	for i, d := range taken {
		s.note(history.Acking, d.ID, "")
		if i < len(taken)-1 {
			s.post(frame.ACK, nil, "id", d.ack)
		} else if !s.call(frame.ACK, nil, "id", d.ack) {
			return
		}
	}
	for _, d := range taken {
		s.note(history.Acked, d.ID, "")
	}
}

func (s *stomp) consume() error {
	for s.err == nil {
		s.acknowledge(s.take(20))
	}
	return s.err
}

func consumeQueue(_ context.Context, c *client, conn net.Conn) error {
	return c.subscribe(conn, "/queue/"+c.name).consume()
}

// consumeShared is slow enough to hold messages while others get theirs. Its small prefetch leaves some of its groups' waiting.
func consumeShared(queue string) job {
	var connections int
	return func(ctx context.Context, c *client, conn net.Conn) error {
		connections++
		c.queue, c.connection = queue, fmt.Sprint(c.name, "/", connections)
		s := c.subscribe(conn, "/queue/"+queue, "activemq.prefetchSize", strconv.Itoa(1+c.random.IntN(4)))
		for taken := s.take(4); s.err == nil && (c.draining.Load() || c.rest(ctx)); taken = s.take(4) {
			if c.oneIn(15) {
				return errWhim
			}
			s.acknowledge(taken)
		}
		return s.err
	}
}

func (c *client) subscribeDurably(conn net.Conn) *stomp {
	return c.subscribe(conn, "/topic/events", "activemq.subscriptionName", c.name)
}

func createDurable(_ context.Context, c *client, conn net.Conn) error {
	return c.subscribeDurably(conn).err
}

func consumeDurable(_ context.Context, c *client, conn net.Conn) error {
	return c.subscribeDurably(conn).consume()
}

// consumeSlowly takes less than arrives. Low priorities stay behind, and leave the journal's files sparse.
func consumeSlowly(ctx context.Context, c *client, conn net.Conn) error {
	s := c.subscribe(conn, "/queue/"+c.name)
	for s.err == nil && !c.draining.Load() && c.rest(ctx) && c.rest(ctx) {
		if s.acknowledge(s.take(3)); c.oneIn(10) {
			return errWhim
		}
	}
	return s.consume()
}

// moveInTransactions turns what it takes into one message for each of two queues.
func moveInTransactions(_ context.Context, c *client, conn net.Conn) error {
	s := c.subscribe(conn, "/queue/"+c.name)
	for taken := s.take(5); s.err == nil; taken = s.take(5) {
		for s.err == nil && !s.move(taken) {
		}
	}
	return s.err
}

func (s *stomp) move(taken []delivery) (committed bool) {
	tx := fmt.Sprint("tx", s.sent.Load())
	s.post(frame.BEGIN, nil, "transaction", tx)
	for _, d := range taken {
		s.note(history.Acking, d.ID, tx)
		s.post(frame.ACK, nil, "id", d.ack, "transaction", tx)
	}
	for _, queue := range []string{"left", "right"} {
		m := s.compose(history.Event{Queues: []string{queue}, Priority: defaultPriority, Tx: tx})
		if s.oneIn(4) { // The transaction then spans entries, and faults find it open.
			s.call(frame.SEND, m.body, m.headers(queue, "transaction", tx)...)
		} else {
			s.post(frame.SEND, m.body, m.headers(queue, "transaction", tx)...)
		}
	}
	if s.oneIn(10) {
		s.post(frame.ABORT, nil, "transaction", tx)
		return false
	}
	s.note(history.Committing, history.ID{}, tx)
	if committed = s.call(frame.COMMIT, nil, "transaction", tx); committed {
		s.note(history.Committed, history.ID{}, tx)
	}
	return committed
}
