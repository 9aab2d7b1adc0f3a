// Package history keeps what happened to messages in files of the node's own, finds it again, and copies it between nodes.
//
// Every node makes the same events as it applies the log, so a file is known by the stretch of the log that it covers.
package history

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unsafe"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

var errDamaged = errors.New("it is damaged")

// Event is an fsm.Event as it is kept. One that a search shows points into the search's buffer.
type Event struct {
	Kind       fsm.EventKind
	Scheduled  bool
	Flags      fsm.Flags
	Deliveries int
	Index      uint64
	Time, Keep int64
	ID         fsm.MessageID
	Place      string
	fsm.Cause
	To, Origin message.Destination
	// Message is empty for an event that concerns none. Unless HasBody is set it has no body, and unless
	// it was fetched it may have only the start of that. BodySize is the size of all of it.
	Message  message.Message
	HasBody  bool
	BodySize int64
	At       Position

	payload []byte // Message in its encoding
}

// Position is where an event is kept on this node, for as long as its file is not rewritten.
type Position struct {
	file   uint64
	offset int64
}

// Expired reports whether the event's time in the history has run out.
func (e *Event) Expired(now int64) bool { return e.Time+e.Keep <= now }

// keepsBody reports whether an event is the last that can tell what a message held.
func keepsBody(kind fsm.EventKind, why fsm.Why) bool {
	return kind == fsm.Left && why != fsm.Moved && why != fsm.DeadLettered && why != fsm.FellDue
}

// from fills e with what apply saw, and with the payload of the message's first blob.
func (e *Event) from(seen *fsm.Event, payload []byte) error {
	e.Kind, e.Scheduled, e.Flags, e.Deliveries, e.Index = seen.Kind, seen.Scheduled, seen.Flags, int(seen.Deliveries), seen.Index
	e.Time, e.Keep, e.ID, e.Place, e.payload = seen.Time, seen.Place.Keep, seen.ID, seen.Place.Name, payload
	e.Cause, e.To, e.Origin = fsm.Cause{}, message.Destination{}, message.Destination{}
	if seen.Cause != nil {
		e.Cause = *seen.Cause
	}
	if seen.To != nil {
		e.To = *seen.To
	}
	if seen.Origin != nil {
		e.Origin = *seen.Origin
	}
	if err := e.decodeMessage(); err != nil {
		return err
	}
	e.HasBody, e.BodySize = keepsBody(e.Kind, e.Why), int64(len(e.Message.Body))
	for _, part := range seen.Parts {
		e.BodySize += int64(part.PayloadSize())
	}
	if !e.HasBody {
		e.payload, e.Message.Body = payload[:len(payload)-len(e.Message.Body)], nil
	}
	return nil
}

func (e *Event) decodeMessage() error {
	if len(e.payload) == 0 {
		e.Message.Reset()
		return nil
	}
	return e.Message.Decode(e.payload)
}

// eachID visits the ids by which the event's message is known. Each firing of a schedule has one of its own.
func (e *Event) eachID(scratch *[]byte, visit func(id []byte)) {
	if len(e.payload) == 0 {
		return
	}
	*scratch = e.Message.AppendMessageID((*scratch)[:0])
	visit(*scratch)
	if e.Flags&fsm.Fired != 0 {
		*scratch = strconv.AppendUint(append((*scratch)[:0], message.BrokerProducer+":"...), uint64(e.ID), 10)
		visit(*scratch)
	}
}

const (
	isScheduled = 1 << iota
	hasBody
)

// append encodes the event: five bytes, its numbers, its texts behind their lengths, and then the message.
func (e *Event) append(dst []byte) []byte {
	var bits byte
	if e.Scheduled {
		bits |= isScheduled
	}
	if e.HasBody {
		bits |= hasBody
	}
	dst = append(dst, byte(e.Kind), byte(e.Why), bits, byte(e.To.Kind), byte(e.Origin.Kind))
	for _, n := range [...]uint64{e.Index, uint64(e.Time), uint64(e.Keep), uint64(e.ID), uint64(e.Flags), uint64(e.Deliveries), uint64(e.BodySize)} {
		dst = binary.AppendUvarint(dst, n)
	}
	for _, text := range [...]string{e.Place, e.By, e.Detail, e.To.Name, e.Origin.Name} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	return append(dst, e.payload...)
}

// decode copies nothing.
func (e *Event) decode(data []byte) error {
	const fixed = 5
	if len(data) < fixed {
		return errDamaged
	}
	e.Kind, e.Why = fsm.EventKind(data[0]), fsm.Why(data[1])
	e.To.Kind, e.Origin.Kind = message.DestinationKind(data[3]), message.DestinationKind(data[4])
	e.Scheduled, e.HasBody = data[2]&isScheduled != 0, data[2]&hasBody != 0
	r := fields{data: data[fixed:]}
	e.Index, e.Time, e.Keep, e.ID = r.number(), int64(r.number()), int64(r.number()), fsm.MessageID(r.number())
	e.Flags, e.Deliveries, e.BodySize = fsm.Flags(r.number()), int(uint16(r.number())), int64(r.number())
	e.Place, e.By, e.Detail, e.To.Name, e.Origin.Name = r.text(), r.text(), r.text(), r.text(), r.text()
	if e.payload = r.data; r.failed || e.decodeMessage() != nil {
		return errDamaged
	}
	return nil
}

// fields reads numbers and texts, and remembers whether the data ended early.
type fields struct {
	data   []byte
	failed bool
}

func (r *fields) number() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.data, r.failed = nil, true
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *fields) text() string {
	size := r.number()
	if size > uint64(len(r.data)) {
		r.data, r.failed = nil, true
		return ""
	}
	text := unsafe.String(unsafe.SliceData(r.data), size)
	r.data = r.data[size:]
	return text
}
