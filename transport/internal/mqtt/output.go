package mqtt

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// lastWordsTime is how long the reader has to finish the input of a client that has stopped reading.
const lastWordsTime = time.Second

// output writes packets, and reports a failure only once the reader has had its chance.
type output struct {
	ctx    context.Context
	budget *memory.Budget
	writer *serve.Writer
}

func newOutput(c *connection) output {
	return output{ctx: c.ctx, budget: c.conn.Memory, writer: serve.NewWriter(c.conn)}
}

func (o *output) write(head []byte, payload convert.Payload) error {
	_, err := o.writer.Write(head)
	if err == nil && payload.Size() > 0 {
		err = payload.Stream(o.budget, o.writer)
	}
	return o.failed(err)
}

func (o *output) flush() error { return o.failed(o.writer.Flush()) }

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
