package proxied

import (
	"bytes"
	"io"
	"net"
	"testing"
)

// recording is a connection that has sent some bytes, and ended.
type recording struct {
	net.Conn
	sent io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.sent.Read(p) }
func (recording) RemoteAddr() net.Addr         { return new(net.TCPAddr) }

func FuzzHeader(f *testing.F) {
	f.Add([]byte("PROXY TCP4 192.0.2.1 192.0.2.2 40000 61616\r\nCONNECT\n"))
	f.Add([]byte("PROXY TCP6 2001:db8::1 2001:db8::2 40000 61616\r\n"))
	f.Add([]byte("PROXY UNKNOWN\r\nCONNECT\n"))
	f.Add([]byte(Openings[1] + "\x21\x11\x00\x10\xc0\x00\x02\x01\xc0\x00\x02\x02\x9c\x40\xf0\xb0\x04\x00\x01\x00CONNECT\n"))
	f.Add([]byte(Openings[1] + "\x20\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		unread := bytes.NewBuffer(bytes.Clone(data))
		client, rest, err := Read(recording{sent: unread})
		if err != nil {
			return
		}
		header, found := bytes.CutSuffix(data, append(rest, unread.Bytes()...))
		if _, isTCP := client.(*net.TCPAddr); !isTCP || !found || len(header) == 0 {
			t.Fatalf("the client is %v, and %q is left for it", client, rest)
		}
		// The header alone says the same, so none of the client's bytes were taken for it.
		if again, rest, err := Read(recording{sent: bytes.NewReader(header)}); err != nil || len(rest) > 0 || again.String() != client.String() {
			t.Fatalf("%q gives %v and %q, not %v: %v", header, again, rest, client, err)
		}
	})
}
