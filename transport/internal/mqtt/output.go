package mqtt

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const (
	// maxHeld bounds the output that waits for one commit.
	maxHeld = 512 << 10
	// lastWordsTime is how long the reader has to finish the input of a client that has stopped reading.
	lastWordsTime = time.Second
)

// output writes packets in order. It can hold them back until the session's records are committed,
// which costs one wait for a whole round of deliveries.
type output struct {
	ctx     context.Context
	link    *broker.Session
	writer  *serve.Writer
	holding bool
	held    []byte
	// mute says that held output was dropped, so nothing may follow it.
	mute bool
}

func newOutput(c *connection) output {
	return output{ctx: c.ctx, link: c.link, writer: serve.NewWriter(c.conn)}
}

// holdForCommit keeps what is written from now on until the records written so far are committed.
func (o *output) holdForCommit() { o.holding = true }

func (o *output) write(data []byte) error {
	if o.holding && len(o.held)+len(data) <= maxHeld {
		o.held = append(o.held, data...)
		return nil
	}
	if err := o.release(); err != nil || o.mute {
		return err
	}
	_, err := o.writer.Write(data)
	return o.failed(err)
}

func (o *output) flush() error {
	if err := o.release(); err != nil {
		return err
	}
	return o.failed(o.writer.Flush())
}

func (o *output) release() error {
	if !o.holding {
		return nil
	}
	held := o.held
	o.holding, o.held = false, nil
	// What was out before the first held packet need not wait.
	if err := o.writer.Flush(); err != nil {
		return o.failed(err)
	}
	// A session that is closing writes no records, so there would be nothing to wait for.
	if o.mute = o.mute || o.link.Sync(o.ctx) != nil || o.ctx.Err() != nil; o.mute {
		return nil
	}
	_, err := o.writer.Write(held)
	return o.failed(err)
}

// failed delays a write error. A client that sends DISCONNECT and closes at once makes writes fail
// before that packet is read, and its last acknowledgements and the fate of its will depend on it.
func (o *output) failed(err error) error {
	if err != nil {
		select {
		case <-o.ctx.Done():
		case <-time.After(lastWordsTime):
		}
	}
	return err
}
