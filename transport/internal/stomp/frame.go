package stomp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/memory"
)

// version is a version of STOMP. It decides how headers are escaped and how messages are acknowledged.
type version uint8

const (
	v10 version = iota
	v11
	v12
)

var versionNames = [...]string{v10: "1.0", v11: "1.1", v12: "1.2"}

type header struct{ name, value string }

// frame is a client's frame. Its strings and body lie in the read buffer,
// so whatever is kept beyond the next frame must be cloned.
type frame struct {
	command string
	headers []header
	body    []byte
	large   *memory.Body // in place of body, if that had no room in memory
	sized   bool         // it had a content-length
	size    int          // in memory
	// flaw is why the frame cannot be acted on, though the frames after it can be found.
	flaw error
}

// lookup returns the first header with that name, since later ones do not count.
func (f *frame) lookup(name string) (string, bool) {
	for i := range f.headers {
		if f.headers[i].name == name {
			return f.headers[i].value, true
		}
	}
	return "", false
}

func (f *frame) get(name string) string {
	value, _ := f.lookup(name)
	return value
}

func (f *frame) require(name string) (string, error) {
	value, ok := f.lookup(name)
	if !ok {
		return "", refuse("%s needs the header %s", f.command, name)
	}
	return value, nil
}

// trimValues drops the spaces around header values, which STOMP 1.0 clients put there.
func (f *frame) trimValues() {
	for i := range f.headers {
		f.headers[i].value = strings.Trim(f.headers[i].value, " \t")
	}
}

// refusal is a client's mistake, worded for an ERROR frame.
type refusal struct{ text string }

func (r *refusal) Error() string { return r.text }

func refuse(format string, args ...any) error { return &refusal{fmt.Sprintf(format, args...)} }

// integer reads a header's value as a number of at most that many bits.
func (h header) integer(bits int) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(h.value), 10, bits)
	if err != nil {
		return 0, refuse("the header %s is %.100q, which is not a whole number of %d bits", h.name, h.value, bits)
	}
	return n, nil
}
