package main

import (
	"bytes"
	"fmt"
	"strconv"
)

// stomp sends to a queue with receipts, and acknowledges each message by itself.
type stomp struct {
	*wire
	workload
	queue string
	frame []byte // a SEND, from the end of its receipt header
	ackID []byte
}

func newSTOMP(w *wire, destination string, load workload) client {
	c := &stomp{wire: w, workload: load, queue: "/queue/" + destination}
	c.out = append(c.out, "CONNECT\naccept-version:1.2\nhost:ferry\n\n\x00"...)
	c.read("CONNECTED")
	return c
}

func (c *stomp) read(want string) {
	command := c.line()
	for len(command) == 0 && c.err == nil {
		command = c.line()
	}
	if string(command) != want {
		c.fail("got %s instead of %s: %s", string(command), want, c.line())
	}
	size := 0
	for header := c.line(); len(header) > 0; header = c.line() {
		if id, ok := bytes.CutPrefix(header, []byte("ack:")); ok {
			c.ackID = append(c.ackID[:0], id...)
		} else if digits, ok := bytes.CutPrefix(header, []byte("content-length:")); ok {
			size, _ = strconv.Atoi(string(digits)) // A bad number fails the check below.
		}
	}
	if want == "MESSAGE" && size != len(c.body) {
		c.fail("a body has %d bytes", size)
	}
	c.next(size + 1)
}

func (c *stomp) prepareToSend() {
	c.frame = fmt.Appendf(nil, "\ndestination:%s\npersistent:true\ncontent-length:%d\n\n%s\x00", c.queue, len(c.body), c.body)
}

func (c *stomp) send(n int) {
	c.out = append(strconv.AppendInt(append(c.out, "SEND\nreceipt:"...), int64(n), 10), c.frame...)
}

func (c *stomp) confirmations() int {
	c.read("RECEIPT")
	return 1
}

func (c *stomp) subscribe() {
	c.out = fmt.Appendf(c.out, "SUBSCRIBE\nid:0\ndestination:%s\nack:client-individual\nactivemq.prefetchSize:%d\nreceipt:0\n\n\x00", c.queue, c.window)
	c.read("RECEIPT")
}

func (c *stomp) consume() {
	c.read("MESSAGE")
	c.out = append(append(append(c.out, "ACK\nid:"...), c.ackID...), "\n\n\x00"...)
}

func (c *stomp) finish() {
	c.out = append(c.out, "DISCONNECT\nreceipt:0\n\n\x00"...)
	c.read("RECEIPT")
}
