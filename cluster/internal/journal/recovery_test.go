package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// image is a directory's files.
type image map[string][]byte

func takeImage(t tester, dir string) image {
	files := image{}
	for _, path := range glob(t, dir, "") {
		data, err := os.ReadFile(path)
		must(t, err)
		files[filepath.Base(path)] = data
	}
	return files
}

func (files image) restore(t tester, dir string) {
	must(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
}

func TestRecoveryTellsTornFromDamaged(t *testing.T) {
	const count = 21 // Two full segments, and five writes in the tail.
	type scene struct {
		*testing.T
		j       *Journal
		entries []entry
	}
	at := func(s scene, index int) (string, int64) { return whereIs(s, s.j, s.entries[index-1].blobs[0]) }
	flipIn := func(index int, distance int64, stop func(*Journal)) func(scene) {
		return func(s scene) {
			path, offset := at(s, index)
			stop(s.j)
			flip(s, path, offset+distance)
		}
	}
	shorten := func(index int, distance int64) func(scene) {
		return func(s scene) {
			path, offset := at(s, index)
			kill(s.j)
			must(s, os.Truncate(path, offset+distance))
		}
	}
	remove := func(index int) func(scene) {
		return func(s scene) {
			path, _ := at(s, index)
			kill(s.j)
			must(s, os.Remove(path))
		}
	}
	const toMark = -entryHeaderSize - markSize
	for name, c := range map[string]struct {
		harm    func(scene)
		damaged bool
		left    int
	}{
		"the last entry":               {flipIn(count, 9, kill), false, count - 1},
		"the last write's mark":        {flipIn(count, toMark+9, kill), false, count - 1},
		"the end mark":                 {flipIn(count, toMark+disk.BlockSize+9, kill), false, count},
		"the last entry, after Close":  {flipIn(count, 9, func(j *Journal) { _ = j.Close() }), true, count - 1},
		"the last entry, once idle":    {flipIn(count, 9, func(j *Journal) { j.witness(); kill(j) }), true, count - 1},
		"an earlier entry in the tail": {flipIn(count-1, 9, kill), true, count - 2},
		"an earlier mark in the tail":  {flipIn(count-2, toMark, kill), true, count - 3},
		"an entry's header":            {flipIn(10, -20, kill), true, 9},
		"a tail cut at a block":        {shorten(count-1, toMark), false, count - 2},
		"a tail cut anywhere else":     {shorten(count-1, 9), true, count - 2},
		"a sealed segment cut short":   {shorten(12, 9), true, 11},
		"a deleted tail":               {remove(count), true, 16},
		"a deleted middle":             {remove(12), true, 8},
		"a deleted head":               {remove(1), true, 0},
		"both manifests": {func(s scene) {
			kill(s.j)
			flip(s, filepath.Join(s.j.dir, manifestNames[0]), 20)
			must(s, os.Remove(filepath.Join(s.j.dir, manifestNames[1])))
		}, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir, options := t.TempDir(), small
			j, _ := open(t, quick, dir, options)
			entries := fill(t, j, count, 100)
			c.harm(scene{t, j, entries})

			before := takeImage(t, dir)
			report, err := Verify(quick, dir, 0, nil)
			if must(t, err); (len(report.Damage) > 0) != c.damaged || !report.MayLack || report.LastIndex != uint64(c.left) {
				t.Fatalf("Verify found %v, dropped %v and kept %d", report.Damage, report.Dropped, report.LastIndex)
			}
			if c.damaged {
				_, _, err := Open(quick, dir, options)
				_ = asDamage(t, err)
			}
			if !reflect.DeepEqual(before, takeImage(t, dir)) {
				t.Fatal("the files were changed")
			}
			if c.damaged {
				return
			}

			j, recovery := open(t, quick, dir, options)
			if !recovery.MayLack || recovery.Fresh || recovery.Dropped == nil {
				t.Fatalf("got %+v", recovery)
			}
			entries = append(entries[:c.left], fill(t, j, 2, 55)...)
			for _, mayLack := range []bool{true, false} {
				kill(j)
				if j, recovery = open(t, quick, dir, small); recovery.MayLack != mayLack {
					t.Fatalf("MayLack is %v", recovery.MayLack)
				}
				checkLog(t, j, entries)
				must(t, j.CaughtUp())
			}
		})
	}
}

// TestNoFlippedBitGoesUnnoticed flips bits all over a journal's files. Each time either everything
// reads right, or Verify objects and whatever is read is right; and a peer can then heal it.
func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	dir, options := t.TempDir(), small
	options.SegmentSize = 8 << 10
	j, _ := open(t, quick, dir, options)
	live := contents{}
	for _, e := range fill(t, j, 2, 8, 8) { // For a pack.
		live.add(e, e.blobs[1])
	}
	dense := fill(t, j, 1, 4100, 8)[0] // For a segment that outlasts the log.
	live.add(dense, dense.blobs...)
	compact(t, j, live)
	options.SnapshotIndex = 3
	entries := fill(t, j, 3, 8)
	kill(j)

	original, flips := takeImage(t, dir), 0
	for name, data := range original {
		for offset := range data {
			// Every third byte of the records, and a few of the padding and of the large body.
			near := data[max(offset-8, 0):min(offset+8, len(data))]
			plain := bytes.Count(near, []byte{0}) == len(near) || bytes.Contains(dense.Data[64:], near)
			if offset%3 != 0 || plain && offset%999 != 0 {
				continue
			}
			flips++
			original.restore(t, dir)
			flip(t, filepath.Join(dir, name), int64(offset))
			if noticed, harmed := healFlip(t, dir, options, live, entries); harmed && !noticed {
				t.Fatalf("Verify missed byte %d of %s", offset, name)
			}
		}
	}
	if flips < 300 {
		t.Fatalf("only %d flips", flips)
	}
}

func healFlip(t *testing.T, dir string, options Options, live contents, entries []entry) (noticed, harmed bool) {
	report, err := Verify(quick, dir, options.SnapshotIndex, live.visit)
	must(t, err)
	noticed = len(report.Damage) > 0 || report.Dropped != nil
	j, recovery, err := Open(quick, dir, options)
	if err != nil {
		_ = asDamage(t, err)
		return noticed, true
	}
	defer kill(j)
	kept := entries[:j.Synced()-options.SnapshotIndex]
	if checkLog(t, j, kept); len(kept) < len(entries) && !recovery.MayLack {
		t.Fatal("entries were lost without a word")
	}
	for blob, want := range live {
		if got, err := j.Read(blob); err != nil {
			harmed = true
			must(t, j.Import([]fsm.Blob{asDamage(t, err).Blob}, [][]byte{want}))
		} else if !bytes.Equal(got, want) {
			t.Fatalf("%s read wrong", describeBlob(blob))
		}
	}
	live.check(t, j)
	return noticed, harmed || len(kept) < len(entries)
}

func TestOneBadManifestIsRepaired(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, quick, dir, small)
	entries := fill(t, j, 12, 100)
	for _, name := range manifestNames {
		kill(j)
		flip(t, filepath.Join(dir, name), 4) // The version: damage must not pass for a newer format.
		var recovery Recovery
		if j, recovery = open(t, quick, dir, small); len(recovery.Repaired) != 1 || recovery.MayLack {
			t.Fatalf("got %+v", recovery)
		}
		checkLog(t, j, entries)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	b := new(manifest).encode()
	le.PutUint32(b[4:], formatVersion+1)
	b = b[:len(b)-checksumSize]
	must(t, os.WriteFile(filepath.Join(dir, manifestNames[0]), le.AppendUint32(b, checksum(0, b)), 0o600))
	if _, _, err := Open(quick, dir, Options{}); !errors.Is(err, ErrNewer) {
		t.Fatalf("got %v", err)
	}
}

func TestALostImportDoesNotUncoverStaleEntries(t *testing.T) {
	dir, options := t.TempDir(), small
	j, _ := open(t, quick, dir, options)
	fill(t, j, 2, 100)
	committed, live := newEntry(2, 9, 100), contents{}
	live.add(committed, committed.blobs...)
	must(t, j.Missing(1, live.visit, live.fetchInto(j)))
	live.check(t, j)
	must(t, errors.Join(j.DeleteRange(1, 2), j.Close(), os.Remove(glob(t, dir, packSuffix)[0])))

	options.SnapshotIndex = 2
	_, _, err := Open(quick, dir, options)
	_ = asDamage(t, err)
}

func TestOpenReadsNothingBeforeTheSnapshot(t *testing.T) {
	dir, options := t.TempDir(), small
	j, _ := open(t, quick, dir, options)
	entries := fill(t, j, 80, 3000)
	kill(j)
	options.SnapshotIndex = 78
	counter := &counting{FS: quick}
	j, _ = open(t, counter, dir, options)
	if opened := counter.opens.Load(); opened > 5 { // Two manifests, the tail and the next.
		t.Fatalf("%d files were read", opened)
	}
	checkLog(t, j, entries)
}

func FuzzScanSegment(f *testing.F) {
	const generation = 7
	var w writer
	logs := []raft.Log{newEntry(5, 1, 10).Log, {Index: 6, Extensions: []byte("x")}}
	write := w.encode(logs, entrySize(&logs[0])+entrySize(&logs[1]), generation, 0, 0)
	f.Add(write[:disk.BlockSize+markSize], uint32(0))
	f.Add(write[:120], uint32(500))
	f.Fuzz(func(t *testing.T, data []byte, length uint32) {
		if data = bytes.Clone(data); length > 0 && len(data) >= markSize { // Gets past the mark's checksum.
			putMark(data, writeMark, generation, 0, int(length))
		}
		found := scanSegment(data, generation)
		for i, offset := range found.offsets {
			var log raft.Log
			if parseEntry(data[offset:], generation, &log) == 0 || log.Index != found.first+uint64(i) || int64(offset) >= found.end {
				t.Fatalf("entry %d at %d is not valid", i, offset)
			}
		}
		if found.ending != cleanEnd && found.reason == "" {
			t.Fatal("no reason was given")
		}
	})
}

func FuzzParseManifest(f *testing.F) {
	encoded := (&manifest{sequence: 3, first: 9, files: []*file{{flags: isPack, id: 2}}}).encode()
	f.Add(encoded[:len(encoded)-checksumSize])
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseManifest(le.AppendUint32(bytes.Clone(data), checksum(0, data)))
		if err != nil {
			return
		}
		if again, err := parseManifest(m.encode()); err != nil || !reflect.DeepEqual(m, again) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
