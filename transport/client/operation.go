package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/go-stomp/stomp/v3/frame"
)

// The headers by which ferry knows a resend, and a client that has come back.
const (
	producerHeader   = "ferry-producer"
	sequenceHeader   = "ferry-sequence"
	connectionHeader = "ferry-connection"
)

// Confirmation is the broker's answer to a send, which may not have come yet.
type Confirmation struct {
	done chan struct{}
	err  error
}

// Wait returns nil once the message is safely stored. If ctx ends first, the send goes on.
func (c *Confirmation) Wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	default:
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

type operationKind uint8

const (
	once     operationKind = iota // lost with its link
	repeated                      // written again on the next link
	sending                       // repeated, numbered, and counted in the window
)

// operation is a frame that waits for its receipt.
type operation struct {
	Confirmation
	id           uint64
	kind         operationKind
	frame        []byte
	strikes      int
	subscription *Subscription // that it opens
}

func (op *operation) renewsSubscription() bool {
	return op.subscription != nil && op.subscription.confirmed
}

// start asks for a receipt for f and queues it. The caller holds mu.
func (c *Client) start(kind operationKind, f *frame.Frame) *operation {
	c.lastID++
	op := &operation{Confirmation: Confirmation{done: make(chan struct{})}, id: c.lastID, kind: kind}
	id := strconv.FormatUint(op.id, 10)
	f.Header.Set(frame.Receipt, id)
	if kind == sending {
		f.Header.Set(sequenceHeader, id)
	}
	op.frame = c.encoder.encode(f)
	c.pending[op.id] = op
	if c.link != nil {
		c.post(op.frame)
	} else if kind == once {
		c.finish(op, ErrConnectionLost)
	}
	return op
}

// post gives a frame to the writer. The caller holds mu.
func (c *Client) post(data []byte) {
	c.outbox = append(c.outbox, data)
	signal(c.wake)
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// finish gives op its result. The caller holds mu.
func (c *Client) finish(op *operation, err error) {
	delete(c.pending, op.id)
	if op.kind == sending {
		<-c.window
	}
	if s := op.subscription; s != nil && err != nil {
		s.end(err)
	} else if s != nil {
		s.confirmed = true
	}
	op.frame, op.err = nil, err
	close(op.done)
}

func (c *Client) pendingInOrder() []*operation {
	return slices.SortedFunc(maps.Values(c.pending), func(a, b *operation) int { return cmp.Compare(a.id, b.id) })
}

// encoder turns frames into bytes of their own, which can be written again on another link.
type encoder struct {
	frames *frame.Writer
	output []byte
}

func (e *encoder) Write(p []byte) (int, error) {
	e.output = append(e.output, p...)
	return len(p), nil
}

func (e *encoder) encode(f *frame.Frame) []byte {
	if e.frames == nil {
		e.frames = frame.NewWriter(e)
	}
	size := len(f.Command) + len(f.Body) + 16
	for i := range f.Header.Len() {
		name, value := f.Header.GetAt(i)
		size += len(name) + len(value) + 2
	}
	e.output = make([]byte, 0, size)
	_ = e.frames.Write(f) // Only e.Write could fail.
	data := e.output
	e.output = nil
	return data
}
