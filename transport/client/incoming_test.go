package client

import (
	"bufio"
	"bytes"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-stomp/stomp/v3/frame"
)

func readerOf(input string) *frameReader {
	return &frameReader{input: bufio.NewReaderSize(iotest.HalfReader(strings.NewReader(input)), 16)}
}

func TestFramesAreReadInAllTheirForms(t *testing.T) {
	large := strings.Repeat("x", 2*firstBodyRead+1)
	r := readerOf("\n\r\nMESSAGE\r\na\\cb:1\\n\\\\n\r\nrepeated:first\nrepeated:second\nempty:\nurl:a:b\n\r\ntext\x00\n" +
		"MESSAGE\ncontent-length:3\ncontent-length:1\n\na\x00b\x00MESSAGE\ncontent-length:8388609\n\n" + large + "\x00RECEIPT\n\n\x00")
	for i, want := range []struct {
		headers map[string]string
		body    string
	}{
		{map[string]string{"a:b": "1\n\\n", "repeated": "first", "empty": "", "url": "a:b"}, "text"},
		{map[string]string{"content-length": "3"}, "a\x00b"},
		{map[string]string{"content-length": "8388609"}, large},
		{},
	} {
		f, err := r.next()
		if got := (&Message{headers: f.headers}).Headers(); err != nil || string(f.body) != want.body || !maps.Equal(got, want.headers) {
			t.Fatalf("frame %d has %q and %.20q: %v", i, got, f.body, err)
		}
	}
}

func TestABadFrameIsNamed(t *testing.T) {
	for input, want := range map[string]string{
		"HTTP/1.1 400 Bad Request\r\n":                        "not STOMP",
		"MESSAGE\nno colon\n\n\x00":                           "name:value",
		"MESSAGE\ncontent-length:-1\n\n\x00":                  "not a number",
		"MESSAGE\ncontent-length:1\n\nab\x00":                 "does not end",
		"MESSAGE\ncontent-length:999999999999999999\n\nshort": "EOF",
		"MESSAGE\na:" + strings.Repeat("x", maxHeadSize+32):   "over the limit",
	} {
		if _, err := readerOf(input).next(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", input, err, want)
		}
	}
}

func FuzzWhatGoStompWritesIsReadBack(f *testing.F) {
	f.Add("a:b\\", "\r\n\\c\r", []byte("\x00\n"))
	f.Fuzz(func(t *testing.T, name, value string, body []byte) {
		_, _ = readerOf(value).next() // It must not panic.
		written := frame.New(frame.MESSAGE, "x"+name, value)
		setBody(written, body)
		got, err := readerOf(string(new(encoder).encode(written))).next()
		if err != nil || got.headers.get("x"+name) != value || !bytes.Equal(got.body, body) {
			t.Fatalf("got %q: %v", got, err)
		}
	})
}
