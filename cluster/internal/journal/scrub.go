package journal

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

const (
	scrubBatch = 1 << 20
	// maxReported bounds a Report's list, as one lost file may damage a hundred thousand blobs.
	maxReported = 100
)

// Scrub reads the log and the live blobs from the disk, at about bytesPerSecond unless that is 0,
// and tells found of each damaged one. found may call Import. blobs may be nil. It needs no Pin:
// whatever is collected meanwhile is skipped. It returns how many bytes it has read.
func (j *Journal) Scrub(ctx context.Context, blobs Blobs, bytesPerSecond int64, found func(*Damage)) (int64, error) {
	j.handles.trim(0) // An open file outlives its name, and a loaded index its damage.
	s := scrubber{j: j, rate: bytesPerSecond, found: found}
	err := s.run(ctx, blobs)
	return s.bytes, err
}

type scrubber struct {
	j       *Journal
	rate    int64
	found   func(*Damage)
	damaged []*Damage // not reported yet, because a reader is open
	blobs   int64
	bytes   int64
}

func (s *scrubber) run(ctx context.Context, blobs Blobs) error {
	if err := s.checkLog(ctx); err != nil || blobs == nil {
		return err
	}
	return blobs.inOrder(func(fsm.Blob) bool { return true }, scrubBatch, func(batch []fsm.Blob) error {
		s.blobs += int64(len(batch))
		r := s.j.newReader()
		r.uncached = true
		err := r.readBlobs(batch, make([][]byte, len(batch)), s.note)
		r.close()
		if err != nil {
			return err
		}
		var size int64
		for _, blob := range batch {
			size += int64(blob.Size)
		}
		return s.rest(ctx, size)
	})
}

func (s *scrubber) note(damage *Damage) { s.damaged = append(s.damaged, damage) }

func (s *scrubber) checkLog(ctx context.Context) error {
	var buffer []byte
	for index, last := uint64(1), s.j.Synced(); ; {
		first, _ := s.j.FirstIndex()
		if index = max(index, first); first == 0 || index > last {
			return nil
		}
		r := s.j.newReader()
		r.uncached = true
		var size int64
		var err error
		for ; err == nil && index <= last && size < scrubBatch; index++ {
			buffer, err = r.entry(index, new(raft.Log), buffer)
			size += int64(max(len(buffer), disk.BlockSize))
		}
		r.close()
		if damage, ok := errors.AsType[*Damage](err); ok {
			s.note(damage)
		} else if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
			return err
		}
		if err := s.rest(ctx, size); err != nil {
			return err
		}
	}
}

// rest reports what was found, and then waits for as long as reading size bytes is allowed to take.
func (s *scrubber) rest(ctx context.Context, size int64) error {
	for _, damage := range s.damaged {
		s.found(damage)
	}
	s.damaged, s.bytes = nil, s.bytes+size
	if s.rate <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.j.stop:
		return ErrClosed
	case <-time.After(time.Duration(size * int64(time.Second) / s.rate)):
		return nil
	}
}

// Report is what Verify found. Its Damage lists the first hundred faults.
type Report struct {
	Recovery
	FirstIndex, LastIndex uint64 // of the log, as far as it is sound
	LastTerm              uint64 // of the last entry, if that can be read
	Blobs                 int64  // that were looked for
}

// Verify checks a journal that is not open, without changing it: its files, its log, and the blobs
// of the snapshot at snapshotIndex, which may be nil. Damage is in the report and not an error.
func Verify(fs disk.FS, dir string, snapshotIndex uint64, blobs Blobs) (Report, error) {
	j := newJournal(fs, dir, Options{SnapshotIndex: snapshotIndex, Alone: true})
	defer j.closeFiles()
	l := loader{j: j}
	if err := l.load(); err != nil {
		return Report{}, err
	}
	report := Report{Recovery: l.Recovery, FirstIndex: j.first, LastIndex: j.last}
	if last := new(raft.Log); j.GetLog(j.last, last) == nil {
		report.LastTerm = last.Term
	}
	s := scrubber{j: j, found: func(damage *Damage) {
		if len(report.Damage) < maxReported {
			report.Damage = append(report.Damage, damage)
		}
	}}
	err := s.run(context.Background(), blobs)
	if report.Blobs = s.blobs; err != nil || blobs == nil {
		return report, err
	}
	err = j.missing(snapshotIndex, blobs, func(lacking []fsm.Blob) error {
		for _, blob := range lacking {
			s.found(&Damage{Path: dir, Reason: "no file holds " + describeBlob(blob), Blob: blob})
		}
		return nil
	})
	return report, err
}
