package traffic

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/ferrymq/ferry/test/internal/history"
)

// The kinds of acknowledgement.
const (
	poisonAck   = byte(1)
	standardAck = byte(2)
)

// openWire acts as ActiveMQ's failover client does: it keeps its connection id and the numbering of its
// commands from one socket to the next. A socket keeps its first error, after which it does nothing.
type openWire struct {
	*client
	commands int32

	conn   net.Conn
	reader *bufio.Reader
	inbox  []dispatch
	err    error
}

type dispatch struct {
	history.ID
	wireID encoded
}

// command is numbered once, and may be written to several sockets.
type command struct {
	id    int32
	frame encoded
}

// refusal is the broker's answer to a request that failed.
type refusal string

func (r refusal) Error() string { return string(r) }

func (o *openWire) command(kind byte, awaited bool, fields ...any) command {
	o.commands++
	return command{o.commands, framed(kind, o.commands, awaited, encode(fields...))}
}

func (o *openWire) connectionID() encoded { return object(connectionIDType, "ID:"+o.name) }

func (o *openWire) consumerID() encoded {
	return object(consumerIDType, "ID:"+o.name, int64(1), int64(1))
}

// logIn evicts the client's earlier socket.
func (o *openWire) logIn(c *client, conn net.Conn) {
	o.client, o.conn, o.reader, o.inbox = c, conn, bufio.NewReader(conn), nil
	_, o.err = conn.Write(framed(wireFormatInfo, encoded("ActiveMQ"), int32(12), null))
	const faultTolerant = true
	reconnects := o.commands > 0
	o.commands = max(o.commands, 2) // the login and the consumer keep their numbers
	o.post(command{1, framed(connectionInfo, int32(1), false, o.connectionID(), o.name, null, null, null,
		false, true, true, faultTolerant, reconnects, null)})
}

// subscribe starts without a prefetch, as a consumer that is restored does.
func (o *openWire) subscribe() {
	o.note(history.Attaching, history.ID{}, "")
	o.post(command{2, framed(consumerInfo, int32(2), false, o.consumerID(), false, object(queueType, o.name), int32(0), int32(0), true,
		null, null, null, false, false, false, byte(0), null, null, false, false, false, null)})
}

func (o *openWire) startFlow() {
	o.post(command{0, framed(consumerControl, int32(0), false, object(queueType, o.name), false, o.consumerID(), int32(20), false, false, false)})
}

func (o *openWire) post(commands ...command) {
	for _, c := range commands {
		if o.err == nil {
			_, o.err = o.conn.Write(c.frame)
		}
	}
}

// await returns the broker's refusal of a request, or the socket's error.
func (o *openWire) await(request command) error {
	for o.err == nil {
		if id, outcome := o.read(); id == request.id {
			return outcome
		}
	}
	return o.err
}

// read deals with one frame. If that is an answer, it returns the request's number and outcome.
func (o *openWire) read() (request int32, outcome error) {
	var kind byte
	var f *fields
	if kind, f, o.err = readFrame(o.reader); o.err != nil || kind == wireFormatInfo {
		return 0, nil
	}
	f.take(5) // the header
	switch kind {
	case messageDispatch:
		id, body, redeliveries := f.dispatch()
		o.inbox = append(o.inbox, dispatch{o.deliver(body, redeliveries > 0), id})
	case response, integerResponse:
		return f.int(), nil
	case exceptionResponse:
		request = f.int()
		f.present()
		return request, refusal(f.string() + ": " + f.string())
	case connectionError:
		f.present()
		o.err = errors.New(f.string() + ": " + f.string())
	}
	return 0, nil
}

// take returns up to limit deliveries, or none once the socket is over. An idle consumer stays connected
// for as long as the broker answers, since reconnecting would set free what the broker has stranded with it.
func (o *openWire) take(limit int) (taken []dispatch) {
	for asked := false; len(o.inbox) == 0 && o.err == nil; {
		if _, err := o.reader.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) && !asked && o.draining.Load() {
			o.post(command{0, framed(keepAliveInfo, int32(0), true)})
			asked = true
		} else if o.err = err; err == nil {
			_, _ = o.read() // an answer that nobody waits for any more
			asked = false
		}
	}
	if o.err == nil && o.oneIn(100) {
		o.err = errWhim
	}
	if o.err != nil {
		return nil
	}
	count := min(limit, len(o.inbox))
	taken, o.inbox = o.inbox[:count], o.inbox[count:]
	return taken
}

func (o *openWire) send(m message, queue string, tx encoded, awaited bool) command {
	producer := object(producerIDType, "ID:"+o.name, int64(1), int64(1))
	id := object(messageIDType, null, producer, int64(m.Number), int64(0))
	return o.command(bytesMessage, awaited, producer, object(queueType, queue), tx, null, id, null, null, int32(0), null,
		true, int64(0), byte(defaultPriority), null, time.Now().UnixMilli(), null, m.body, null, null, null,
		false, int32(0), null, int64(0), null, false, false, null, int64(0), int64(0), false)
}

func (o *openWire) ack(kind byte, taken []dispatch, tx, cause encoded) command {
	return o.command(messageAck, false, object(queueType, o.name), tx, o.consumerID(), kind,
		taken[0].wireID, taken[len(taken)-1].wireID, int32(len(taken)), cause)
}

// sendByOpenWire repeats the send that got no answer on its next socket.
func sendByOpenWire(queue string) job {
	var o openWire
	var m message
	var unanswered *command
	return func(ctx context.Context, c *client, conn net.Conn) error {
		for o.logIn(c, conn); c.rest(ctx); unanswered = nil {
			if unanswered == nil {
				m = c.compose(history.Event{Queues: []string{queue}, Priority: defaultPriority})
				unanswered = new(o.send(m, queue, null, true))
			}
			if o.post(*unanswered); c.oneIn(30) {
				return errWhim
			}
			if err := o.await(*unanswered); err != nil {
				return err
			}
			c.confirm(m)
		}
		return nil
	}
}

// consumeOnce acknowledges without waiting, and suppresses the repeats of what it has processed.
func consumeOnce() job {
	var o openWire
	processed := map[history.ID]bool{}
	suppressing := encode(true, "java.lang.Throwable", "Suppressing duplicate delivery on connection")
	return func(_ context.Context, c *client, conn net.Conn) error {
		o.logIn(c, conn)
		o.subscribe()
		o.startFlow()
		for taken := o.take(1); o.err == nil; taken = o.take(1) {
			id := taken[0].ID
			c.note(history.Acking, id, "")
			if processed[id] {
				o.post(o.ack(poisonAck, taken, null, suppressing))
			} else if processed[id] = true; c.oneIn(30) {
				o.commands++ // The acknowledgement is lost, and its number with it.
				return errWhim
			} else {
				o.post(o.ack(standardAck, taken, null, null))
			}
		}
		return o.err
	}
}

// consumeRiskily crashes on some messages every time, with others in its prefetch. Its queue has a limit on deliveries.
// It lets a backlog form before it starts, so that the first of those has company in every run.
func consumeRiskily(producer *client) job {
	const backlog = 5
	var o openWire
	return func(ctx context.Context, c *client, conn net.Conn) error {
		for producer.confirmed.Load() < backlog && !c.draining.Load() && c.rest(ctx) {
		}
		o.logIn(c, conn)
		o.subscribe()
		o.startFlow()
		for taken := o.take(1); o.err == nil; taken = o.take(1) {
			id := taken[0].ID
			if c.note(history.Handling, id, ""); id.Number%poisonEvery == 1 {
				return errWhim
			}
			c.note(history.Acking, id, "")
			o.post(o.ack(standardAck, taken, null, null))
		}
		return o.err
	}
}
