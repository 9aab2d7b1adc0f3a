package sim

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
)

const stableStore = dataDir + "/stable.db"

// tamper changes the files of the killed victim, and starts it again. One time in three it loses power while it heals.
func (f *fault) tamper(change func(memdisk.Image)) {
	f.victim.kill()
	f.victim.tampered.Store(true)
	files := f.victim.disk.Copy(dataDir)
	change(files)
	f.victim.disk.Restore(dataDir, files)
	f.hold()
	if f.victim.start(); f.random.IntN(3) == 0 {
		f.cutPowerWithin(120)
		f.victim.start()
	}
}

func wipe(f *fault) { f.tamper(func(files memdisk.Image) { clear(files) }) }

// spoil removes one of the files that match, cuts it short, or flips a bit where aim says.
func (f *fault) spoil(aim func(data []byte) int, patterns ...string) {
	f.tamper(func(files memdisk.Image) {
		var paths []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			matches := func(pattern string) bool { ok, _ := path.Match(dataDir+"/"+pattern, name); return ok }
			if slices.ContainsFunc(patterns, matches) && len(bytes.Trim(files[name], "\x00")) > 0 {
				paths = append(paths, name)
			}
		}
		if f.missed = len(paths) == 0; f.missed {
			return
		}
		name := pick(f.random, paths)
		switch offset := aim(files[name]); f.random.IntN(4) {
		case 0:
			f.notef("removing %s", name)
			delete(files, name)
		case 1:
			f.notef("cutting %s at %d", name, offset)
			files[name] = files[name][:offset]
		default:
			f.notef("flipping a bit at %d of %s", offset, name)
			files[name][offset] ^= 1 << f.random.IntN(8)
		}
	})
}

func (f *fault) anywhere(data []byte) int { return f.random.IntN(len(data)) }

// damageJournal aims at the first bytes of a write, as most of a segment is padding.
func damageJournal(f *fault) {
	f.spoil(func(data []byte) int {
		before := len(data)
		if f.either() {
			before = f.anywhere(data)
		}
		write := bytes.LastIndex(data[:before], []byte("FRYS\x01\x00\x01\x00"))
		if write < 0 {
			return f.anywhere(data)
		}
		return min(write+f.random.IntN(80), len(data)-1)
	}, "journal/*.segment", "journal/*.pack", "journal/manifest.*")
}

func damageSnapshot(f *fault)    { f.spoil(f.anywhere, "snapshots/*.snap") }
func damageStableStore(f *fault) { f.spoil(f.anywhere, "stable.db") }

// tearStableStore leaves the start of the record, and the rest of an earlier one.
func tearStableStore(f *fault) {
	f.tamper(func(files memdisk.Image) {
		now, old := files[stableStore], f.images[f.victim][stableStore]
		if len(now) == 0 {
			f.missed = true
			return
		}
		edge := f.anywhere(now)
		torn := slices.Concat(now[:edge], old[min(edge, len(old)):])
		if bytes.Equal(torn, now) || bytes.Equal(torn, old) {
			torn = now[:edge]
		}
		files[stableStore] = torn
	})
}

// damageBody rots a message that nobody reads, under a running node, and expects a sound copy to appear there.
func damageBody(f *fault) {
	label := traffic.Label(history.ID{Stream: "cold", Number: 1 + f.random.IntN(traffic.ColdMessages)})
	f.victim.tampered.Store(true)
	if f.missed = f.victim.disk.Rot(label) == 0; f.missed {
		return
	}
	f.hold()
	healed := func() error {
		// A node stops if it has yet to apply the entry that holds the body.
		if status := f.victim.exitStatus(); status != nil && strings.Contains(status.Error(), "restart this node") {
			f.victim.start()
		}
		if !f.victim.disk.Holds(label) {
			return fmt.Errorf("%s has not healed %s", f.victim.name, label)
		}
		return nil
	}
	f.eventually(healed)
}

// putBack replaces a folder by what it held a while ago, as going back to a disk image does.
func putBack(folder string) func(*fault) {
	return func(f *fault) {
		f.restoreImage(folder)
		f.hold()
		f.victim.start()
	}
}

func (f *fault) restoreImage(folder string) {
	f.victim.kill()
	f.victim.tampered.Store(true)
	f.victim.disk.Restore(folder, f.images[f.victim])
}

// putBackWithoutLeader leaves the last confirmations with the leader and as few followers as will do.
// One of those then forgets them, and is left with the nodes that never had them, whom it must not help to elect.
func putBackWithoutLeader(f *fault) {
	leader, _ := f.leader()
	voters := slices.DeleteFunc(f.except(leader), func(n *node) bool { return n.standby.Load() })
	if f.missed = leader == nil; f.missed {
		return
	}
	f.victim = voters[0]
	f.claim(f.victim)
	behind := voters[len(voters)-(f.voters-1)/2:]
	part := func(some []*node) (lift func()) {
		var rules []memnet.Rule
		for _, n := range some {
			rules = append(rules, between(n, f.except(some...), memnet.Rule{Cut: true})...)
		}
		return f.network.Impose(rules...)
	}
	lift := part(behind)
	f.sleep(2 * time.Second)
	f.restoreImage(dataDir)
	lift()
	defer part(append(behind, f.victim))()
	f.victim.start()
	f.hold()
}
