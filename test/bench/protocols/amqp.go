package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
)

// The descriptors of AMQP frames.
const (
	amqpOpen = 0x10 + iota
	amqpBegin
	amqpAttach
	amqpFlow
	amqpTransfer
	amqpDisposition
	amqpDetach
	amqpEnd
	amqpClose
)

const (
	amqpHeader                 = "AMQP\x00\x01\x00\x00"
	amqpSource, amqpTarget     = 0x28, 0x29
	amqpAccepted               = "\x00\x53\x24\x45"
	amqpNull, amqpTrue, amqpNo = "\x40", "\x41", "\x42"
)

// amqp sends unsettled messages to a queue, and accepts each message by itself.
type amqp struct {
	*wire
	workload
	queue              string
	transfer, accept   []byte // frames in which only the numbers change
	received, credited int
}

func amqpUint(n int) string { return string(binary.BigEndian.AppendUint32([]byte{0x70}, uint32(n))) }

func amqpString(text string) string { return string([]byte{0xa1, byte(len(text))}) + text }

func amqpList(descriptor byte, fields ...string) string {
	list := []byte{0, 0x53, descriptor, 0xc0, 0, byte(len(fields))}
	for _, field := range fields {
		list = append(list, field...)
	}
	list[4] = byte(len(list) - 5)
	return string(list)
}

// firstField is where the fields of a frame from amqpFrame start.
const firstField = 14

func amqpFrame(content string) []byte {
	return append(append(binary.BigEndian.AppendUint32(nil, uint32(8+len(content))), 2, 0, 0, 0), content...)
}

func newAMQP(w *wire, destination string, load workload) client {
	c := &amqp{wire: w, workload: load, queue: destination}
	c.out = slices.Concat([]byte(amqpHeader), amqpFrame(amqpList(amqpOpen, amqpString(rand.Text()))),
		amqpFrame(amqpList(amqpBegin, amqpNull, amqpUint(0), amqpUint(math.MaxInt32), amqpUint(math.MaxInt32))))
	c.next(len(amqpHeader))
	c.read(amqpOpen)
	c.read(amqpBegin)
	return c
}

// read returns the fields of the next frame, which is of one of the wanted kinds, and what follows them.
func (c *amqp) read(wanted ...byte) (kind byte, fields []byte) {
	frame := c.next(int(binary.BigEndian.Uint32(c.next(4))) - 4)
	if len(frame) < 8 || !slices.Contains(wanted, frame[6]) {
		c.fail("got the frame %.200q instead of one of %#x", frame, wanted)
		return 0, nil
	}
	return frame[6], frame[min(firstField-4, len(frame)):]
}

// cutUint reads a uint in any of its three forms.
func (c *amqp) cutUint(fields []byte) (uint32, []byte) {
	switch {
	case len(fields) >= 1 && fields[0] == 0x43:
		return 0, fields[1:]
	case len(fields) >= 2 && fields[0] == 0x52:
		return uint32(fields[1]), fields[2:]
	case len(fields) >= 5 && fields[0] == 0x70:
		return binary.BigEndian.Uint32(fields[1:]), fields[5:]
	}
	c.fail("got %.200q instead of a number", fields)
	return 0, nil
}

func (c *amqp) attach(role, source, target string) {
	c.out = append(c.out, amqpFrame(amqpList(amqpAttach, amqpString("link"), amqpUint(0), role, "\x50\x00", amqpNull,
		amqpList(amqpSource, source), amqpList(amqpTarget, target), amqpNull, amqpNull, amqpUint(0)))...)
	c.read(amqpAttach)
}

func (c *amqp) prepareToSend() {
	const header, data, tag = 0x70, "\x00\x53\x75\xb0", "\xa0\x04\x00\x00\x00\x00"
	c.attach(amqpNo, amqpNull, amqpString(c.queue))
	c.read(amqpFlow)
	message := amqpList(header, amqpTrue) + data + amqpUint(len(c.body))[1:] + string(c.body)
	c.transfer = amqpFrame(amqpList(amqpTransfer, amqpUint(0), amqpUint(0), tag, amqpUint(0)) + message)
}

func (c *amqp) send(n int) {
	const deliveryID, tag = firstField + 6, firstField + 12
	binary.BigEndian.PutUint32(c.transfer[deliveryID:], uint32(n))
	binary.BigEndian.PutUint32(c.transfer[tag:], uint32(n))
	c.out = append(c.out, c.transfer...)
}

func (c *amqp) confirmations() int {
	kind, fields := c.read(amqpDisposition, amqpFlow)
	if kind != amqpDisposition {
		return 0
	}
	if !bytes.HasSuffix(fields, []byte(amqpAccepted)) {
		c.fail("a message was not accepted: %q", fields)
		return 0
	}
	first, fields := c.cutUint(fields[len(amqpTrue):])
	last, _ := c.cutUint(fields)
	return int(last-first) + 1
}

func (c *amqp) subscribe() {
	c.attach(amqpTrue, amqpString(c.queue), amqpNull)
	c.accept = amqpFrame(amqpList(amqpDisposition, amqpTrue, amqpUint(0), amqpNull, amqpTrue, amqpAccepted))
	c.grant()
}

func (c *amqp) grant() {
	c.credited = c.received
	c.out = append(c.out, amqpFrame(amqpList(amqpFlow, amqpUint(c.received), amqpUint(math.MaxInt32), amqpUint(0), amqpUint(math.MaxInt32),
		amqpUint(0), amqpUint(c.received), amqpUint(c.window)))...)
}

func (c *amqp) consume() {
	_, fields := c.read(amqpTransfer)
	if len(fields) < len(c.body) {
		c.fail("a transfer has %d bytes", len(fields))
	}
	_, fields = c.cutUint(fields)
	id, _ := c.cutUint(fields)
	binary.BigEndian.PutUint32(c.accept[firstField+2:], id)
	c.out = append(c.out, c.accept...)
	if c.received++; c.received-c.credited > c.window/8 {
		c.grant()
	}
}

func (c *amqp) finish() {
	c.out = append(c.out, amqpFrame(amqpList(amqpClose))...)
	c.read(amqpClose)
}
