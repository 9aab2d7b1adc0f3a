package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/fsm"
)

// node uses a journal as a Raft node does, on a disk that can crash, and knows what it should hold.
// An operation that fails leaves log as what must survive, and possible as what may.
type node struct {
	t           tester
	dir, ledger string
	fs          *faulty.FS
	j           *Journal

	term          uint64
	log, possible []entry
	snapshot      uint64
	live          contents // in the snapshot
	doubt         bool
}

func newNode(t tester, root string) *node {
	n := &node{t: t, dir: filepath.Join(root, "journal"), ledger: filepath.Join(root, "ledger"), term: 1, live: contents{}}
	n.boot()
	return n
}

func (n *node) boot() {
	var err error
	n.fs, err = faulty.New(n.ledger)
	must(n.t, err)
}

// crash kills the process, and with a loss also cuts the power.
func (n *node) crash(loss *faulty.Loss) {
	if n.fs.Crash(); n.j != nil {
		kill(n.j)
	}
	if n.j = nil; loss != nil {
		must(n.t, faulty.PowerCut(n.ledger, *loss))
	}
	n.boot()
}

// open recovers, and checks all that the node should hold. Only a torn write may raise a new doubt.
func (n *node) open(torn bool) error {
	options := small
	options.SnapshotIndex = n.snapshot
	j, recovery, err := Open(n.fs, n.dir, options)
	if err != nil {
		return err
	}
	n.j = j
	if recovery.MayLack && !n.doubt && !torn || n.doubt && !recovery.MayLack {
		n.t.Fatalf("MayLack is %v, after %v, for %v", recovery.MayLack, n.doubt, recovery.Dropped)
	}
	n.doubt = recovery.MayLack
	first, last := bounds(j)
	found := slices.DeleteFunc(slices.Clone(n.possible), func(e entry) bool { return e.Index < first || e.Index > last })
	if len(n.log) > 0 && (first > n.log[0].Index || last < n.log[len(n.log)-1].Index) {
		n.t.Fatalf("the log is %d to %d, and lost some of %d to %d", first, last, n.log[0].Index, n.log[len(n.log)-1].Index)
	}
	n.settle(found)
	n.check()
	return nil
}

func (n *node) settle(log []entry) { n.log, n.possible = slices.Clip(log), slices.Clip(log) }

func (n *node) check() {
	checkLog(n.t, n.j, n.log)
	n.live.check(n.t, n.j)
	recent := contents{}
	for _, e := range n.log {
		if e.Index > n.snapshot {
			recent.add(e, e.blobs...)
		}
	}
	recent.check(n.t, n.j)
}

func (n *node) last() uint64 {
	if len(n.log) == 0 {
		return n.snapshot
	}
	return n.log[len(n.log)-1].Index
}

func (n *node) store(count int, async bool, sizes ...int) error {
	var entries []entry
	for i := range uint64(count) {
		entries = append(entries, newEntry(n.last()+1+i, n.term, sizes...))
	}
	n.possible = slices.Concat(n.log, entries)
	var err error
	if !async {
		err = n.j.StoreLogs(logsOf(entries...))
	} else if err = n.j.Append(logsOf(entries...)); err == nil {
		err = n.j.WaitSynced(context.Background(), entries[count-1].Index)
	}
	if err == nil {
		n.settle(n.possible)
	}
	return err
}

func (n *node) deleteRange(from, to uint64) error {
	n.log = slices.DeleteFunc(slices.Clone(n.log), func(e entry) bool { return from <= e.Index && e.Index <= to })
	err := n.j.DeleteRange(from, to)
	if err == nil {
		n.settle(n.log)
	}
	return err
}

// overrule removes uncommitted entries, as a new leader does.
func (n *node) overrule(count uint64) error {
	n.term++
	return n.deleteRange(n.last()+1-min(count, n.last()-n.snapshot), n.last())
}

// advance moves the snapshot on. About one new blob in keep stays live, and one old one in drop dies.
func (n *node) advance(index uint64, entries []entry, keep, drop uint64) contents {
	live := maps.Clone(n.live)
	pick := func(blob fsm.Blob, salt uint64) uint64 { return (uint64(blob.At) + salt) * 0x9e3779b97f4a7c15 >> 40 }
	maps.DeleteFunc(live, func(blob fsm.Blob, _ []byte) bool { return pick(blob, index)%drop == 0 })
	for _, e := range entries {
		for _, blob := range e.blobs {
			if n.snapshot < e.Index && e.Index <= index && pick(blob, 0)%keep == 0 {
				live.add(e, blob)
			}
		}
	}
	return live
}

func (n *node) takeSnapshot(behind, trail, keep, drop uint64) error {
	index := n.last() - min(behind, n.last()-n.snapshot)
	n.live, n.snapshot = n.advance(index, n.log, keep, drop), index
	if err := n.deleteRange(1, index-min(trail, index)); err != nil {
		return err
	}
	return n.j.Collect(context.Background(), index, n.live.visit)
}

// install takes a new leader's snapshot, whose entries replace all that were not committed.
// They have the layout of the stale ones, which therefore pass the blobs' checksums.
func (n *node) install(ahead uint64, sizes ...int) error {
	n.term++
	var entries []entry
	index := n.last() + ahead
	for i := n.snapshot + 1; i <= index; i++ {
		entries = append(entries, newEntry(i, n.term, sizes...))
	}
	live := n.advance(index, entries, 1, 5)
	// From here on the stale entries may be hidden, and nobody may rely on them.
	committed := n.snapshot
	n.log = nil
	if err := n.j.Missing(committed, live.visit, live.fetchInto(n.j)); err != nil {
		return errors.Join(err, errInstalling{live, index})
	}
	n.live, n.snapshot = live, index
	return n.deleteRange(1, index)
}

// errInstalling is the snapshot that a node has to go on fetching after a crash.
type errInstalling struct {
	live  contents
	index uint64
}

func (errInstalling) Error() string { return "installing a snapshot" }

// resumeInstall finishes what a crash cut short, without faults.
func (n *node) resumeInstall(err error) {
	installing, ok := errors.AsType[errInstalling](err)
	if !ok {
		return
	}
	options := small
	options.SnapshotIndex = n.snapshot
	j, _, err := Open(n.fs, n.dir, options)
	must(n.t, err)
	n.live.check(n.t, j)
	must(n.t, j.Missing(n.snapshot, installing.live.visit, installing.live.fetchInto(j)))
	n.live, n.snapshot = installing.live, installing.index
	kill(j)
}

func (n *node) reopen() error {
	err := n.j.Close()
	if n.j = nil; err != nil {
		return err
	}
	return n.open(false)
}

func (n *node) recover(cause error, loss *faulty.Loss, crashAgainAt int) {
	if cause != nil && !n.fs.Crashed() {
		n.t.Fatalf("%v", cause)
	}
	torn := loss != nil && loss.Tear
	n.crash(loss)
	n.resumeInstall(cause)
	n.fs.Set(faulty.Faults{CrashAt: crashAgainAt})
	if err := n.open(torn); err != nil && !errors.Is(err, faulty.ErrCrashed) {
		n.t.Fatalf("%v", err)
	} else if n.fs.Crashed() {
		n.crash(loss)
		must(n.t, n.open(torn))
	}
	n.fs.Set(faulty.Faults{})
}

// verify wants a closed journal to be sound.
func (n *node) verify() {
	must(n.t, n.j.Close())
	report, err := Verify(n.fs, n.dir, n.snapshot, n.live.visit)
	if must(n.t, err); len(report.Damage)+len(report.Repaired) > 0 || report.Blobs != int64(len(n.live)) {
		n.t.Fatalf("%d blobs of %d, damage %v, %v", report.Blobs, len(n.live), report.Damage, report.Repaired)
	}
}

func shrinkSortWindow(t *testing.T) {
	old := sortWindow
	sortWindow = 8
	t.Cleanup(func() { sortWindow = old })
}

func TestAgainstAModel(t *testing.T) {
	shrinkSortWindow(t)
	root := t.TempDir()
	layouts := rapid.SampledFrom([][]int{{}, {20}, {100, 100, 100}, {30, 3000}, {4028}, {9000, 9000}})
	upTo := func(t *rapid.T, limit uint64, label string) uint64 { return rapid.Uint64Range(0, limit).Draw(t, label) }
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(root))
		n := newNode(t, root)
		defer func() { n.crash(nil) }()
		must(t, n.open(false))
		action := func(do func(*rapid.T) error) func(*rapid.T) {
			return func(t *rapid.T) {
				crashes := upTo(t, 3, "crashes") == 3
				if crashes {
					n.fs.Set(faulty.Faults{CrashAt: rapid.IntRange(0, 20).Draw(t, "crash at")})
				}
				if err := do(t); err != nil || crashes {
					loss := rapid.SampledFrom([]*faulty.Loss{nil, {}, {Tear: true, Seed: upTo(t, 1<<20, "seed")}}).Draw(t, "loss")
					n.recover(err, loss, rapid.IntRange(0, 20).Draw(t, "crash again at"))
				}
			}
		}
		store := action(func(t *rapid.T) error {
			return n.store(1+int(upTo(t, 4, "count")), rapid.Bool().Draw(t, "async"), layouts.Draw(t, "layout")...)
		})
		t.Repeat(map[string]func(*rapid.T){
			"store": store, "store more": store, "store even more": store,
			"overrule": action(func(t *rapid.T) error { return n.overrule(upTo(t, 8, "count")) }),
			"snapshot": action(func(t *rapid.T) error {
				return n.takeSnapshot(upTo(t, 3, "behind"), upTo(t, 3, "trail"), 1+upTo(t, 5, "keep"), 1+upTo(t, 9, "drop"))
			}),
			"install": action(func(t *rapid.T) error { return n.install(1+upTo(t, 3, "ahead"), layouts.Draw(t, "layout")...) }),
			"upkeep":  action(func(*rapid.T) error { n.j.witness(); return n.j.upkeep() }),
			"reopen":  action(func(*rapid.T) error { return n.reopen() }),
			"":        func(*rapid.T) { n.check() },
		})
		n.verify()
	})
}

// script goes through appends, rotation, reuse, truncation, collection, merging, import and a restart.
func (n *node) script() error {
	store := func(count int, sizes ...int) func() error {
		return func() error { return n.store(count, false, sizes...) }
	}
	upkeep := func() error { return n.j.upkeep() }
	for _, step := range []func() error{
		func() error { return n.open(false) },
		store(1, 50), store(3, 50, 6000), upkeep, store(3, 50, 6000), store(2, 50, 6000), upkeep,
		func() error { return n.overrule(3) },
		store(2, 50, 9000), store(2, 50, 9000), store(2, 50, 50),
		func() error { return n.takeSnapshot(1, 1, 4, 9) },
		func() error { n.j.witness(); return upkeep() },
		store(4, 50, 50), store(1, 50, 50),
		func() error { return n.install(2, 50, 50) },
		store(2, 300),
		n.reopen,
		func() error { return n.takeSnapshot(0, 0, 1, 2) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func TestACrashAtEveryStep(t *testing.T) {
	for name, loss := range map[string]*faulty.Loss{"kill": nil, "lose": {}, "tear": {Tear: true}, "tear otherwise": {Tear: true, Seed: 1 << 32}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			for step, done := 1, false; !done; step++ {
				must(t, os.RemoveAll(root))
				n := newNode(atStep{t, step}, root)
				n.fs.Set(faulty.Faults{CrashAt: step})
				err := n.script()
				if done = !n.fs.Crashed(); loss != nil {
					loss.Seed++
				}
				n.recover(err, loss, step%17)
				must(n.t, n.store(2, false, 70))
				must(n.t, n.takeSnapshot(0, 1, 1, 7))
				n.recover(nil, &faulty.Loss{}, 0)
				n.verify()
			}
		})
	}
}

type atStep struct {
	*testing.T
	step int
}

func (t atStep) Fatalf(format string, args ...any) {
	t.Helper()
	t.T.Fatalf("crash at step %d: %s", t.step, fmt.Sprintf(format, args...))
}
