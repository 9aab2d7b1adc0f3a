package client

import (
	"bytes"
	"context"
	"strconv"

	"github.com/go-stomp/stomp/v3/frame"
)

// Send returns nil once the message is safely stored, waiting through failovers.
// If ctx ends first, the message may still be stored.
func (c *Client) Send(ctx context.Context, destination string, body []byte, headers ...Header) error {
	confirmation, err := c.SendAsync(ctx, destination, body, headers...)
	if err != nil {
		return err
	}
	return confirmation.Wait(ctx)
}

// SendAsync is Send without the wait, and far faster for a run of messages, which keep their order.
// It copies body, and blocks only while Options.Window sends are unconfirmed.
// If it returns an error, nothing was sent.
func (c *Client) SendAsync(ctx context.Context, destination string, body []byte, headers ...Header) (*Confirmation, error) {
	f, err := newFrame(frame.SEND, destination, headers, producerHeader, c.producerID, sequenceHeader, "")
	if err != nil {
		return nil, err
	}
	setBody(f, body)
	if _, given := f.Header.Contains("persistent"); !given {
		f.Header.Add("persistent", "true")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case c.window <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		<-c.window
		return nil, c.err
	}
	return &c.start(sending, f).Confirmation, nil
}

// setBody marks text by leaving out its length where it can, which needs no header that consumers would see.
func setBody(f *frame.Frame, body []byte) {
	f.Body = body
	if f.Header.Get(bodyKindHeader) == "text" && bytes.IndexByte(body, 0) < 0 {
		f.Header.Del(bodyKindHeader)
	} else {
		f.Header.Add(frame.ContentLength, strconv.Itoa(len(body)))
	}
}
