//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

// silence is how long a broker may owe an answer.
const silence = time.Minute

// connection is just enough STOMP to load a broker that shares its cores with the load.
type connection struct {
	socket  net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	release func() bool
	frame   frame
}

// frame is valid until the next is read.
type frame struct {
	command string
	headers []byte // each line starts with a newline
	body    []byte
}

func (f *frame) header(name string) []byte {
	_, rest, found := bytes.Cut(f.headers, []byte("\n"+name+":"))
	if !found {
		return nil
	}
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return value
}

// patientReader fails a read that waits too long.
type patientReader struct{ net.Conn }

func (r patientReader) Read(b []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return r.Conn.Read(b)
}

func dial(ctx context.Context, address string) (*connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket, in: bufio.NewReader(patientReader{socket}), out: bufio.NewWriter(socket)}
	c.release = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.call("CONNECTED", "CONNECT\naccept-version:1.2\nhost:localhost\n\n\x00"); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// enlarge gives a connection buffers for bulk traffic.
func (c *connection) enlarge() {
	c.in, c.out = bufio.NewReaderSize(patientReader{c.socket}, 256<<10), bufio.NewWriterSize(c.socket, 64<<10)
}

func (c *connection) close() {
	c.release()
	_ = c.socket.Close()
}

func (c *connection) write(format string, args ...any) error {
	_, _ = fmt.Fprintf(c.out, format, args...) // Flush reports it.
	return c.out.Flush()
}

func (c *connection) call(reply, format string, args ...any) error {
	if err := c.write(format, args...); err != nil {
		return err
	}
	_, err := c.expect(reply)
	return err
}

func (c *connection) sendOne(destination string) error {
	return c.call("RECEIPT", "SEND\ndestination:%s\npersistent:true\nreceipt:one\n\nprobe\x00", destination)
}

func (c *connection) expect(command string) (*frame, error) {
	f := &c.frame
	if err := c.readHead(f); err != nil {
		return nil, err
	}
	if err := c.readBody(f); err != nil {
		return nil, err
	}
	if f.command != command {
		return nil, fmt.Errorf("got %s %s in place of %s", f.command, f.header("message"), command)
	}
	return f, nil
}

func (c *connection) readHead(f *frame) error {
	for started := false; ; {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		switch line = line[:len(line)-1]; {
		case len(line) == 0 && started:
			return nil
		case started:
			f.headers = append(append(f.headers, '\n'), line...)
		case len(line) > 0:
			if started, f.headers = true, f.headers[:0]; f.command != string(line) {
				f.command = string(line)
			}
		}
	}
}

func (c *connection) readBody(f *frame) (err error) {
	if length := f.header("content-length"); length != nil {
		size, _ := strconv.Atoi(string(length))
		f.body = slices.Grow(f.body[:0], size+1)[:size+1]
		_, err = io.ReadFull(c.in, f.body)
	} else {
		var body []byte
		body, err = c.in.ReadSlice(0)
		f.body = append(f.body[:0], body...)
	}
	f.body = f.body[:max(len(f.body)-1, 0)]
	return err
}
