package faulty

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// sectorSize is what a disk writes whole or not at all.
const sectorSize = 512

// Loss says what a power cut does to all that was not synced.
type Loss struct {
	// Tear keeps a random part: any of a write's sectors, any of the file's sizes, and any changes
	// to names that do not depend on lost ones. Without it, everything is lost.
	Tear bool   `json:"tear"`
	Seed uint64 `json:"seed"`
}

// PowerCut undoes what the ledger in dir says was not synced, and empties it.
// The ledger's user must have crashed, or have been killed.
func PowerCut(dir string, loss Loss) error {
	l, err := openLedger(dir)
	if err != nil {
		return err
	}
	c := cut{Loss: loss, random: rand.New(rand.NewPCG(loss.Seed, 0))} //nolint:gosec // It must repeat.
	for _, n := range l.inodes {
		err = errors.Join(err, c.undoContents(n))
	}
	if err = errors.Join(err, c.undoNames(l.changes)); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if slices.Contains([]string{inodeSuffix, undoSuffix, namesSuffix, oldSuffix}, filepath.Ext(entry.Name())) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

type cut struct {
	Loss
	random *rand.Rand
}

func (c *cut) keeps() bool { return c.Tear && c.random.IntN(2) == 0 }

// survivors picks how a write is torn, and returns which of its sectors reached the disk.
func (c *cut) survivors(first, last int64) func(sector int64) bool {
	if !c.Tear {
		return func(int64) bool { return false }
	}
	edge := first + c.random.Int64N(last-first+2)
	return []func(int64) bool{
		func(sector int64) bool { return sector < edge },
		func(sector int64) bool { return sector >= edge },
		func(sector int64) bool { return sector != edge },
		func(int64) bool { return c.keeps() },
	}[c.random.IntN(4)]
}

func (c *cut) undoContents(n *inode) (err error) {
	undos, err := n.undos()
	if err != nil || len(undos) == 0 {
		return err
	}
	file, err := os.OpenFile(n.link, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// A sector or a size that reached the disk carries all earlier changes to it.
	kept, sizeKept := map[int64]bool{}, false
	for _, u := range slices.Backward(undos) {
		sizeKept = sizeKept || c.keeps()
		if u.truncation && sizeKept {
			continue
		}
		if err := c.undoSectors(file, u, kept); err != nil {
			return err
		}
		if !sizeKept {
			if err := file.Truncate(u.size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cut) undoSectors(file *os.File, u undo, kept map[int64]bool) error {
	info, err := file.Stat()
	if err != nil || u.length == 0 {
		return err
	}
	end := min(u.offset+u.length, info.Size())
	if u.truncation {
		end = u.offset + int64(len(u.old))
	}
	if end <= u.offset {
		return nil
	}
	restored, now := make([]byte, end-u.offset), make([]byte, end-u.offset)
	copy(restored, u.old)
	_, _ = file.ReadAt(now, u.offset) // Short if the file was truncated.
	first, last := u.offset/sectorSize, (end-1)/sectorSize
	survives := c.survivors(first, last)
	for sector := first; sector <= last; sector++ {
		if kept[sector] = kept[sector] || !u.truncation && survives(sector); kept[sector] {
			from, to := max(sector*sectorSize, u.offset)-u.offset, min((sector+1)*sectorSize, end)-u.offset
			copy(restored[from:to], now[from:to])
		}
	}
	_, err = file.WriteAt(restored, u.offset)
	return err
}

func (c *cut) undoNames(changes []nameChange) error {
	kept := map[string]bool{}
	for _, change := range slices.Backward(changes) {
		keep := c.keeps() || slices.ContainsFunc(change.Names, func(old oldName) bool { return kept[old.Path] })
		for _, old := range change.Names {
			if kept[old.Path] = keep; keep {
				continue
			}
			err := os.Remove(old.Path)
			if old.Link != "" && (err == nil || errors.Is(err, os.ErrNotExist)) {
				err = os.Link(old.Link, old.Path)
			}
			if err != nil && !errors.Is(err, os.ErrNotExist) { // The test may have wiped the directory.
				return err
			}
		}
	}
	return nil
}
