package stored

import (
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// PageBytes bounds one read of the journal, and so the memory of a pump whose client does not read.
	PageBytes = 512 << 10
	// RetryDelay is how long the broker's own work waits after a failed read.
	RetryDelay = time.Second

	maxBackgroundReads = 2
)

// ErrGone means that a message was collected before all of it had been read.
var ErrGone = cluster.ErrGone

// Reader reads messages from the journal. It waits for a disk, so it is never used with the lock.
type Reader struct {
	term       *commit.Term
	settings   *policy.Settings
	background chan struct{} // bounds the reads that no consumer waits for
	streaming  chan struct{}
}

// NewReader returns the Reader for a term.
func NewReader(term *commit.Term, settings *policy.Settings) *Reader {
	return &Reader{term: term, settings: settings, background: make(chan struct{}, maxBackgroundReads), streaming: make(chan struct{}, maxStreamReads)}
}

// Message reads one message. It leaves the body of a large one in the journal, and returns it.
func (r *Reader) Message(m *message.Message, ref *fsm.Ref, parts []fsm.Blob, from *Source) (large *memory.Body, err error) {
	var payload []byte
	if len(parts) > 0 {
		payload, large, err = r.Open(ref.Blob, parts)
	} else {
		payload, err = r.blob(ref.Blob)
	}
	if err != nil {
		return nil, err
	}
	return large, r.Present(m, payload, ref, from)
}

// Present is the function of that name, and also reads the reason of a dead letter, if that is kept in the journal.
func (r *Reader) Present(m *message.Message, payload []byte, ref *fsm.Ref, from *Source) error {
	if err := Present(m, payload, ref, from); err != nil {
		return err
	}
	blob, apart := ref.Reason()
	if !apart {
		return nil
	}
	reason, err := r.blob(blob)
	if errors.Is(err, ErrGone) { // and so is the message, by now
		return nil
	}
	m.Properties.Set(message.FailureCause, message.String(string(reason)))
	return err
}

// Parts completes the body of a large message.
func (r *Reader) Parts(m *message.Message, parts []fsm.Blob) error {
	if len(parts) == 0 {
		return nil
	}
	size := len(m.Body)
	for _, part := range parts {
		size += int(part.Size)
	}
	body := append(make([]byte, 0, size), m.Body...)
	for _, part := range parts {
		payload, err := r.blob(part)
		if err != nil {
			return err
		}
		body = append(body, payload...)
	}
	m.Body = body
	return nil
}

func (r *Reader) blob(blob fsm.Blob) ([]byte, error) {
	var payload [1][]byte
	if err := r.term.ReadPage([]fsm.Blob{blob}, payload[:]); err != nil {
		return nil, err
	}
	if payload[0] == nil {
		return nil, ErrGone
	}
	return payload[0], nil
}

// Each presents the header of each of a queue's messages to visit, a page at a time.
// The body of a large message is incomplete, and a message that has been collected is left out.
func (r *Reader) Each(from *Source, refs []fsm.Ref, visit func(*fsm.Ref, *message.Message)) error {
	var (
		m     message.Message
		blobs []fsm.Blob
	)
	for len(refs) > 0 {
		blobs = blobs[:0]
		for size := 0; len(blobs) < min(len(refs), r.settings.Limits().PageSize) && size < PageBytes; {
			blobs = append(blobs, refs[len(blobs)].Blob)
			size += int(blobs[len(blobs)-1].Size)
		}
		payloads, err := r.InBackground(blobs)
		if err != nil {
			return r.Unreadable(err)
		}
		for i, payload := range payloads {
			if payload == nil {
				continue
			}
			if err := r.Present(&m, payload, &refs[i], from); err != nil {
				return r.Unreadable(err)
			}
			visit(&refs[i], &m)
		}
		refs = refs[len(blobs):]
	}
	return nil
}

// InBackground reads blobs, taking turns with other such reads so that deliveries keep the disk.
func (r *Reader) InBackground(blobs []fsm.Blob) ([][]byte, error) {
	r.background <- struct{}{}
	defer func() { <-r.background }()
	payloads := make([][]byte, len(blobs))
	return payloads, r.term.ReadPage(blobs, payloads)
}

// Unreadable reports a failed read. The cluster heals the damage or ends the term, so clients just try again.
func (r *Reader) Unreadable(err error) error {
	select {
	case <-r.term.Done():
		return refusal.ErrNotLeader
	default:
		r.term.Logger.Error("cannot read a stored message", "error", err)
		return refusal.Unavailable.Errorf("a stored message cannot be read: %v", err)
	}
}

// Routing returns the routing in force, for a Source.
func (r *Reader) Routing() *routing.Table { return r.settings.Routing() }
