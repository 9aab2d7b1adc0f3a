package history

import (
	"io"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrymq/ferry/fsm"
)

// A file's events are divided into zones, each with its span of time and a Bloom filter over its keys. A key sets bits
// in one word of a filter, and a sealed file stores that word of all its zones side by side, as a row. So one small read
// says which zones are worth a look, and only the file that is being written has its index in memory.
const (
	zoneSize    = 256 << 10
	filterWords = 1024
	zoneFields  = 3
)

// key is a hash of something that events are found by. It is stored.
type key uint64

func idKey(id []byte) key          { return key(xxhash.Sum64(id)) }
func correlationKey(id string) key { return key(xxhash.Sum64String(id) * 0x9e3779b97f4a7c15) }
func placeKey(name string) key     { return key(xxhash.Sum64String(name) * 0xc2b2ae3d27d4eb4f) }
func kindKey(k fsm.EventKind) key  { return placeKey(string(rune(k))) }
func (k key) word() int            { return int(k>>54) % filterWords }
func (k key) in(word uint64) bool  { return word&k.bits() == k.bits() }

func (k key) bits() (bits uint64) {
	for shift := 24; shift < 54; shift += 6 {
		bits |= 1 << (k >> shift % 64)
	}
	return bits
}

type zone struct {
	offset           int64
	earliest, latest int64
}

// index is that of the file being written.
type index struct {
	zones   []zone
	filters []*[filterWords]uint64

	// These spare the hashing of what the event before had too.
	place   string
	kinds   uint32
	scratch []byte
}

func (x *index) add(e *Event, offset int64) {
	if n := len(x.zones); n == 0 || offset-x.zones[n-1].offset >= zoneSize {
		x.zones, x.filters = append(x.zones, zone{offset, math.MaxInt64, math.MinInt64}), append(x.filters, new([filterWords]uint64))
		x.place, x.kinds = "", 0
	}
	z, filter := &x.zones[len(x.zones)-1], x.filters[len(x.filters)-1]
	z.earliest, z.latest = min(z.earliest, e.Time), max(z.latest, e.Time)
	set := func(k key) { filter[k.word()] |= k.bits() }
	e.eachID(&x.scratch, func(id []byte) { set(idKey(id)) })
	if e.Message.CorrelationID != "" {
		set(correlationKey(e.Message.CorrelationID))
	}
	if e.Place != x.place {
		x.place = string([]byte(e.Place))
		set(placeKey(e.Place))
	}
	if bit := uint32(1) << (e.Kind % 32); x.kinds&bit == 0 {
		x.kinds |= bit
		set(kindKey(e.Kind))
	}
}

// append encodes the index for the end of its file.
func (x *index) append(dst []byte) []byte {
	if len(x.zones) == 0 {
		return dst
	}
	start := len(dst)
	dst = beginFrame(dst, zonesFrame)
	for _, z := range x.zones {
		dst = appendNumbers(dst, uint64(z.offset), uint64(z.earliest), uint64(z.latest))
	}
	dst = endFrame(dst, start)
	for word := range filterWords {
		start, dst = len(dst), beginFrame(dst, rowFrame)
		for _, filter := range x.filters {
			dst = appendNumbers(dst, filter[word])
		}
		dst = endFrame(dst, start)
	}
	return dst
}

// lookup is an index, in memory or on disk.
type lookup interface {
	allZones() ([]zone, error)
	// row returns one word of each zone's filter.
	row(word int) ([]uint64, error)
}

func (x *index) allZones() ([]zone, error) { return x.zones, nil }

func (x *index) row(word int) ([]uint64, error) {
	row := make([]uint64, len(x.filters))
	for i, filter := range x.filters {
		row[i] = filter[word]
	}
	return row, nil
}

// storedIndex is that of a sealed file.
type storedIndex struct {
	file   io.ReaderAt
	offset int64
	zones  int
}

func (x storedIndex) allZones() ([]zone, error) {
	data, err := readFrame(x.file, x.offset, zonesFrame, x.zones*zoneFields*8)
	if err != nil {
		return nil, err
	}
	zones := make([]zone, x.zones)
	for i := range zones {
		at := i * zoneFields
		zones[i] = zone{int64(numberAt(data, at)), int64(numberAt(data, at+1)), int64(numberAt(data, at+2))}
	}
	return zones, nil
}

func (x storedIndex) row(word int) ([]uint64, error) {
	first := x.offset + int64(frameOverhead+x.zones*zoneFields*8)
	data, err := readFrame(x.file, first+int64(word*(frameOverhead+x.zones*8)), rowFrame, x.zones*8)
	if err != nil {
		return nil, err
	}
	row := make([]uint64, x.zones)
	for i := range row {
		row[i] = numberAt(data, i)
	}
	return row, nil
}

// stretch is a part of a file.
type stretch struct{ start, end int64 }

// candidates returns the zones that may hold what a query asks for, of a file with so many whose events stop at end.
func candidates(x lookup, count int, end int64, q *Query) ([]stretch, error) {
	excluded, left := make([]bool, count), count
	for _, anyOf := range q.keys() {
		has := make([]bool, count)
		for _, k := range anyOf {
			row, err := x.row(k.word())
			if err != nil {
				return nil, err
			}
			for i, word := range row {
				has[i] = has[i] || k.in(word)
			}
		}
		for i := range excluded {
			if !has[i] && !excluded[i] {
				excluded[i], left = true, left-1
			}
		}
		if left == 0 {
			return nil, nil
		}
	}
	zones, err := x.allZones()
	var found []stretch
	for i, z := range zones {
		if excluded[i] || !q.overlaps(z.earliest, z.latest) {
			continue
		}
		s := stretch{z.offset, end}
		if i+1 < len(zones) {
			s.end = zones[i+1].offset
		}
		if s.start < 0 || s.start > s.end {
			return nil, errDamaged
		}
		found = append(found, s)
	}
	return found, err
}
