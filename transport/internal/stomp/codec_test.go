package stomp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

type fakeConn struct {
	net.Conn
	io.Reader
	io.Writer
}

func (c fakeConn) Read(p []byte) (int, error)  { return c.Reader.Read(p) }
func (c fakeConn) Write(p []byte) (int, error) { return c.Writer.Write(p) }

func newTestDecoder(v version, input io.Reader) *decoder {
	return &decoder{
		input: serve.NewReader(fakeConn{Reader: input}), version: v, connected: true,
		limits: limits{head: 8000, body: 10_000, frame: 12_000},
	}
}

// decodeAll describes the frames in input, and returns the error that ended them.
func decodeAll(v version, input io.Reader) (frames []string, err error) {
	for d := newTestDecoder(v, input); ; {
		f, err := d.next()
		if err = cmp.Or(err, f.flaw); err != nil {
			return frames, err
		}
		frames = append(frames, fmt.Sprintf("%s %q %q", f.command, f.headers, f.body))
	}
}

var goodFrames = []struct {
	version     version
	input, want string
}{
	{v12, "\n\r\nSEND\na:b:c\na:d\n\nx\x00\n", `SEND [{"a" "b:c"} {"a" "d"}] "x"`},
	{v12, "SEND\r\na: b \r\n\r\nx\r\n\x00", `SEND [{"a" " b "}] "x\r\n"`},
	{v12, "SEND\na\\cb:\\r\\n\\c\\\\n\n\n\x00", `SEND [{"a:b" "\r\n:\\n"}] ""`},
	{v12, "SEND\ncontent-length:2\ncontent-length:9\n\n\x00\x00\x00", `SEND [{"content-length" "2"} {"content-length" "9"}] "\x00\x00"`},
	{v12, "DISCONNECT\n\n\x00\x00", `DISCONNECT [] ""`},
	{v12, "SEND\npath:C:\\temp\\\n\n\x00", `SEND [{"path" "C:\\temp\\"}] ""`},
	{v11, "SEND\na:\\r\n\n\x00", `SEND [{"a" "\\r"}] ""`},
	{v12, "SEND\nword\na:b\n\n\x00", `SEND [{"word" ""} {"a" "b"}] ""`},
	{v12, "ACK\ncontent-length:5\n\n\x00", `ACK [{"content-length" "5"}] ""`},
	{v11, "SEND\na:b\r\n\n\x00", `SEND [{"a" "b\r"}] ""`},
	{v11, "SEND\r\na:b\r\n\r\n\x00", `SEND [{"a" "b"}] ""`},
	{v10, "SEND\npath: C:\\new\\t \n\n\x00", `SEND [{"path" "C:\\new\\t"}] ""`},
}

var badFrames = []struct {
	version      version
	input, cause string
}{
	{v12, "SEND\n:v\n\n\x00", "name:value"},
	{v12, "SEND\na:b\x00", "NUL"},
	{v12, "SEND\na:\x00b\n\n\x00", "NUL"},
	{v12, "SEND\na:\xff\n\n\x00", "UTF-8"},
	{v12, "\x01\x02", "not a STOMP command"},
	{v12, strings.Repeat("A", 40), "not a STOMP command"},
	{v12, "SEND\ncontent-length:-1\n\n", "content-length"},
	{v12, "SEND\ncontent-length:1\n\nab\x00", "content-length"},
	{v12, "SEND\ncontent-length:18446744073709551615\n\n", "limit of 10000"},
	{v12, "SEND\n\n" + strings.Repeat("x", 10_001), "limit of 10000"},
	{v12, "SEND\na:" + strings.Repeat("x", 8000), "limit of 8000"},
	{v12, "SEND\ncontent-length:9000\na:" + strings.Repeat("x", 4000) + "\n\n", "limit of 12000"},
	{v12, "SEND\n" + strings.Repeat("a:\n", maxHeaders+1), "1000 headers"},
}

func TestDecode(t *testing.T) {
	for _, pieces := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader} {
		for _, c := range goodFrames {
			frames, err := decodeAll(c.version, pieces(strings.NewReader(c.input)))
			if !slices.Equal(frames, []string{c.want}) || !errors.Is(err, io.EOF) {
				t.Errorf("%q: got %s, %v", c.input, frames, err)
			}
		}
		for _, c := range badFrames {
			frames, err := decodeAll(c.version, pieces(strings.NewReader(c.input)))
			if len(frames) > 0 || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%.60q: got %s, %v", c.input, frames, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range goodFrames {
		f.Add(uint8(c.version), []byte(c.input))
	}
	for _, c := range badFrames {
		f.Add(uint8(c.version), []byte(c.input[:min(len(c.input), 100)]))
	}
	f.Fuzz(func(t *testing.T, v uint8, input []byte) {
		whole, _ := decodeAll(version(v%3), bytes.NewReader(input))
		bytewise, _ := decodeAll(version(v%3), iotest.OneByteReader(bytes.NewReader(input)))
		if !slices.Equal(whole, bytewise) {
			t.Fatalf("at once %s, a byte at a time %s", whole, bytewise)
		}
	})
}

func FuzzHeaderCannotForgeAnother(f *testing.F) {
	f.Add(uint8(v10), "a:b", "c\nreceipt:1\n\n\x00SEND")
	f.Add(uint8(v11), "a\r", "\\n\r")
	f.Add(uint8(v12), "a:\\", "\r\n:")
	f.Fuzz(func(t *testing.T, number uint8, name, value string) {
		if name == "" || name == "content-length" || !utf8.ValidString(name) || !utf8.ValidString(value) || len(name+value) > 1000 {
			return
		}
		v := version(number % 3)
		data := append(v.appendProperty([]byte("MESSAGE\n"), name, value), "\nbody\x00"...)
		got, err := newTestDecoder(v, bytes.NewReader(data)).next()
		if err != nil || len(got.headers) != 1 || string(got.body) != "body" {
			t.Fatalf("got %q, %v", got.headers, err)
		}
		if v > v10 && !strings.Contains(name+value, "\x00") && got.headers[0] != (header{name, value}) {
			t.Fatalf("got %q", got.headers)
		}
	})
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	for n := 0; n < len(p); {
		copied := copy(p[n:], e.text[e.at:])
		n, e.at = n+copied, (e.at+copied)%len(e.text)
	}
	return len(p), nil
}

// newRoundTrip returns a function that does STOMP's part for one message: SEND, RECEIPT, MESSAGE and ACK.
func newRoundTrip(t testing.TB) func() {
	sub := &subscription{number: 1, mode: ackIndividual, header: "subscription:1\n", ackPrefix: newAckPrefix(1)}
	input := &endless{text: "SEND\npersistent:true\ndestination:/queue/orders\npriority:4\nregion:eu\nreceipt:123456\ncontent-length:1024\n\n" +
		strings.Repeat("x", 1024) + "\x00ACK\nid:" + sub.ackPrefix + "7\n\n\x00"}
	c := &connection{conn: &serve.Conn{Conn: fakeConn{Writer: io.Discard}}, version: v12, decoder: *newTestDecoder(v12, input)}
	c.subscriptions.add(sub)
	s := newSink(c, 0, 1<<20)
	delivery := &broker.Delivery{Context: sub, Tag: 7, Message: &c.message}
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	return func() {
		f, err := c.decoder.next()
		check(err)
		c.message = message.Message{Properties: c.message.Properties[:0]}
		check(c.readMessage(f, &c.message))
		c.receipts = c.version.appendReceipt(c.receipts[:0], f.get("receipt"))
		check(s.Reply(c.receipts))
		check(s.Deliver(delivery))
		f, err = c.decoder.next()
		check(err)
		_, err = c.readSettlement(f)
		check(err)
	}
}

func TestAMessageAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, newRoundTrip(t)); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func BenchmarkCodec(b *testing.B) {
	roundTrip := newRoundTrip(b)
	b.ReportAllocs()
	for b.Loop() {
		roundTrip()
	}
}
