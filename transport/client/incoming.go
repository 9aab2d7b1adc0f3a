package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-stomp/stomp/v3/frame"
)

// The frame package only writes. Its reader allocates for every header, which took half of a
// busy client's time, and believes any content-length.

const (
	maxHeadSize = 16 << 20
	// firstBodyRead is as much as a content-length is believed. Past it, memory follows the bytes that arrive.
	firstBodyRead = 4 << 20
)

var (
	errNotSTOMP = errors.New("the answer is not STOMP: is this the right port?")
	unescaper   = strings.NewReplacer(`\\`, `\`, `\c`, ":", `\n`, "\n", `\r`, "\r")
)

// incoming is a frame from the broker.
type incoming struct {
	command string
	headers headerLines
	body    []byte
}

// headerLines is a frame's headers as they came, each ended by a line feed.
type headerLines string

// all yields each name with its value, which is still escaped.
func (h headerLines) all(yield func(name, escaped string) bool) {
	for line := range strings.Lines(string(h)) {
		if name, value, _ := strings.Cut(line[:len(line)-1], ":"); !yield(unescape(name), value) {
			return
		}
	}
}

// lookup returns the first header with that name, since later ones do not count.
func (h headerLines) lookup(wanted string) (string, bool) {
	for name, value := range h.all {
		if name == wanted {
			return unescape(value), true
		}
	}
	return "", false
}

func (h headerLines) get(name string) string {
	value, _ := h.lookup(name)
	return value
}

func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescaper.Replace(text)
}

type frameReader struct {
	input *bufio.Reader
	head  []byte // reused
}

// next returns the next frame that is not a heart-beat.
func (r *frameReader) next() (f incoming, err error) {
	if f.command, err = r.readCommand(); err != nil {
		return f, err
	}
	var length string
	for r.head = r.head[:0]; ; r.head = append(r.head, '\n') {
		line, err := r.readLine()
		if err != nil {
			return f, err
		}
		if len(line) == 0 {
			break
		}
		if bytes.IndexByte(line, ':') <= 0 {
			return f, fmt.Errorf("the broker sent the header line %.100q, which is not of the form name:value", line)
		}
		if value, ok := bytes.CutPrefix(line, []byte(frame.ContentLength+":")); ok && length == "" {
			length = string(value)
		}
	}
	f.headers = headerLines(r.head)
	f.body, err = r.readBody(length)
	return f, err
}

func (r *frameReader) readCommand() (string, error) {
	for {
		r.head = r.head[:0]
		line, err := r.readLine()
		if err != nil {
			return "", err
		}
		for _, command := range [...]string{frame.MESSAGE, frame.RECEIPT, frame.ERROR, frame.CONNECTED} {
			if string(line) == command {
				return command, nil
			}
		}
		if len(line) > 0 {
			return "", errNotSTOMP
		}
	}
}

// readLine adds a line to the head, without its ending, and returns it.
func (r *frameReader) readLine() ([]byte, error) {
	for start := len(r.head); len(r.head) <= maxHeadSize; {
		piece, err := r.input.ReadSlice('\n')
		if r.head = append(r.head, piece...); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return nil, err
		}
		line := bytes.TrimSuffix(r.head[start:len(r.head)-1], []byte{'\r'})
		r.head = r.head[:start+len(line)]
		return line, nil
	}
	return nil, fmt.Errorf("the broker sent headers over the limit of %d bytes", maxHeadSize)
}

func (r *frameReader) readBody(length string) ([]byte, error) {
	if length == "" {
		body, err := r.input.ReadBytes(0)
		return bytes.TrimSuffix(body, []byte{0}), err
	}
	size, err := strconv.Atoi(length)
	if err != nil || size < 0 {
		return nil, fmt.Errorf("the broker sent the content-length %.100q, which is not a number of bytes", length)
	}
	body := []byte{}
	for len(body) < size {
		have, more := len(body), min(size-len(body), max(len(body), firstBodyRead))
		body = slices.Grow(body, more)[:have+more]
		if _, err := io.ReadFull(r.input, body[have:]); err != nil {
			return nil, err
		}
	}
	end, err := r.input.ReadByte()
	if err == nil && end != 0 {
		err = fmt.Errorf("the broker sent a frame that does not end after the %d bytes of its content-length", size)
	}
	return body, err
}
