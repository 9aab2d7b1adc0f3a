package amqp

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

var errClosedByClient = errors.New("the client closed the connection")

type connection struct {
	// These are fixed once the handshake is over.
	broker      *broker.Broker
	client      *broker.Session
	conn        *serve.Conn
	containerID string
	hasClientID bool
	// isQpidJMS names a client that settles all that its application had before it closes a consumer.
	isQpidJMS         bool
	lost              bool // it ended without a Close from the client
	frameLimit        int
	peerFrameLimit    int
	messageLimit      int
	heartbeatInterval time.Duration

	in         *serve.Reader   // the reader's
	spooled    *memory.Body    // the payload of the frame just read, if that had no room in memory
	out        output          // the pump's
	message    message.Message // for the one send that is being stored
	goroutines sync.WaitGroup
	// held has the deliveries behind a send that has to wait. Their links get no more credit until they have caught up.
	held held.Queue

	// mu guards what follows and all that hangs from it. It is held across calls to the broker,
	// but never across Send or a write to the socket, which may block.
	mu           sync.Mutex
	sessions     map[uint16]*session
	links        int
	partialBytes int // of messages that have not arrived in full
	transactions map[uint64]*transaction
	lastNumber   uint64 // given to a transaction or a dynamic node
	token        [tokenSize]byte
	heartbeat    *time.Timer
	closed       bool
}

func newConnection(b *broker.Broker, conn *serve.Conn) *connection {
	c := &connection{
		broker:       b,
		conn:         conn,
		frameLimit:   max(min(maxFrameSize, conn.Options.MaxFrameSize), codec.MinMaxFrameSize),
		messageLimit: min(b.Limits().MaxMessageSize+conn.Options.MaxHeaderSize, conn.Options.MaxFrameSize),
		in:           serve.NewReader(conn),
		transactions: map[uint64]*transaction{},
		sessions:     map[uint16]*session{},
	}
	c.out = output{connection: c, writer: serve.NewWriter(conn), bodies: convert.Converter{Budget: conn.Memory, Limit: c.messageLimit}}
	c.held.CountIn(conn.Memory.Input())
	c.held.Failed = conn.Interrupt
	return c
}

func (c *connection) serve() {
	defer c.in.Release()
	if err := c.handshake(); err != nil {
		level := slog.LevelDebug
		if explain(err) != nil {
			level = slog.LevelWarn
		}
		c.conn.Logger.Log(context.Background(), level, "refused an AMQP client", "error", err)
		return
	}
	c.goroutines.Go(c.out.run)
	c.close(c.read())
	c.goroutines.Wait()
	_ = c.held.Wait() // They fail only because the session is closed.
}

// read acts on frames until the connection is over, and returns why it is.
func (c *connection) read() error {
	if err := c.conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	c.in.Timeout = c.conn.Options.MaxInactivity
	c.scheduleHeartbeat()
	for {
		frame, err := c.readFrame()
		if err == nil {
			err = c.handle(&frame)
		}
		c.spooled.Release()
		c.spooled = nil
		if errors.Is(err, os.ErrDeadlineExceeded) && !c.conn.Interrupted() {
			return refusal(limitExceeded, "the idle time-out ran out: nothing arrived for %v", c.in.Timeout)
		} else if err != nil {
			return err
		}
	}
}

// readFrame returns the next frame that is not a heartbeat. It is valid until the next call.
func (c *connection) readFrame() (frame codec.Frame, err error) {
	for frame.Kind == 0 {
		data, err := c.in.Peek(codec.FrameHeaderSize)
		if err != nil {
			return frame, err
		}
		size, err := codec.FrameSize(data, c.frameLimit)
		if err != nil {
			return frame, refusal(framingError, "%v", err)
		}
		if c.client != nil && !c.in.Fits(size) {
			if size, err = c.spoolPayload(size); err != nil {
				return frame, err
			}
		}
		if data, err = c.in.Next(size); err != nil {
			return frame, err
		}
		if frame, err = codec.ParseFrame(data); err != nil {
			return frame, refusal(framingError, "%v", err)
		}
	}
	return frame, nil
}

// handle acts on one frame. An error ends the connection.
func (c *connection) handle(frame *codec.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch frame.Kind {
	case codec.TransferFrame:
		return c.transfer(frame)
	case codec.BeginFrame:
		return c.begin(frame)
	case codec.CloseFrame:
		c.awaitHeld()
		return errClosedByClient
	case codec.AttachFrame, codec.FlowFrame, codec.DispositionFrame, codec.DetachFrame, codec.EndFrame:
		s, err := c.sessionOf(frame)
		if err != nil {
			return err
		}
		return s.handle(frame)
	default:
		return refusal(illegalState, "%s cannot come on an open connection", frame.Kind)
	}
}

func (c *connection) sessionOf(frame *codec.Frame) (*session, error) {
	if s := c.sessions[frame.Channel]; s != nil {
		return s, nil
	}
	return nil, refusal(illegalState, "%s came on channel %d, which has no session", frame.Kind, frame.Channel)
}

// close answers only once all that the client did before is committed.
func (c *connection) close(reason error) {
	var last []byte
	if cause := explain(reason); cause != nil {
		c.conn.Logger.Warn("closed an AMQP connection", "error", cause)
		last = codec.AppendClose(nil, cause)
	} else if errors.Is(reason, errClosedByClient) {
		last = codec.AppendClose(nil, nil)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed, c.lost = true, !errors.Is(reason, errClosedByClient)
	if c.heartbeat != nil {
		c.heartbeat.Stop()
	}
	for _, s := range c.sessions {
		s.release()
	}
	c.client.Close(last)
	c.conn.Interrupt()
}

// scheduleHeartbeat keeps one heartbeat on its way at most, even if the client reads nothing.
func (c *connection) scheduleHeartbeat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heartbeatInterval == 0 || c.closed {
		return
	}
	c.heartbeat = time.AfterFunc(c.heartbeatInterval, func() {
		c.client.Then(func() error {
			c.scheduleHeartbeat()
			return c.out.Reply([]byte(codec.Heartbeat))
		})
	})
}

// onPump runs write in its turn, with mu held, to append frames to the output.
func (c *connection) onPump(write func(dst []byte) []byte) {
	c.client.Then(func() error { return c.out.writeLocked(write) })
}
