package mqtt

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// packet is a packet from the client. It lasts until the next is read.
type packet struct {
	codec.Header
	body []byte
	// large is the payload of a PUBLISH that had no room in memory.
	large *memory.Body
}

// readLargePublish leaves a PUBLISH's payload in a spool.
func (c *connection) readLargePublish(header codec.Header) (p packet, err error) {
	p.Header = header
	offset, err := c.payloadOffset(header)
	if err == nil && offset < header.Size {
		p.large, err = c.reader.Spool(offset, header.Size-offset)
	}
	if err == nil {
		p.body, err = c.reader.Next(min(offset, header.Size))
	}
	if err != nil {
		p.large.Release()
		return packet{}, err
	}
	p.body = p.body[header.Length:]
	return p, nil
}

// payloadOffset reads a PUBLISH as far as its payload. Decoding finds what is wrong with one that ends before that.
func (c *connection) payloadOffset(header codec.Header) (offset int, err error) {
	const lengthSize, idSize, longestVarint = 2, 2, 4
	data, err := c.reader.Peek(header.Length + lengthSize)
	if err != nil {
		return 0, err
	}
	offset = len(data) + int(binary.BigEndian.Uint16(data[header.Length:]))
	if header.QoS() > 0 {
		offset += idSize
	}
	if c.encoder.Version == codec.V5 && offset < header.Size {
		if data, err = c.reader.Peek(min(offset+longestVarint, header.Size)); err != nil {
			return 0, err
		}
		size, length := binary.Uvarint(data[offset:])
		offset += max(length, 0) + int(size)
	}
	_, err = c.reader.Peek(min(offset, header.Size))
	return offset, err
}
