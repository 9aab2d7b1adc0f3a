package journal

import (
	"errors"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// Recovery is what Open found.
type Recovery struct {
	// Fresh means that there was no journal. A node that had one before has lost it.
	Fresh bool
	// MayLack means that the node may lack something that it once confirmed, because this Open or an
	// earlier one dropped a tail. It stays set until CaughtUp is called.
	MayLack bool
	// Dropped is where the log was cut off, if its last write was torn.
	Dropped *Damage
	// Damage is what keeps the journal from opening.
	Damage []*Damage
	// Repaired is damage that cost nothing, because there was a second copy.
	Repaired []*Damage
}

// Open opens the journal in dir, or starts one. The caller must hold the directory's lock.
//
// A torn tail is dropped and reported. If Open finds any other damage, it changes nothing and fails
// with a *Damage. It reads only the log after the snapshot: finding damage in older data is left to reads and to Scrub.
func Open(fs disk.FS, dir string, options Options) (*Journal, Recovery, error) {
	if err := fs.MakeDir(dir); err != nil {
		return nil, Recovery{}, err
	}
	j := newJournal(fs, dir, options)
	l := loader{j: j}
	err := l.load()
	if err == nil && len(l.Damage) > 0 {
		err = l.Damage[0]
	}
	if err == nil {
		err = j.resume(&l)
	}
	if err != nil {
		j.closeFiles()
		return nil, l.Recovery, err
	}
	j.background.Go(j.runWriter)
	if !options.manualUpkeep {
		j.background.Go(j.runUpkeep)
		j.background.Go(j.runWatermark)
	}
	return j, l.Recovery, nil
}

// resume makes the loader's findings durable. Appends never continue in an old segment: a torn
// write may have left blocks beyond its end, which would be valid in the same generation.
func (j *Journal) resume(l *loader) error {
	if err := j.manifests.open(j.fs, j.dir); err != nil {
		return err
	}
	for _, segment := range l.scanned {
		if err := j.syncFile(segment); err != nil {
			return err
		}
	}
	// The verdict comes first, because what follows writes over the evidence.
	if err := j.commit(); err != nil {
		return err
	}
	if err := j.openWatermark(); err != nil {
		return err
	}
	j.handles.trim(0)
	if err := j.recycle(l.unlisted()); err != nil {
		return err
	}
	for _, segment := range j.segments {
		if segment.offsets == nil {
			continue
		}
		if err := j.seal(segment); err != nil {
			return err
		}
	}
	if err := j.prepare(); !disk.IsFull(err) {
		return err
	}
	return j.commit()
}

// syncFile makes durable what a killed process may have left in the page cache.
func (j *Journal) syncFile(f *file) error {
	out, err := j.fs.Open(j.path(f), disk.Write)
	if err != nil {
		return err
	}
	return errors.Join(out.Sync(), out.Close())
}
