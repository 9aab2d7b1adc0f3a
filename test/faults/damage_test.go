//go:build unix

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traffic"
)

// files returns the node's files that match, the most recently written last.
func (n *node) files(patterns ...string) (paths []string) {
	written := map[string]time.Time{}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(n.Dir, pattern))
		for _, path := range matches {
			if info, err := os.Stat(path); err == nil && info.Size() > 0 {
				paths, written[path] = append(paths, path), info.ModTime()
			}
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return written[a].Compare(written[b]) })
	return paths
}

func (n *node) size() (size int64) {
	_ = filepath.Walk(n.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // Files come and go.
			size += info.Size()
		}
		return nil
	})
	return size
}

// find returns where the node's segments and packs hold text.
func (n *node) find(text []byte) map[string][]int {
	places := map[string][]int{}
	for _, path := range n.files("journal/*.segment", "journal/*.pack") {
		data, _ := os.ReadFile(path) // It may have been collected.
		if offsets := indexAll(data, text); offsets != nil {
			places[path] = offsets
		}
	}
	return places
}

func indexAll(data, text []byte) (offsets []int) {
	for from := 0; ; {
		at := bytes.Index(data[from:], text)
		if at < 0 {
			return offsets
		}
		offsets, from = append(offsets, from+at), from+at+len(text)
	}
}

func (f fault) flip(path string, offsets ...int) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	f.must(err)
	defer file.Close()
	for _, offset := range offsets {
		f.notef("flipping a bit at %d of %s", offset, path)
		var b [1]byte
		_, readErr := file.ReadAt(b[:], int64(offset))
		b[0] ^= 1 << f.random.IntN(8)
		_, err := file.WriteAt(b[:], int64(offset))
		f.must(errors.Join(readErr, err))
	}
}

// spoil removes a file, cuts it short, or flips bits at the offsets that aim picks.
func (f fault) spoil(path string, aim func(data []byte) []int) {
	data, err := os.ReadFile(path)
	f.must(err)
	switch offsets := aim(data); f.random.IntN(4) {
	case 0:
		f.notef("removing %s", path)
		f.must(os.Remove(path))
	case 1:
		f.notef("cutting %s at %d", path, offsets[0])
		f.must(os.Truncate(path, int64(offsets[0])))
	default:
		f.flip(path, offsets...)
	}
}

func (f fault) anywhere(data []byte) []int { return []int{f.random.IntN(len(data))} }

// spoilAtRest damages one of a stopped node's files, mostly the newest.
func (f fault) spoilAtRest(aim func([]byte) []int, patterns ...string) func() {
	f.victim.unplug()
	paths := f.victim.files(patterns...)
	if len(paths) == 0 {
		f.Fatalf("%s has no %v", f.victim.Name, patterns)
	}
	path := paths[len(paths)-1]
	if f.random.IntN(3) == 0 {
		path = paths[f.random.IntN(len(paths))]
	}
	f.spoil(path, aim)
	return f.startHealing()
}

// damageJournal aims at the first bytes of a write, as most of a segment is padding.
func damageJournal(f fault) func() {
	return f.spoilAtRest(func(data []byte) []int {
		writes := indexAll(data, []byte("FRYS\x01\x00\x01\x00"))
		if len(writes) == 0 {
			return f.anywhere(data)
		}
		write := writes[len(writes)-1]
		if f.either() {
			write = writes[f.random.IntN(len(writes))]
		}
		return []int{min(write+f.random.IntN(80), len(data)-1)}
	}, "journal/*.segment", "journal/*.pack", "journal/manifest.*")
}

func damageSnapshot(f fault) func() { return f.spoilAtRest(f.anywhere, "snapshots/*.snap") }

// damageStableStore hits the record, and any old copies of it in free pages.
func damageStableStore(f fault) func() {
	return f.spoilAtRest(func(data []byte) []int { return indexAll(data, []byte(`term":`)) }, "stable.db")
}

// damageBody rots a message that nobody reads, under a running node, and expects a sound copy to appear there.
func damageBody(f fault) func() {
	label := traffic.Label(history.ID{Stream: "cold", Number: 1 + f.random.IntN(traffic.ColdMessages)})
	f.victim.Pause() // Its files hold still.
	places := f.victim.find(label)
	if len(places) == 0 {
		f.Fatalf("%s has no copy of %s", f.victim.Name, label)
	}
	for path, offsets := range places {
		f.flip(path, offsets...)
	}
	f.victim.Resume()
	return func() {
		f.eventually(func() error {
			if len(f.victim.find(label)) == 0 {
				time.Sleep(100 * time.Millisecond) // Looking is costly.
				return fmt.Errorf("%s has not healed %s", f.victim.Name, label)
			}
			return nil
		})
	}
}
