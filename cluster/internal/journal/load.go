package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hashicorp/raft"
)

// loader fills a new Journal from its directory, without writing. It leaves out what is damaged.
type loader struct {
	Recovery
	j       *Journal
	present map[string]*file // segments and packs in the directory, by name
	scanned []*file          // segments that were not sealed and hold entries
}

func (l *loader) load() error {
	j := l.j
	if err := l.list(); err != nil {
		return err
	}
	m, bad, err := j.manifests.read(j.fs, j.dir)
	switch {
	case err != nil:
		return err
	case m != nil:
		l.Repaired = bad
	case len(l.present) == 0:
		l.Fresh, m = true, &manifest{}
	default:
		l.Damage, m = bad, &manifest{}
	}
	j.first = m.first
	if err := l.addFiles(m.files); err != nil {
		return err
	}
	if err := l.checkLog(); err != nil {
		return err
	}
	l.MayLack = m.mayLack || l.Dropped != nil || len(l.Damage) > 0
	j.mayLack, j.dropped = l.MayLack, nil
	j.synced = max(j.last, j.options.SnapshotIndex)
	return nil
}

func (l *loader) list() error {
	infos, err := l.j.fs.List(l.j.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.present = map[string]*file{}
	for _, info := range infos {
		if f, ok := parseName(info.Name); ok {
			f.size = info.Size
			l.present[info.Name] = &f
			l.j.lastID = max(l.j.lastID, f.id)
		}
	}
	return nil
}

// unlisted returns the files in the directory that the journal does not use, the largest last.
func (l *loader) unlisted() (files []*file) {
	for _, f := range l.j.files() {
		delete(l.present, f.name())
	}
	for _, f := range l.present {
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b *file) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.id, b.id)) })
	return files
}

func (l *loader) addFiles(files []*file) error {
	var packs, unsealed []*file
	for _, f := range files {
		l.j.lastID = max(l.j.lastID, f.id)
		if found := l.present[f.name()]; found != nil {
			f.size = found.size
		}
		switch {
		case !f.is(isSealed):
			unsealed = append(unsealed, f)
		case !f.is(isPack):
			if err := l.addSealed(f); err != nil {
				return err
			}
		case l.isWhole(f):
			packs = append(packs, f)
		}
	}
	l.j.packs = newPackSet(packs)
	return l.addUnsealed(unsealed)
}

func (l *loader) isWhole(f *file) bool {
	switch {
	case l.present[f.name()] == nil:
		l.Damage = append(l.Damage, l.j.damage(f, 0, "the file is missing"))
	case f.size < f.leastSize():
		l.Damage = append(l.Damage, l.j.damage(f, f.size, "the file was cut short"))
	default:
		return true
	}
	return false
}

func (l *loader) addSealed(segment *file) error {
	if !l.isWhole(segment) {
		found, err := l.scan(segment)
		if err != nil || len(found.offsets) == 0 || found.first != segment.first {
			return err
		}
		last := segment.last
		segment.adopt(found)
		segment.last = min(segment.last, last)
	}
	l.j.segments = append(l.j.segments, segment)
	return nil
}

// scan takes a file that cannot be read for one that is damaged from its first byte.
func (l *loader) scan(segment *file) (scan, error) {
	r := l.j.newReader()
	defer r.close()
	found, err := r.scan(segment)
	if damage, ok := errors.AsType[*Damage](err); ok {
		return scan{ending: damagedEnd, at: damage.Offset, reason: damage.Reason}, nil
	}
	return found, err
}

// adopt seals a segment in memory with the entries that a scan found, of which there are some.
func (f *file) adopt(found scan) {
	f.flags, f.offsets, f.end = isSealed, found.offsets, found.end
	f.first, f.count = found.first, uint32(len(found.offsets))
	f.last = f.first + uint64(f.count) - 1
}

// addUnsealed scans the segments that were being written, up to the first damage.
func (l *loader) addUnsealed(segments []*file) error {
	j, synced := l.j, l.j.readWatermark()
	for _, segment := range segments {
		found, err := l.scan(segment)
		if err != nil {
			return err
		}
		if found.ending != damagedEnd && synced.covers(segment, found.at) {
			found.ending, found.reason = tornEnd, found.reason+", though it had been synced"
			if j.options.Alone {
				found.ending = damagedEnd
			}
		}
		if len(found.offsets) > 0 {
			if l.Dropped != nil && !l.continues(found.first) {
				l.Dropped.Reason += ", and valid data follows"
				l.Damage, l.Dropped = append(l.Damage, l.Dropped), nil
				return nil
			}
			l.Dropped = nil // Only an end mark was bad.
			segment.adopt(found)
			j.cutSegments(segment.first - 1)
			j.segments, l.scanned = append(j.segments, segment), append(l.scanned, segment)
			j.first = cmp.Or(j.first, segment.first)
		}
		switch damage := j.damage(segment, found.at, found.reason); found.ending {
		case damagedEnd:
			l.Damage = append(l.Damage, damage)
			return nil
		case tornEnd:
			l.Dropped = cmp.Or(l.Dropped, damage)
		case cleanEnd:
		}
	}
	return nil
}

func (l *loader) continues(index uint64) bool {
	n := len(l.j.segments)
	return n > 0 && l.j.segments[n-1].last+1 == index
}

// checkLog reads the entries that Raft will replay, and makes the log what can be read without a gap.
func (l *loader) checkLog() error {
	j, snapshot := l.j, l.j.options.SnapshotIndex
	if n := len(j.segments); n > 0 && j.first != 0 {
		j.last = j.segments[n-1].last
	}
	sound, err := l.readLog(max(j.first, snapshot+1))
	if err != nil {
		return err
	}
	if sound < j.last {
		j.last = sound
		j.cutSegments(sound)
	}
	// What comes before the snapshot is only a convenience, so a gap there just moves the start.
	start := j.last + 1
	for segment := findSegment(j.segments, start-1); segment != nil; segment = findSegment(j.segments, start-1) {
		start = segment.first
	}
	if j.first = max(j.first, start); j.first > j.last || j.last < snapshot {
		j.first, j.last = 0, 0
	}
	return nil
}

// readLog returns the index before the first entry that cannot be read, from index on.
func (l *loader) readLog(index uint64) (sound uint64, err error) {
	r := l.j.newReader()
	defer r.close()
	var buffer []byte
	var log raft.Log
	for ; index <= l.j.last; index++ {
		if buffer, err = r.entry(index, &log, buffer); err == nil {
			continue
		}
		damage, ok := errors.AsType[*Damage](err)
		if errors.Is(err, raft.ErrLogNotFound) {
			damage = &Damage{Path: l.j.dir, Reason: fmt.Sprintf("no file holds entry %d", index), Index: index}
		} else if !ok {
			return 0, err
		}
		l.Damage = append(l.Damage, damage)
		return index - 1, nil
	}
	return l.j.last, nil
}
