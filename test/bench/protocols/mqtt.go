package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
)

// The first bytes of MQTT packets.
const (
	mqttConnect     = 0x10
	mqttConnAck     = 0x20
	mqttPublish     = 0x32 // at QoS 1
	mqttPubAck      = 0x40
	mqttSubscribe   = 0x82
	mqttSubAck      = 0x90
	mqttUnsubscribe = 0xa2
	mqttUnsubAck    = 0xb0
)

// mqtt publishes at QoS 1 to a subscriber whose session outlasts its connection, so each message is stored.
type mqtt struct {
	*wire
	workload
	topic   []byte // with its length
	publish []byte
}

func mqttString(text string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)
}

func mqttPacket(kind byte, parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(binary.AppendUvarint([]byte{kind}, uint64(len(content))), content...)
}

func newMQTT(w *wire, destination string, load workload) client {
	const version, cleanStart, sessionExpiry, receiveMaximum = 5, 2, 0x11, 0x21
	c := &mqtt{wire: w, workload: load, topic: mqttString(destination)}
	properties := []byte{8, sessionExpiry, 0, 0, 1, 0, receiveMaximum, byte(load.window >> 8), byte(load.window)}
	c.out = mqttPacket(mqttConnect, mqttString("MQTT"), []byte{version, cleanStart, 0, 0}, properties, mqttString(rand.Text()))
	if reply := c.read(mqttConnAck); len(reply) < 2 || reply[1] != 0 {
		c.fail("the connection was refused: %q", reply)
	}
	return c
}

func (c *mqtt) read(want byte) []byte {
	kind := c.next(1)[0]
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		c.fail("reading: %w", err)
	}
	content := c.next(int(size))
	if kind != want {
		c.fail("got packet %#x instead of %#x: %.100q", kind, want, content)
	}
	return content
}

func (c *mqtt) prepareToSend() { c.publish = mqttPacket(mqttPublish, c.topic, []byte{0, 0, 0}, c.body) }

func (c *mqtt) send(n int) {
	binary.BigEndian.PutUint16(c.publish[len(c.publish)-len(c.body)-3:], uint16(n%math.MaxUint16+1))
	c.out = append(c.out, c.publish...)
}

func (c *mqtt) confirmations() int {
	if reply := c.read(mqttPubAck); len(reply) > 2 && reply[2] != 0 {
		c.fail("a publication was not stored: %q", reply)
	}
	return 1
}

func (c *mqtt) subscribe() {
	c.out = append(c.out, mqttPacket(mqttSubscribe, []byte{0, 1, 0}, c.topic, []byte{1})...)
	if reply := c.read(mqttSubAck); !bytes.HasSuffix(reply, []byte{1}) {
		c.fail("QoS 1 was not granted: %q", reply)
	}
}

func (c *mqtt) consume() {
	content := c.read(mqttPublish)
	if len(content) < len(c.topic)+3+len(c.body) {
		c.fail("a publication has %d bytes", len(content))
		return
	}
	c.out = append(append(c.out, mqttPubAck, 2), content[len(c.topic):][:2]...)
}

// finish unsubscribes, since MQTT does not answer a disconnect.
func (c *mqtt) finish() {
	c.out = append(c.out, mqttPacket(mqttUnsubscribe, []byte{0, 2, 0}, c.topic)...)
	c.read(mqttUnsubAck)
}
