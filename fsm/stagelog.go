package fsm

import (
	"encoding/binary"
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// stagePageSize is the size at which a page of a stagedRecords is closed.
const stagePageSize = 16 << 10

// stagedRecords holds the records of a stage in order. Each is kept as its difference from the one before in its page,
// which makes a typical send about ten bytes. Pages are only appended to, so a View can share them.
type stagedRecords struct {
	closed [][]byte
	open   []byte
	done   int // of the first page's records, those that have been performed
	size   int // of all pages

	lastFields []byte
	lastAt     Address
}

func (l *stagedRecords) add(rec *record) {
	limit := min(len(rec.fields), len(l.lastFields))
	prefix, suffix := 0, 0
	for prefix < limit && rec.fields[prefix] == l.lastFields[prefix] {
		prefix++
	}
	for suffix < limit-prefix && rec.fields[len(rec.fields)-1-suffix] == l.lastFields[len(l.lastFields)-1-suffix] {
		suffix++
	}
	page := appendNumbers(append(l.open, byte(rec.kind)), uint64(prefix), uint64(suffix))
	page = appendNumbers(wire.AppendString(page, rec.fields[prefix:len(rec.fields)-suffix]), uint64(rec.blob.Size))
	if rec.blob.Size > 0 {
		page, l.lastAt = binary.AppendVarint(page, int64(rec.blob.At-l.lastAt)), rec.blob.At
	}
	page = appendBlobs(appendNumbers(page, uint64(len(rec.parts))), rec.parts...)
	l.size += len(page) - len(l.open)
	if l.open, l.lastFields = page, append(l.lastFields[:0], rec.fields...); len(page) >= stagePageSize {
		l.closed, l.open, l.lastFields, l.lastAt = append(l.closed, slices.Clone(page)), nil, l.lastFields[:0], 0
	}
}

// all yields the records that are left. Each is good only during the call, but its fields never change.
func (l *stagedRecords) all(yield func(*record) bool) {
	skip := l.done
	for _, page := range l.closed {
		if !readStagePage(page, skip, yield) {
			return
		}
		skip = 0
	}
	readStagePage(l.open, skip, yield)
}

// take is all, and removes the records for which yield returns true. It reports whether any is left.
func (l *stagedRecords) take(yield func(*record) bool) (more bool) {
	count := func(rec *record) bool {
		taken := yield(rec)
		if taken {
			l.done++
		}
		return taken
	}
	for ; len(l.closed) > 0; l.closed, l.done = l.closed[1:], 0 {
		if !readStagePage(l.closed[0], l.done, count) {
			return true
		}
		l.size -= len(l.closed[0])
	}
	return !readStagePage(l.open, l.done, count)
}

func readStagePage(page []byte, skip int, yield func(*record) bool) bool {
	var (
		rec   record
		arena []byte
		at    Address
	)
	for r := wire.NewReader(page); r.Len() > 0; skip-- {
		last := rec.fields
		rec = record{kind: kind(r.Byte())}
		prefix, suffix, middle := last[:r.Uvarint()], last[len(last)-int(r.Uvarint()):], r.Bytes()
		if size := len(prefix) + len(middle) + len(suffix); size > cap(arena)-len(arena) {
			arena = make([]byte, 0, max(size, min(4*len(page), stagePageSize)))
		}
		rec.fields = append(append(append(arena[len(arena):], prefix...), middle...), suffix...)
		arena = arena[:len(arena)+len(rec.fields)]
		if rec.blob.Size = uint32(r.Uvarint()); rec.blob.Size > 0 {
			at += Address(r.Varint())
			rec.blob.At = at
		}
		for range r.Count() {
			rec.parts = append(rec.parts, readBlob(&r))
		}
		if skip <= 0 && !yield(&rec) {
			return false
		}
	}
	return true
}
