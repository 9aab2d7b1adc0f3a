package history

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/fsm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func faultyDisk(t *testing.T, ledger string) *faulty.FS {
	t.Helper()
	fs, err := faulty.New(ledger)
	if err != nil {
		t.Fatal(err)
	}
	return fs
}

func TestEventsAreFoundInOpenAndSealedFilesAndOnceAfterARestart(t *testing.T) {
	n := newNode(t, newStory(8<<20), disk.OS)
	n.pass(2500)
	if files := len(n.Messages.files()); files < 3 {
		t.Fatalf("only %d files", files)
	}
	for number := 1; number <= 2500; number += 97 {
		n.wantStory(number)
	}
	n.Close()
	n.start()
	n.CatchUp() // before the log has told it of any limit
	n.apply(true)
	n.pass(10)
	n.wantAll()
	if found := n.find(Query{Since: n.story.now}); len(found) != 10 {
		t.Errorf("the last entry has the events %q", found)
	}
	if found := n.find(Query{Place: "queue://other"}); len(found) != 0 {
		t.Errorf("another queue has the events %q", found)
	}
}

// countingDisk counts the bytes that are read.
type countingDisk struct {
	disk.FS
	read *atomic.Int64
}

type countingFile struct {
	disk.File
	read *atomic.Int64
}

func (d countingDisk) Open(path string, mode disk.Mode) (disk.File, error) {
	file, err := d.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return countingFile{file, d.read}, nil
}

func (f countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestASearchByIDReadsOnlyTheZonesOfItsMessage(t *testing.T) {
	var read atomic.Int64
	n := newNode(t, newStory(64<<20), countingDisk{disk.OS, &read})
	n.pass(20_000)
	read.Store(0)
	if found := n.find(Query{CorrelationID: "order-777"}); len(found) != 2 || read.Load() > 4*zoneSize {
		t.Errorf("found %q by reading %d bytes of %d", found, read.Load(), n.Messages.Size())
	}
}

func TestReplayAfterAPowerCutTellsEachEventOnce(t *testing.T) {
	for step := 1; step < 40; step += 2 {
		ledger := t.TempDir()
		fs := faultyDisk(t, ledger)
		n := newNode(t, newStory(1<<20), fs)
		n.pass(100)
		n.Sync()
		fs.Set(faulty.Faults{CrashAt: step})
		n.pass(400)
		fs.Crash()
		n.Close()
		if err := faulty.PowerCut(ledger, faulty.Loss{Tear: true, Seed: uint64(step)}); err != nil {
			t.Fatal(err)
		}
		n.fs = faultyDisk(t, ledger)
		n.start()
		n.apply(true)
		n.wantAll()
	}
}

func TestTheOldestGoFirstAtTheSizeLimit(t *testing.T) {
	const limit = 1 << 20
	n := newNode(t, newStory(limit), disk.OS)
	n.pass(3000)
	since, gaps := n.coverage()
	if size := n.Messages.Size(); size > limit || size < limit/2 || since <= testStart+1 || len(gaps) > 0 {
		t.Errorf("%d bytes since %d, with the gaps %v", size, since, gaps)
	}
	n.wantStory(3000)
	if found := n.find(Query{Until: since - 1}); len(found) > 0 {
		t.Errorf("before its start it has %q", found)
	}
}

func TestFilesGoWithTheirTime(t *testing.T) {
	n := newNode(t, newStory(roomy), disk.OS)
	n.pass(100)
	n.story.now += keptFor.Milliseconds() / 2
	n.apply(true)
	n.pass(100)
	n.story.now += keptFor.Milliseconds()/2 + 1
	n.apply(true)
	if found := n.find(Query{}); len(found) != 200 {
		t.Errorf("%d events are left of the second hundred", len(found))
	}
	n.story.add(func(b *fsm.Batch) { b.KeepHistory(orders, "", 0) })
	n.story.now += keptFor.Milliseconds()
	n.apply(true)
	if files, err := os.ReadDir(n.Messages.dir); len(files) > 0 || err != nil {
		t.Errorf("with history off there are still %v: %v", files, err)
	}
}

func TestHistoryGivesWayToAFullDiskAndComesBack(t *testing.T) {
	fs := faultyDisk(t, t.TempDir())
	n := newNode(t, newStory(roomy), fs)
	n.pass(500)
	fs.Set(faulty.Faults{Capacity: 2 * n.options.Reserve})
	n.pass(100)
	if size := n.Messages.Size(); size > 0 || !n.ShortOfSpace() {
		t.Fatalf("it keeps %d bytes on a full disk", size)
	}
	fs.Set(faulty.Faults{})
	n.pass(100)
	if n.wantStory(700); !n.Copying() {
		t.Error("it does not ask the others for what it gave up")
	}
}

func TestAFailedWriteIsAGapAndNoMore(t *testing.T) {
	fs := faultyDisk(t, t.TempDir())
	n := newNode(t, newStory(roomy), fs)
	n.pass(100)
	n.Close()
	n.start()
	n.apply(true)
	fs.Set(faulty.Faults{FailWrites: true})
	n.pass(100)
	fs.Set(faulty.Faults{})
	n.pass(100)
	n.wantStory(100)
	n.wantStory(201)
	if _, gaps := n.coverage(); len(gaps) != 1 || !n.Copying() {
		t.Errorf("gaps %v, copying %v", gaps, n.Copying())
	}
}

func (s *story) erase(number int) {
	s.add(func(b *fsm.Batch) {
		b.Notice(&fsm.Notice{Kind: fsm.Erased, Place: fsm.Place{Name: "queue://orders", Keep: keptFor.Milliseconds()}}, idOnly(number))
	})
}

func idOnly(number int) []byte {
	m := order(number)
	m.CorrelationID = ""
	return m.AppendHeader(nil)
}

func (n *node) wantErased(number int) {
	n.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(n.Messages.dir, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil || bytes.Contains(data, fmt.Appendf(nil, "<body of %d>", number)) || bytes.Contains(data, []byte(order(number).CorrelationID)) {
			n.t.Errorf("%s still tells of message %d: %v", path, number, err)
		}
	}
	n.wantStory(number - 1)
	n.wantStory(number + 1)
}

func TestErasingLeavesNothingOnDisk(t *testing.T) {
	n := newNode(t, newStory(8<<20), disk.OS)
	n.pass(1500)
	n.story.erase(222)
	n.story.erase(1499)
	n.apply(true)
	n.wantErased(222)
	n.wantErased(1499)
	n.Close()
	n.start()
	n.apply(true)
	n.wantErased(222)
}

// A file of each format stays in testdata, and has to stay readable.
func TestStoredFormatsOpen(t *testing.T) {
	n := newNode(t, newStory(roomy), disk.OS)
	n.Close()
	if err := os.CopyFS(n.Messages.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	n.start()
	n.story.sent = 3
	n.wantAll()
}

func TestALeadersSlowClockDoesNotMakeAFileOfEachWrite(t *testing.T) {
	n := newNode(t, newStory(roomy), disk.OS)
	n.skew = keptFor / 2
	for range 20 {
		n.pass(1)
	}
	if files := len(n.Messages.files()); files != 1 {
		t.Errorf("there are %d files", files)
	}
	n.skew += keptFor / fileShare
	if n.apply(true); n.Messages.open != nil {
		t.Error("the file stays open beyond its share of the time")
	}
}
