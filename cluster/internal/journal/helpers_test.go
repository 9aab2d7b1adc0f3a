package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// small makes a few entries fill segments, packs and the cache.
var small = Options{SegmentSize: 32 << 10, CacheSize: 4 << 10, manualUpkeep: true}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// entry is a log entry that is made of blobs.
type entry struct {
	raft.Log
	blobs []fsm.Blob
}

// newEntry makes blobs of the given sizes, whose contents depend on the index and the term.
func newEntry(index, term uint64, sizes ...int) entry {
	e := entry{Log: raft.Log{Index: index, Term: term, AppendedAt: time.Unix(0, int64(index))}}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], index<<16+term)
	random := rand.NewChaCha8(seed)
	for _, size := range sizes {
		offset, payload := len(e.Data), make([]byte, size)
		_, _ = random.Read(payload)
		e.Data = le.AppendUint32(e.Data, crc32.Update(uint32(offset), castagnoli, payload))
		e.Data = append(e.Data, payload...)
		e.blobs = append(e.blobs, fsm.Blob{At: fsm.NewAddress(index, offset), Size: uint32(size + checksumSize)})
	}
	return e
}

func (e entry) stored(blob fsm.Blob) []byte { return e.Data[blob.At.Offset():][:blob.Size] }

func logsOf(entries ...entry) (logs []*raft.Log) {
	for _, e := range entries {
		logs = append(logs, &e.Log)
	}
	return logs
}

// contents are blobs with what they should read as.
type contents map[fsm.Blob][]byte

func (c contents) add(e entry, blobs ...fsm.Blob) {
	for _, blob := range blobs {
		c[blob] = e.stored(blob)
	}
}

// visit is a Blobs, in no order and with repeats.
func (c contents) visit(visit func(fsm.Blob)) error {
	for range 2 {
		for blob := range c {
			visit(blob)
		}
	}
	return nil
}

func (c contents) list() (blobs []fsm.Blob) {
	for blob := range c {
		blobs = append(blobs, blob)
	}
	return blobs
}

func (c contents) check(t tester, j *Journal) {
	t.Helper()
	blobs := c.list()
	stored := make([][]byte, len(blobs))
	must(t, j.ReadPage(blobs, stored))
	for i, blob := range blobs {
		if !bytes.Equal(stored[i], c[blob]) {
			t.Fatalf("%s read wrong, as %d bytes", describeBlob(blob), len(stored[i]))
		}
	}
}

// fetchInto plays the peer that has the blobs.
func (c contents) fetchInto(j *Journal) func([]fsm.Blob) error {
	return func(blobs []fsm.Blob) error {
		stored := make([][]byte, len(blobs))
		for i, blob := range blobs {
			stored[i] = c[blob]
		}
		return j.Import(blobs, stored)
	}
}

func sameEntry(a, b *raft.Log) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && a.AppendedAt.Equal(b.AppendedAt) &&
		bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
}

func bounds(j *Journal) (first, last uint64) {
	first, _ = j.FirstIndex()
	last, _ = j.LastIndex()
	return first, last
}

// checkLog wants the log to be exactly entries.
func checkLog(t tester, j *Journal, entries []entry) {
	t.Helper()
	var wantFirst, wantLast uint64
	if len(entries) > 0 {
		wantFirst, wantLast = entries[0].Index, entries[len(entries)-1].Index
	}
	if first, last := bounds(j); first != wantFirst || last != wantLast {
		t.Fatalf("the log is %d to %d, want %d to %d", first, last, wantFirst, wantLast)
	}
	var log raft.Log
	for _, e := range entries {
		if must(t, j.GetLog(e.Index, &log)); !sameEntry(&log, &e.Log) {
			t.Fatalf("entry %d of term %d read wrong, with term %d", e.Index, e.Term, log.Term)
		}
	}
	for _, index := range []uint64{wantFirst - 1, wantLast + 1} {
		if err := j.GetLog(index, &log); err != raft.ErrLogNotFound { //nolint:errorlint // Raft compares like this.
			t.Fatalf("entry %d is outside the log, but gave %v", index, err)
		}
	}
}

// unsynced is the real disk without the cost of syncing, for tests that never cut the power.
type unsynced struct{ disk.FS }

type unsyncedFile struct{ disk.File }

func (unsynced) SyncDir(string) error { return nil }
func (unsyncedFile) Sync() error      { return nil }

func (u unsynced) Open(path string, mode disk.Mode) (disk.File, error) {
	if mode == disk.Durable {
		mode = disk.Write
	}
	file, err := u.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

var quick disk.FS = unsynced{disk.OS}

func open(t testing.TB, fs disk.FS, dir string, options Options) (*Journal, Recovery) {
	t.Helper()
	j, recovery, err := Open(fs, dir, options)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j, recovery
}

// kill stops a journal without letting it write any more.
func kill(j *Journal) {
	_ = j.fail(errors.New("killed"))
	_ = j.Close()
}

// fill stores count entries, one a write, after those in the log.
func fill(t tester, j *Journal, count int, sizes ...int) (entries []entry) {
	t.Helper()
	for range count {
		e := newEntry(j.Synced()+1, 1, sizes...)
		must(t, j.StoreLog(&e.Log))
		must(t, j.upkeep())
		entries = append(entries, e)
	}
	return entries
}

// compact drops the whole log, and collects all but live.
func compact(t tester, j *Journal, live contents) {
	t.Helper()
	must(t, j.DeleteRange(bounds(j)))
	must(t, j.Collect(context.Background(), j.Synced(), live.visit))
}

func glob(t tester, dir, suffix string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+suffix))
	must(t, err)
	return paths
}

func flip(t tester, path string, offset int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	var b [1]byte
	_, err = file.ReadAt(b[:], offset)
	must(t, err)
	b[0] ^= 1 << (offset % 8)
	_, err = file.WriteAt(b[:], offset)
	must(t, errors.Join(err, file.Close()))
}

// whereIs returns the file and the offset that a blob is read from.
func whereIs(t tester, j *Journal, blob fsm.Blob) (path string, offset int64) {
	t.Helper()
	r := j.newReader()
	defer r.close()
	at, err := r.locate(blob)
	must(t, err)
	return j.path(at.file), at.offset
}

func asDamage(t tester, err error) *Damage {
	t.Helper()
	damage, ok := errors.AsType[*Damage](err)
	if !ok {
		t.Fatalf("got %v, want damage", err)
	}
	return damage
}

func eventually(t tester, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// counting counts what is done to the files that are opened for reading.
type counting struct {
	disk.FS
	opens, open, reads atomic.Int64
}

type countedFile struct {
	disk.File
	*counting
}

func (c *counting) Open(path string, mode disk.Mode) (disk.File, error) {
	file, err := c.FS.Open(path, mode)
	if err != nil || mode != disk.Read {
		return file, err
	}
	c.opens.Add(1)
	c.open.Add(1)
	return countedFile{file, c}, nil
}

func (f countedFile) ReadAt(b []byte, offset int64) (int, error) {
	f.reads.Add(1)
	return f.File.ReadAt(b, offset)
}

func (f countedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}
