package history

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

const (
	maxFileSize = 64 << 20
	// History goes a file at a time, so each holds only a share of the size limit, and of the time that its events are kept.
	fileShare = 8
)

// sealIfDue starts a new file when the open one is large or old enough.
func (s *Store) sealIfDue(limit, now int64) error {
	w := s.open
	if w == nil || w.isEmpty() {
		return nil
	}
	// The events have the leader's times. Against this node's clock, each might look old enough for a file of its own.
	w.begun = min(cmp.Or(w.begun, now), now)
	if age := max(now-w.begun, w.Latest-w.Earliest); w.Size < min(maxFileSize, limit/fileShare) && age < (w.Until-w.Latest)/fileShare {
		return nil
	}
	return s.seal()
}

// trim drops what has expired, and then the oldest files until no more than limit bytes are left.
// A store that is not in use goes with its last event. Any other keeps one file, to know since when it has recorded.
func (s *Store) trim(limit, now int64, inUse bool) error {
	if s.Size() > limit || !inUse && !slices.ContainsFunc(s.files(), func(file summary) bool { return file.Until > now }) {
		if err := s.seal(); err != nil {
			return err
		}
	}
	files, size, oldest := s.files(), s.Size(), true
	for i, file := range files {
		expired := file.Until <= now
		switch {
		case s.open != nil && file.From == s.open.From:
		case oldest && (size > limit || expired && (i+1 < len(files) || !inUse)):
			s.drop(file)
			size -= file.Size
			continue
		case expired && !file.isEmpty():
			// Its place stays taken, or that would pass for a gap.
			if err := s.rewrite(file, nil); err != nil {
				return err
			}
		}
		oldest = false
	}
	return nil
}

// dropUntimely removes the files that were emptied by a clock that was ahead, and reports whether there were any.
func (s *Store) dropUntimely(now int64) (dropped bool) {
	for _, file := range s.files() {
		if file.wasEmptied() && file.Until > now {
			s.drop(file)
			dropped = true
		}
	}
	return dropped
}

// dropDamaged removes the files in which searches have found damage, and reports whether there were any.
func (s *Store) dropDamaged() bool {
	s.mu.Lock()
	damaged := s.damaged
	s.damaged = nil
	s.mu.Unlock()
	for _, from := range damaged {
		if s.open != nil && s.open.From == from {
			s.skipTo(s.open.Through)
		} else {
			s.logger.Warn("a file of the history is damaged, and is dropped", "file", s.path(&summary{From: from}))
			s.drop(summary{From: from})
		}
	}
	return len(damaged) > 0
}

// rewrite replaces a sealed file by one with the events that stay. With no function none does.
func (s *Store) rewrite(file summary, stays func(*Event) bool) error {
	draft, err := s.draft(file, func(w *writer) error {
		if stays == nil {
			w.Until = file.Until
			return nil
		}
		return s.copyEvents(file, stays, w.add, w.addPart)
	})
	if err != nil {
		return err
	}
	return s.publish(draft)
}

// copyEvents passes on the wanted events of a file, each followed by the rest of its body.
func (s *Store) copyEvents(file summary, wanted func(*Event) bool, event func(*Event) error, part func([]byte) error) error {
	var (
		e       Event
		in      frames
		copying bool
	)
	return s.read(file, &Query{}, func(opened disk.File, zone stretch) error {
		return scan(in.reset(opened, zone.start, zone.end, zoneSize), &e, func(int64) error {
			if copying = wanted(&e); !copying {
				return nil
			}
			return event(&e)
		}, func(content []byte) error {
			if !copying {
				return nil
			}
			return part(content)
		})
	})
}
