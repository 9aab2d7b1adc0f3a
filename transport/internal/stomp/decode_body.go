package stomp

import (
	"bytes"
	"math/bits"
	"strconv"
	"strings"
)

// readBody waits for the body and the NUL after it, and returns where that NUL is.
func (d *decoder) readBody(start int) (int, error) {
	data := d.input.Buffered()
	for _, l := range d.lines {
		// Only SEND has a body. Some clients copy all of a message's headers to its ACK.
		if string(data[l.start:l.colon]) == "content-length" && string(data[:d.commandEnd]) == "SEND" {
			d.frame.sized = true
			return d.readSizedBody(start, view(l.value(data)))
		}
	}
	for scanned := start; ; data = d.input.Buffered() {
		if i := bytes.IndexByte(data[scanned:], 0); i >= 0 {
			return scanned + i, d.checkSize(start, uint64(scanned+i-start))
		}
		scanned = len(data)
		if err := d.checkSize(start, uint64(scanned-start)); err != nil || d.inExcess {
			return 0, err
		}
		if d.connected && !d.input.Fits(1<<bits.Len(uint(scanned))) {
			return d.spoolUnsizedBody(start)
		}
		if err := d.input.Fill(); err != nil {
			return 0, err
		}
	}
}

func (d *decoder) spoolUnsizedBody(start int) (end int, err error) {
	if d.frame.large, err = d.input.SpoolUntil(start, 0, min(d.limits.body, d.limits.frame)); err != nil {
		return 0, err
	}
	return start, d.checkSize(start, uint64(d.frame.large.Size()))
}

func (d *decoder) readSizedBody(start int, contentLength string) (int, error) {
	size, err := strconv.ParseUint(strings.TrimSpace(contentLength), 10, 64)
	if err != nil {
		return 0, refuse("the header content-length is %.100q, which is not a number of bytes", contentLength)
	}
	if err := d.checkSize(start, size); err != nil || d.inExcess {
		d.excess = size
		return 0, err
	}
	end := start + int(size)
	if d.connected && size > 0 && !d.input.Fits(end+1) {
		if d.frame.large, err = d.input.Spool(start, int(size)); err != nil {
			return 0, err
		}
		end = start
	}
	data, err := d.input.Peek(end + 1)
	if err == nil && data[end] != 0 {
		err = refuse("the frame does not end after the %d bytes of its content-length", size)
	}
	return end, err
}

// checkSize makes a body that is too large the frame's flaw, and an error only of a frame that is too long to pass over.
func (d *decoder) checkSize(head int, body uint64) error {
	fits := body < uint64(max(d.limits.frame-head, 0))
	if body > uint64(d.limits.body) {
		tooLarge := refuse("the body is too large: at least %d bytes, over the message size limit of %d", body, d.limits.body)
		if !fits {
			return tooLarge
		}
		d.frame.flaw, d.inExcess = tooLarge, true
	} else if !fits {
		return refuse("the frame is too large: at least %d bytes, over the frame size limit of %d", uint64(head)+body+1, d.limits.frame)
	}
	return nil
}

func (d *decoder) skipExcess() error {
	for d.inExcess {
		data := d.input.Buffered()
		n := int(min(d.excess, uint64(len(data))))
		d.excess -= uint64(n)
		if end := bytes.IndexByte(data[n:], 0); end >= 0 {
			d.input.Discard(n + end + 1)
			d.inExcess = false
			break
		}
		d.input.Discard(len(data))
		if err := d.input.Fill(); err != nil {
			return err
		}
	}
	return nil
}
