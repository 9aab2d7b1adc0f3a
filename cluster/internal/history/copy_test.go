package history

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

func listen(t *testing.T, n *node, id string) (*link.Endpoint, link.Peer) {
	t.Helper()
	e, err := link.Listen("127.0.0.1:0", "", link.DialTCP)
	if err != nil {
		t.Fatal(err)
	}
	e.Identify(id, "blue")
	e.Handle(LinkKind, n.Serve)
	e.Start()
	t.Cleanup(func() {
		e.Close()
		e.Wait()
	})
	return e, link.Peer{ID: id, Address: e.Addr().String()}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !wake.Until(t.Context(), time.Minute, time.Millisecond, holds) {
		t.Fatal("still waiting for", what)
	}
}

func (n *node) isSettled() bool { return n.copier.settled.Load() == n.copier.asked.Load() }

func (n *node) copyWith(t *testing.T, peers ...link.Peer) (stop func()) {
	t.Helper()
	return n.copyAmong(t, func() ([]link.Peer, bool) { return peers, true })
}

func (n *node) copyAmong(t *testing.T, others func() ([]link.Peer, bool)) (stop func()) {
	t.Helper()
	endpoint, _ := listen(t, n, "own")
	ctx, cancel := context.WithCancel(t.Context())
	var copying sync.WaitGroup
	copying.Go(func() { n.Copy(ctx, endpoint, others) })
	return func() {
		cancel()
		copying.Wait()
	}
}

// fillFrom returns once the node has what it knew to lack.
func (n *node) fillFrom(t *testing.T, other *node) {
	t.Helper()
	_, peer := listen(t, other, "other")
	defer n.copyWith(t, peer)()
	await(t, "the copy", n.isSettled)
}

func TestANodeCopiesWhatASnapshotSparedIt(t *testing.T) {
	s := newStory(8 << 20)
	leader, late := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	leader.pass(100)
	late.apply(true)
	leader.pass(2000)
	late.apply(false)
	leader.pass(100)
	late.apply(true)
	if _, gaps := late.coverage(); len(gaps) != 1 {
		t.Fatalf("before copying it knows of the gaps %v", gaps)
	}
	late.fillFrom(t, leader)
	late.wantAll()
}

func TestANodeThatKnowsNoMembersYetDoesNotTakeItselfForAlone(t *testing.T) {
	s := newStory(8 << 20)
	leader, healed := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	leader.pass(100)
	healed.apply(false)
	_, peer := listen(t, leader, "other")
	asked := 0
	defer healed.copyAmong(t, func() ([]link.Peer, bool) {
		if asked++; asked == 1 {
			return nil, false
		}
		return []link.Peer{peer}, true
	})()
	await(t, "the copy", healed.isSettled)
	healed.wantAll()
}

func TestAnErasureThatANodeMissedReachesIt(t *testing.T) {
	s := newStory(8 << 20)
	leader, late := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	leader.pass(300)
	late.apply(true)
	s.erase(222)
	leader.pass(10)
	late.apply(false)
	late.fillFrom(t, leader)
	late.wantErased(222)
}

func TestADamagedFileIsReportedAndCopiedAgain(t *testing.T) {
	s := newStory(8 << 20)
	sound, hit := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	sound.pass(2000)
	hit.apply(true)
	hit.Close()
	path := hit.Messages.path(&hit.Messages.files()[0])
	data, err := os.ReadFile(path)
	if data[len(data)/3] ^= 1; errors.Join(err, os.WriteFile(path, data, 0o600)) != nil {
		t.Fatal("cannot damage", path)
	}
	hit.start()
	hit.apply(true)
	if err := hit.Messages.Search(t.Context(), Query{}, func(*Event) error { return nil }); !errors.Is(err, errDamaged) {
		t.Fatalf("a search of a damaged file: %v", err)
	}
	hit.CatchUp()
	hit.fillFrom(t, sound)
	hit.wantAll()
}

func TestWhatGaveWayToAFullDiskIsCopiedBack(t *testing.T) {
	s, fs := newStory(8<<20), faultyDisk(t, t.TempDir())
	sound, full := newNode(t, s, disk.OS), newNode(t, s, fs)
	sound.pass(1500)
	full.apply(true)
	fs.Set(faulty.Faults{Capacity: 2 * full.options.Reserve})
	sound.pass(100)
	full.apply(true)
	fs.Set(faulty.Faults{})
	sound.pass(100)
	full.apply(true)
	full.fillFrom(t, sound)
	full.wantAll()
}

func TestCopyingWaitsForTheMemberWithTheLastCopy(t *testing.T) {
	s := newStory(8 << 20)
	sound, wiped, alsoWiped := newNode(t, s, disk.OS), newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	sound.pass(500)
	wiped.apply(false)
	alsoWiped.apply(false)
	_, near := listen(t, alsoWiped, "near")
	away, far := listen(t, sound, "far")
	away.Withdraw(LinkKind)
	defer wiped.copyWith(t, near, far)()
	await(t, "the answer of the one member", func() bool { return !wiped.Copying() })
	away.Handle(LinkKind, sound.Serve)
	await(t, "the answer of the other", wiped.isSettled)
	wiped.wantAll()
}

func TestAGapIsClosedAtTheSizeLimit(t *testing.T) {
	s := newStory(1 << 20)
	leader, late := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	for range 20 {
		leader.pass(100)
		late.apply(true)
	}
	leader.pass(300)
	late.apply(false)
	leader.pass(10)
	late.apply(true)
	late.fillFrom(t, leader)
	if _, gaps := late.coverage(); len(gaps) > 0 {
		t.Errorf("the gaps %v are left", gaps)
	}
	late.wantStory(2001)
}

func TestWhatGaveWayInPartIsCopiedBack(t *testing.T) {
	s, fs := newStory(8<<20), faultyDisk(t, t.TempDir())
	sound, tight := newNode(t, s, disk.OS), newNode(t, s, fs)
	for range 3 {
		sound.pass(1000)
		tight.apply(true)
	}
	fs.Set(faulty.Faults{Capacity: 2*tight.options.Reserve + 3<<20})
	tight.apply(true)
	if since, _ := tight.coverage(); since <= testStart+1 || tight.ShortOfSpace() {
		t.Fatalf("it has all since %d, and is short of space: %v", since, tight.ShortOfSpace())
	}
	fs.Set(faulty.Faults{})
	tight.apply(true)
	tight.fillFrom(t, sound)
	tight.wantAll()
}

func TestWhatAClockThatWasAheadDroppedIsNeitherClaimedNorPassedOn(t *testing.T) {
	s := newStory(8 << 20)
	sound, hasty, wiped := newNode(t, s, disk.OS), newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	s.add(func(b *fsm.Batch) { b.KeepHistory(orders, "queue://orders", 3*keptFor.Milliseconds()) })
	sound.pass(1000)
	hasty.apply(true)
	s.add(func(b *fsm.Batch) { b.KeepHistory(orders, "queue://orders", keptFor.Milliseconds()) })
	sound.pass(1000)
	hasty.skew = 2 * keptFor
	hasty.apply(true)
	wiped.apply(false)
	wiped.fillFrom(t, hasty)
	hasty.skew = 0
	hasty.apply(true)
	for _, n := range []*node{hasty, wiped} {
		if _, gaps := n.coverage(); len(gaps) != 1 {
			t.Errorf("it tells of the gaps %v", gaps)
		}
	}
	hasty.fillFrom(t, sound)
	hasty.wantStory(2000)
}

func TestAFileThatHasShrunkSinceItWasListedIsNotSent(t *testing.T) {
	n := newNode(t, newStory(roomy), disk.OS)
	n.pass(100)
	file := n.Messages.files()[0]
	if err := send(nil, n.Messages, request{File: file.From, From: file.From, Through: file.Through + 1}); !errors.Is(err, errFileGone) {
		t.Error(err)
	}
}

func TestCopyingPausesWhileTheDiskFails(t *testing.T) {
	fs := faultyDisk(t, t.TempDir())
	n := newNode(t, newStory(8<<20), fs)
	n.pass(100)
	fs.Set(faulty.Faults{FailSyncs: true, FailWrites: true})
	n.pass(100)
	n.copier.want()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	rounds := 0
	n.Copy(ctx, nil, func() ([]link.Peer, bool) {
		if rounds++; rounds < 10 {
			n.pass(1) // which cannot be written either
		}
		stop()
		return nil, true
	})
	if rounds != 1 {
		t.Errorf("%d rounds followed each other without a pause", rounds)
	}
}
