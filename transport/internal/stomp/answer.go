package stomp

import (
	"bytes"
	"errors"
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// maxReceiptRun bounds the bytes of receipts that wait for the end of a run of SENDs.
const maxReceiptRun = 8 << 10

// request is what it takes to answer a frame.
type request struct {
	receipt      string
	wantsReceipt bool
	// stores says that the frame hands over messages, which are lost if it fails unnoticed.
	stores bool
}

func requestOf(f *frame) request {
	r := request{stores: f.command == "SEND" || f.command == "COMMIT"}
	r.receipt, r.wantsReceipt = f.lookup("receipt")
	return r
}

func (r request) clone() request {
	r.receipt = strings.Clone(r.receipt)
	return r
}

// survives reports whether the connection goes on after the frame failed with err. Messages that were
// refused without a receipt end it, or a later receipt would seem to cover them. A reply
// to a requester that has gone is the exception: nobody is left to lose it.
func (r request) survives(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	switch code := broker.CodeOf(err); {
	case code == broker.Unavailable, code == broker.Evicted, code == broker.Unauthenticated, code == 0 && !refused:
		return false
	default:
		return r.wantsReceipt || !r.stores || code == broker.NotFound
	}
}

// appendAnswer appends the RECEIPT or ERROR for a frame, and returns err only if that ends the connection.
func (c *connection) appendAnswer(dst []byte, r request, err error) ([]byte, error) {
	switch {
	case err == nil && r.wantsReceipt:
		return c.version.appendReceipt(dst, r.receipt), nil
	case err == nil || !r.survives(err):
		return dst, err
	}
	c.conn.Logger.Warn("refused a STOMP frame", "error", err)
	var headers []header
	if r.wantsReceipt {
		headers = append(headers, header{"receipt-id", r.receipt})
	}
	return append(dst, c.version.errorFrame(err.Error(), headers...)...), nil
}

// answer tells the client how f went. The SENDs of one read are confirmed together,
// which keeps them in one batch. A WebSocket message takes only one frame.
func (c *connection) answer(f *frame, err error) error {
	return c.answerRequest(requestOf(f), f.command == "SEND", err)
}

func (c *connection) answerRequest(r request, mayGather bool, err error) error {
	c.receipts, err = c.appendAnswer(c.receipts, r, err)
	if !mayGather || c.conn.WebSocket || len(c.receipts) >= maxReceiptRun {
		c.flushReceipts()
	}
	return err
}

func (c *connection) flushReceipts() {
	if len(c.receipts) == 0 {
		return
	}
	if c.held.Any() { // A receipt covers the held frames before it.
		receipts := bytes.Clone(c.receipts)
		c.held.Add(len(receipts), func() error {
			c.session.Confirm(receipts)
			return nil
		})
	} else {
		c.session.Confirm(c.receipts)
	}
	c.receipts = c.receipts[:0]
}

// hold takes a step, and answers it, once the sends that are held have had their turn.
func (c *connection) hold(r request, size int, step func() error) {
	c.flushReceipts()
	r = r.clone()
	c.held.Add(size+len(r.receipt), func() error {
		answer, err := c.appendAnswer(nil, r, step())
		if len(answer) > 0 {
			c.session.Confirm(answer)
		}
		return err
	})
}
