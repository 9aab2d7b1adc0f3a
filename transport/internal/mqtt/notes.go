package mqtt

import (
	"fmt"
	"strconv"
	"strings"
)

// A stored session's packet ids are notes. Each key is one of these and a packet id.
const (
	receivedKey = "in:"
	sentKey     = "out:"
)

// In format 1 a note is its fields alone. From format 2 on it starts with v, its format and a space.
const (
	newestFormat   = 2
	receivedFields = "1"
	sentFields     = "%d %d %d %d %d %d"
)

func noteKey(prefix string, id uint16) string { return prefix + strconv.Itoa(int(id)) }

func withFormat(format int, fields string) string {
	if format < 2 {
		return fields
	}
	return "v2 " + fields
}

func receivedNote(format int) string { return withFormat(format, receivedFields) }

func (f *inflight) note(format int) string {
	return withFormat(format, fmt.Sprintf(sentFields, f.phase, f.qos, f.key.stored, f.key.source, f.expiration, f.order))
}

// storedIDs is what a session's notes say.
type storedIDs struct {
	received map[uint16]bool
	sent     map[uint16]inflight
}

// readNotes returns what it could read, and an error if that is not everything.
func readNotes(notes map[string]string) (stored storedIDs, err error) {
	if len(notes) > 0 {
		stored = storedIDs{map[uint16]bool{}, map[uint16]inflight{}}
	}
	for key, note := range notes {
		if failure := stored.add(key, note); failure != nil {
			err = fmt.Errorf("the note %.40q: %w", key, failure)
		}
	}
	return stored, err
}

func (s *storedIDs) add(key, note string) error {
	if rest, versioned := strings.CutPrefix(note, "v"); versioned {
		var format string
		if format, note, _ = strings.Cut(rest, " "); format != strconv.Itoa(newestFormat) {
			return fmt.Errorf("it has format %.10s, and this ferry reads up to %d", format, newestFormat)
		}
	}
	kind, digits, _ := strings.Cut(key, ":")
	id, err := strconv.ParseUint(digits, 10, 16)
	if err == nil && kind+":" == receivedKey && note == receivedFields {
		s.received[uint16(id)] = true
		return nil
	}
	f := inflight{noted: true}
	if err == nil && kind+":" == sentKey {
		_, err = fmt.Sscanf(note, sentFields, &f.phase, &f.qos, &f.key.stored, &f.key.source, &f.expiration, &f.order)
		if err == nil && f.phase <= absent && f.note(1) == note {
			s.sent[uint16(id)] = f
			return nil
		}
	}
	return fmt.Errorf("%.100q is not a packet id's state", note)
}

// reservedIn returns the QoS 2 messages of a shared subscription that a session has been sent and has not answered.
func reservedIn(notes map[string]string, share string) (ids []uint64) {
	stored, _ := readNotes(notes) // A note that cannot be read is reported when its client connects.
	for _, f := range stored.sent {
		if f.phase != released && f.qos == 2 && f.key.source == sourceOf(share) && (f.expiration == 0 || f.expiration >= nowMillis()) {
			ids = append(ids, f.key.stored)
		}
	}
	return ids
}
