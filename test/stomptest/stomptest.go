// Package stomptest is a small, strict STOMP client for tests, which shares no code with the server.
// Headers are given as they go on the wire, "name:value", and the values that come back are left
// escaped. Its methods fail the test rather than return errors, so call them from its goroutine.
package stomptest

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is how long anything may take. It allows for a loaded machine.
const patience = 60 * time.Second

// Frame is a frame from the broker.
type Frame struct {
	Command string
	Headers map[string]string
	Body    string
}

// Conn is a connection, which is closed when the test ends.
type Conn struct {
	net.Conn
	// Connected is the broker's CONNECTED frame.
	Connected Frame

	t        testing.TB
	input    *bufio.Reader
	inbox    []Frame // messages that came ahead of a receipt
	receipts int
}

// Open opens a TCP connection, and sends nothing.
func Open(t testing.TB, address string) *Conn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		t.Fatal(err)
	}
	return Over(t, conn)
}

// Over uses a connection that is open already.
func Over(t testing.TB, conn net.Conn) *Conn {
	t.Cleanup(func() { _ = conn.Close() })
	return &Conn{Conn: conn, t: t, input: bufio.NewReader(conn)}
}

// Dial opens a connection and logs in.
func Dial(t testing.TB, address string, headers ...string) *Conn {
	t.Helper()
	return Open(t, address).Connect(headers...)
}

// Connect logs in with STOMP 1.2, unless the headers offer another version.
func (c *Conn) Connect(headers ...string) *Conn {
	c.t.Helper()
	c.Post("CONNECT", "", append(headers, "accept-version:1.2")...)
	c.Connected = c.Expect("CONNECTED")
	return c
}

// Encode returns a frame's text.
func Encode(command, body string, headers ...string) string {
	return strings.Join(append([]string{command}, headers...), "\n") + "\n\n" + body + "\x00"
}

// Raw writes text as it is.
func (c *Conn) Raw(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c.Conn, text); err != nil {
		c.t.Fatal(err)
	}
}

// Post writes a frame, and waits for nothing.
func (c *Conn) Post(command, body string, headers ...string) {
	c.t.Helper()
	c.Raw(Encode(command, body, headers...))
}

// Call writes a frame without a body, and waits for its receipt.
func (c *Conn) Call(command string, headers ...string) {
	c.t.Helper()
	c.call(command, "", headers)
}

// Send sends a message, and waits for its receipt.
func (c *Conn) Send(destination, body string, headers ...string) {
	c.t.Helper()
	c.call("SEND", body, append([]string{"destination:" + destination}, headers...))
}

// Subscribe subscribes with the destination as the id and with ack:client-individual,
// unless the headers say otherwise.
func (c *Conn) Subscribe(destination string, headers ...string) *Conn {
	c.t.Helper()
	c.Call("SUBSCRIBE", append(headers, "destination:"+destination, "id:"+destination, "ack:client-individual")...)
	return c
}

// Settle sends ACK or NACK for a message, and waits for the receipt.
func (c *Conn) Settle(command string, m Frame, headers ...string) {
	c.t.Helper()
	c.Call(command, append(headers, c.Naming(m)...)...)
}

// Naming returns the headers by which an ACK names a message.
func (c *Conn) Naming(m Frame) []string {
	switch c.Connected.Headers["version"] {
	case "1.2":
		return []string{"id:" + m.Headers["ack"]}
	case "1.1":
		return []string{"message-id:" + m.Headers["message-id"], "subscription:" + m.Headers["subscription"]}
	default:
		return []string{"message-id:" + m.Headers["message-id"]}
	}
}

func (c *Conn) call(command, body string, headers []string) {
	c.t.Helper()
	if f := c.request(command, body, headers); f.Command != "RECEIPT" {
		c.t.Fatalf("%s %q was answered by %+v", command, headers, f)
	}
}

func (c *Conn) request(command, body string, headers []string) Frame {
	c.t.Helper()
	c.receipts++
	receipt := "r" + strconv.Itoa(c.receipts)
	c.Post(command, body, append([]string{"receipt:" + receipt}, headers...)...)
	f := c.read()
	for ; f.Command == "MESSAGE"; f = c.read() {
		c.inbox = append(c.inbox, f)
	}
	if f.Headers["receipt-id"] != receipt {
		c.t.Fatalf("%s %q was answered by %+v", command, headers, f)
	}
	return f
}

// Refused writes a frame that asks for a receipt, and expects an ERROR for it that mentions cause.
func (c *Conn) Refused(cause, command, body string, headers ...string) {
	c.t.Helper()
	c.checkError(c.request(command, body, headers), cause)
}

func (c *Conn) checkError(f Frame, cause string) {
	c.t.Helper()
	if f.Command != "ERROR" || !strings.Contains(f.Body, cause) || f.Headers["message"] == "" {
		c.t.Fatalf("want an ERROR that mentions %q, got %+v", cause, f)
	}
}

// Fails expects an ERROR that mentions cause, and then the end of the connection.
func (c *Conn) Fails(cause string) Frame {
	c.t.Helper()
	f := c.Expect("ERROR")
	c.checkError(f, cause)
	c.Ends()
	return f
}

// Ends expects the broker to close the connection with no further frame.
func (c *Conn) Ends() {
	c.t.Helper()
	if f, err := c.next(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open: %+v, %v", f, err)
	}
	_ = c.Close()
}

// Next returns the next frame.
func (c *Conn) Next() (f Frame) {
	c.t.Helper()
	if len(c.inbox) == 0 {
		return c.read()
	}
	f, c.inbox = c.inbox[0], c.inbox[1:]
	return f
}

// Expect returns the next frame, which must have that command.
func (c *Conn) Expect(command string) Frame {
	c.t.Helper()
	f := c.Next()
	if f.Command != command {
		c.t.Fatalf("want %s, got %.300v", command, f)
	}
	return f
}

// Receive returns the next messages, which must have these bodies.
func (c *Conn) Receive(bodies ...string) []Frame {
	c.t.Helper()
	var messages []Frame
	var got []string
	for range bodies {
		m := c.Expect("MESSAGE")
		if messages, got = append(messages, m), append(got, m.Body); !slices.Equal(got, bodies[:len(got)]) {
			c.t.Fatalf("want the bodies %.100q, got %.100q", bodies, got)
		}
	}
	return messages
}

// ReceiveOnly is Receive, and also shows that the queue, to which c subscribes, holds no more:
// a last message of the lowest priority comes next.
func (c *Conn) ReceiveOnly(queue string, bodies ...string) []Frame {
	c.t.Helper()
	c.Send(queue, "the end", "priority:0")
	messages := c.Receive(append(bodies, "the end")...)
	c.Settle("ACK", messages[len(bodies)])
	return messages[:len(bodies)]
}

// HeartBeat waits for one heart-beat.
func (c *Conn) HeartBeat() {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	if b, err := c.input.ReadByte(); err != nil || b != '\n' {
		c.t.Fatalf("want a heart-beat, got %q, %v", b, err)
	}
}

func (c *Conn) read() Frame {
	c.t.Helper()
	f, err := c.next()
	if err != nil {
		c.t.Fatalf("waiting for a frame: %v", err)
	}
	return f
}

func (c *Conn) next() (f Frame, err error) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	f.Headers = map[string]string{}
	for {
		line, err := c.input.ReadString('\n')
		if err != nil {
			return f, err
		}
		line = line[:len(line)-1]
		if f.Command == "" {
			f.Command = line
			continue
		}
		if line == "" {
			break
		}
		name, value, ok := strings.Cut(line, ":")
		if _, repeated := f.Headers[name]; !ok || repeated {
			c.t.Fatalf("malformed or repeated header %q in %+v", line, f)
		}
		f.Headers[name] = value
	}
	length, lengthErr := strconv.Atoi(f.Headers["content-length"])
	body := make([]byte, length)
	if _, err := io.ReadFull(c.input, body); err != nil {
		return f, err
	}
	rest, err := c.input.ReadString(0)
	if err == nil && lengthErr == nil && rest != "\x00" {
		c.t.Fatalf("%+v does not end after its content-length", f)
	}
	f.Body = string(body) + strings.TrimSuffix(rest, "\x00")
	if next, _ := c.input.Peek(min(c.input.Buffered(), 1)); string(next) == "\n" {
		_, _ = c.input.Discard(1) // It ends the frame, and is no heart-beat.
	}
	return f, err
}
