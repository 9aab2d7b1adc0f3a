package link

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	maxMessageSize = 1 << 20
	callerPatience = time.Minute
)

// WriteFrame writes data behind its length.
func (c *Conn) WriteFrame(data []byte) error {
	size := binary.LittleEndian.AppendUint32(nil, uint32(len(data)))
	return c.WriteBuffers(net.Buffers{size, data})
}

// ReadFrame reads what WriteFrame wrote, unless that is more than limit.
func (c *Conn) ReadFrame(limit int) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(c, head[:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(head[:])
	if int64(size) > int64(limit) {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(c, data)
	return data, err
}

// Send writes a message as JSON, which lets releases add fields. It is for all but the hot paths.
func (c *Conn) Send(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.WriteFrame(data)
}

// Receive reads what Send wrote.
func (c *Conn) Receive(message any) error { return c.receive(message, maxMessageSize) }

func (c *Conn) receive(message any, limit int) error {
	data, err := c.ReadFrame(limit)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}

// Call sends a request and receives its reply.
func (c *Conn) Call(request, reply any) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Receive(reply)
}

// CallRaw is Call for a reply that the caller decodes.
func (c *Conn) CallRaw(request any) ([]byte, error) {
	if err := c.Send(request); err != nil {
		return nil, err
	}
	return c.ReadFrame(maxMessageSize)
}

// Call makes one call over a connection of its own.
func (e *Endpoint) Call(ctx context.Context, peer Peer, kind Kind, request, reply any) error {
	conn, err := e.Dial(ctx, peer, kind)
	if err != nil {
		return err
	}
	defer conn.Drop()
	defer context.AfterFunc(ctx, conn.Drop)()
	return conn.Call(request, reply)
}

// Answer makes a handler that answers calls.
func Answer[Request, Reply any](answer func(Request) Reply) func(*Conn) {
	return func(conn *Conn) {
		conn.SetPatience(callerPatience)
		for {
			var request Request
			if conn.Receive(&request) != nil || conn.Send(answer(request)) != nil {
				return
			}
		}
	}
}
