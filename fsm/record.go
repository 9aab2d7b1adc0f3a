package fsm

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/fsm/internal/wire"
	"github.com/ferrymq/ferry/fsm/message"
)

// An entry is a header and then records:
//
//	entry:  format byte, term, number, time (eight bytes each)
//	record: kind byte, [extended kind byte], [stage], [upload], fields behind their length, [blob behind its length]
//
// The high bits of the kind announce the optional parts. If its low bits are zero, an extended kind follows (extension.go).
// Version 1 of the rules ignores what follows the fields that it knows. From version 2 on, that is an error.
const (
	entryFormat     = 1
	entryHeaderSize = 1 + 3*8

	inStage    = 0x80
	withUpload = 0x40
	withBlob   = 0x20
	kindMask   = 0x1f
)

// kind is the type of a record. The values are stored.
type kind uint8

const (
	declareRecord kind = iota + 1
	dropRecord
	sendRecord
	partRecord
	removeRecord
	markRecord
	failRecord
	moveRecord
	prepareRecord
	commitRecord
	abortRecord
	noteRecord
	dropNotesRecord
	copyRetainedRecord
	clearRetainedRecord
	closeProducerRecord
	tickRecord
	upgradeRecord
)

// Target is a queue that gets a message.
type Target struct {
	Queue QueueID
	// Marked lets the leader deliver it at once.
	Marked bool
}

// Route is where one destination's copy of a message goes.
type Route struct {
	// Destination scopes resend detection and names the topic to retain on. Without either it may be zero.
	Destination message.Destination
	Targets     []Target
	Retain      bool
}

// Send stores a message.
type Send struct {
	Priority  uint8
	Group     uint32
	EndsGroup bool
	// NonPersistent needs rules 2.
	NonPersistent bool
	Deadline      int64
	Routes        []Route
	Identity      Identity
	// KeepDuplicateIDs is how many ids each destination is to remember.
	KeepDuplicateIDs int
	// Upload is the stage whose parts continue the body, or zero.
	Upload StageID
}

// Move takes a message from its queue and puts it at the end of others, without touching its content.
// It stays where it is if there are targets and none of them exists.
type Move struct {
	Queue    QueueID
	ID       MessageID
	Targets  []Target
	Deadline int64
	// Death makes it a dead letter. The zero Death makes it an ordinary message again.
	Death Death
	// Again leaves a scheduled message in its schedule too, due at that time.
	Again int64
}

const (
	sendHasGroup = 1 << iota
	sendEndsGroup
	sendHasDeadline
	sendHasProducer
	sendHasDuplicateID
	sendIsNonPersistent
)

func bitIf[T ~uint8 | ~uint64](set bool, bit T) T {
	if set {
		return bit
	}
	return 0
}

func (s *Send) append(dst []byte) []byte {
	present := bitIf[byte](s.Group != 0, sendHasGroup) | bitIf[byte](s.EndsGroup, sendEndsGroup) |
		bitIf[byte](s.Deadline != 0, sendHasDeadline) | bitIf[byte](s.Identity.Producer != "", sendHasProducer) |
		bitIf[byte](s.Identity.Duplicate != DuplicateID{}, sendHasDuplicateID) | bitIf[byte](s.NonPersistent, sendIsNonPersistent)
	dst = append(dst, s.Priority, present)
	if present&sendHasGroup != 0 {
		dst = appendNumbers(dst, uint64(s.Group))
	}
	if present&sendHasDeadline != 0 {
		dst = binary.AppendVarint(dst, s.Deadline)
	}
	if present&sendHasProducer != 0 {
		dst = appendNumbers(wire.AppendString(dst, s.Identity.Producer), s.Identity.Sequence)
	}
	if present&sendHasDuplicateID != 0 {
		dst = appendNumbers(append(dst, s.Identity.Duplicate[:]...), uint64(s.KeepDuplicateIDs))
	}
	dst = appendNumbers(dst, uint64(len(s.Routes)))
	for i := range s.Routes {
		route := &s.Routes[i]
		dst = appendTargets(wire.AppendBool(appendDestination(dst, route.Destination), route.Retain), route.Targets)
	}
	return dst
}

// read reuses the room in s.Routes.
func (s *Send) read(r *wire.Reader) {
	routes := s.Routes
	*s = Send{Priority: r.Byte()}
	if s.Priority > message.MaxPriority {
		r.Fail()
	}
	present := r.Byte()
	s.EndsGroup, s.NonPersistent = present&sendEndsGroup != 0, present&sendIsNonPersistent != 0
	if present&sendHasGroup != 0 {
		s.Group = uint32(r.Uvarint())
	}
	if present&sendHasDeadline != 0 {
		s.Deadline = r.Varint()
	}
	if present&sendHasProducer != 0 {
		s.Identity.Producer, s.Identity.Sequence = r.String(), r.Uvarint()
	}
	if present&sendHasDuplicateID != 0 {
		copy(s.Identity.Duplicate[:], r.Take(uint64(len(DuplicateID{}))))
		s.KeepDuplicateIDs = int(uint32(r.Uvarint()))
	}
	n := r.Count()
	if n > cap(routes) {
		routes = make([]Route, n)
	}
	s.Routes = routes[:n]
	for i := range s.Routes {
		route := &s.Routes[i]
		route.Destination, route.Retain, route.Targets = readDestination(r), r.Bool(), readTargets(r, route.Targets[:0])
	}
}

func (m *Move) append(dst []byte) []byte {
	dst = appendTargets(appendMessage(dst, m.Queue, m.ID), m.Targets)
	return appendDeath(binary.AppendVarint(binary.AppendVarint(dst, m.Deadline), m.Again), m.Death)
}

func (m *Move) read(r *wire.Reader) {
	m.Queue, m.ID = readMessage(r)
	m.Targets, m.Deadline, m.Again, m.Death = readTargets(r, m.Targets[:0]), r.Varint(), r.Varint(), readDeath(r)
}

func (d *Declaration) append(dst []byte) []byte {
	dst = appendDestination(append(appendNumbers(dst, uint64(d.ID)), byte(d.Role)), d.Destination)
	dst = wire.AppendBool(wire.AppendBool(wire.AppendBool(dst, d.Paused), d.Shared), d.Transient)
	return appendFilters(appendStrings(dst, d.Owner, d.User, d.Name, d.Selector), d.Filters)
}

func readDeclaration(r *wire.Reader) Declaration {
	return Declaration{
		ID: QueueID(r.Uvarint()), Role: Role(r.Byte()), Destination: readDestination(r).Clone(),
		Paused: r.Bool(), Shared: r.Bool(), Transient: r.Bool(),
		Owner: r.OwnString(), User: r.OwnString(), Name: r.OwnString(), Selector: r.OwnString(), Filters: readFilters(r),
	}
}

func appendFilters(dst []byte, filters []Filter) []byte {
	dst = appendNumbers(dst, uint64(len(filters)))
	for _, f := range filters {
		dst = wire.AppendBool(appendStrings(dst, f.Pattern, f.Extra), f.NoLocal)
	}
	return dst
}

func readFilters(r *wire.Reader) (filters []Filter) {
	for range r.Count() {
		filters = append(filters, Filter{Pattern: r.OwnString(), Extra: r.OwnString(), NoLocal: r.Bool()})
	}
	return filters
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendStrings(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = wire.AppendString(dst, text)
	}
	return dst
}

func appendMessage(dst []byte, queue QueueID, id MessageID) []byte {
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, uint64(queue)), uint64(id))
}

func readMessage(r *wire.Reader) (QueueID, MessageID) {
	return QueueID(r.Uvarint()), MessageID(r.Uint64())
}

func appendDestination(dst []byte, d message.Destination) []byte {
	return wire.AppendString(append(dst, byte(d.Kind)), d.Name)
}

func readDestination(r *wire.Reader) message.Destination {
	return message.Destination{Kind: message.DestinationKind(r.Byte()), Name: r.String()}
}

func appendTargets(dst []byte, targets []Target) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(targets)))
	for _, t := range targets {
		dst = binary.AppendUvarint(dst, uint64(t.Queue)<<1|bitIf[uint64](t.Marked, 1))
	}
	return dst
}

func readTargets(r *wire.Reader, targets []Target) []Target {
	for range r.Count() {
		n := r.Uvarint()
		targets = append(targets, Target{QueueID(n >> 1), n&1 != 0})
	}
	return targets
}

func appendDeath(dst []byte, d Death) []byte {
	return wire.AppendString(appendNumbers(appendDestination(dst, d.Origin), uint64(d.Queue)), d.Reason)
}

func readDeath(r *wire.Reader) Death {
	return Death{Origin: readDestination(r), Queue: QueueID(r.Uvarint()), Reason: r.String()}
}
