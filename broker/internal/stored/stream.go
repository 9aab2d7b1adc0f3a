package stored

import (
	"bytes"
	"slices"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxStreamReads bounds the blobs that are in memory only so that a piece can be copied out of them.
const maxStreamReads = 8

// Open reads a message's header, and leaves its body in the journal, to be streamed. The header
// has memory of its own, so that a client which is slow to read keeps no entry of the log alive.
func (r *Reader) Open(first fsm.Blob, parts []fsm.Blob) (header []byte, body *memory.Body, err error) {
	err = r.borrow(first, func(payload []byte) error {
		var m message.Message
		err := m.Decode(payload)
		header = bytes.Clone(payload[:len(payload)-len(m.Body)])
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	s := &stream{reader: r, blobs: slices.Concat([]fsm.Blob{first}, parts)}
	size := 0
	for _, blob := range s.blobs {
		s.starts, size = append(s.starts, int64(size)), size+blob.PayloadSize()
	}
	return header, memory.NewBody(s, size).From(len(header)), nil
}

// Spooled copies a message's body to a spool, where it outlasts the message. The caller releases it.
func (r *Reader) Spooled(first fsm.Blob, parts []fsm.Blob) (*memory.Body, error) {
	_, body, err := r.Open(first, parts)
	if err != nil {
		return nil, err
	}
	spool := r.term.Memory.NewSpool()
	if err = body.Each(nil, func(piece []byte) error { spool.Add(piece); return nil }); err == nil {
		err = spool.Body().Err()
	}
	if err != nil {
		spool.Body().Release()
		return nil, err
	}
	return spool.Body(), nil
}

func (r *Reader) borrow(blob fsm.Blob, use func(payload []byte) error) error {
	r.streaming <- struct{}{}
	defer func() { <-r.streaming }()
	payload, err := r.blob(blob)
	if err != nil {
		return err
	}
	return use(payload)
}

// stream is the blobs of one message, one after the other.
type stream struct {
	reader *Reader
	blobs  []fsm.Blob
	starts []int64
}

func (s *stream) ReadAt(p []byte, offset int64) (n int, err error) {
	i, exact := slices.BinarySearch(s.starts, offset)
	if !exact {
		i--
	}
	for ; n < len(p) && err == nil; i++ {
		err = s.reader.borrow(s.blobs[i], func(payload []byte) error {
			n += copy(p[n:], payload[offset+int64(n)-s.starts[i]:])
			return nil
		})
	}
	return n, err
}
