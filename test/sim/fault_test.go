package sim

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
)

// momentPatience is how long a fault waits for its moment, beyond the time that the fault before it is held.
const momentPatience = 3 * time.Second

// fault is a step as it is played, in a goroutine of its own. All its choices come from its own source.
type fault struct {
	*group
	step
	random *rand.Rand
	before *fault // in its round
	images map[*node]memdisk.Image

	// admitNext lets the round's next fault look out for its moment. Holding does that too.
	admitNext func()
	probe     probe // nil unless the round leaves a majority

	victim *node
	claims []*node

	reached bool // its moment came
	served  bool // the cluster confirmed a send while it lasted
	missed  bool // it found nothing to strike
}

// probe fails the run unless a cluster serves in spite of its faults. It reports whether it has had a send confirmed.
type probe func(*group) bool

// playRound returns once all faults of a round are lifted. begin is what brings the first one's moment about.
func (w *world) playRound(steps round, probe probe, begin func()) (faults []*fault) {
	images := w.takeImages(steps)
	var playing sync.WaitGroup
	var admit func(rest round, before *fault)
	admit = func(rest round, before *fault) {
		if len(rest) == 0 {
			return
		}
		f := &fault{group: w.near, step: rest[0], random: rand.New(rand.NewPCG(rest[0].seed, 0)), before: before, images: images}
		if f.beyondBridge && w.far != nil {
			f.group = w.far
		}
		if steps.outage() <= (w.voters-1)/2 {
			f.probe = probe
		}
		f.admitNext = sync.OnceFunc(func() { admit(rest[1:], f) })
		faults = append(faults, f)
		come := w.moments.next(f.at)
		playing.Go(func() { f.await(come) })
	}
	admit(steps, nil)
	begin()
	playing.Wait()
	return faults
}

// takeImages copies the disks if a step needs that. It then lets the nodes see each other get beyond the copies.
func (w *world) takeImages(steps round) map[*node]memdisk.Image {
	if !slices.ContainsFunc(steps, func(s step) bool { return s.kind.needsImage }) {
		return nil
	}
	images := map[*node]memdisk.Image{}
	for _, n := range w.nodes {
		images[n] = n.disk.Copy(dataDir)
	}
	w.sleep(3 * time.Second)
	return images
}

// await plays the fault at its moment, or later if that does not come.
func (f *fault) await(come <-chan *node) {
	defer f.admitNext()
	patience := momentPatience
	if f.at.isAtFounding() || f.before != nil {
		patience += momentPatience
	}
	if f.before != nil {
		patience += f.before.length
	}
	var protagonist *node
	select {
	case protagonist = <-come:
		f.reached = true
	case <-time.After(patience):
	}
	if f.missed = !f.sleep(f.delay) || !f.chooseVictim(protagonist); f.missed {
		return
	}
	f.notef("%v: %s (the moment came: %t)", f.step, f.victim.name, f.reached)
	f.kind.play(f)
	f.notef("fault %d is lifted", f.number)
	f.release()
	f.moments.announce(recovery, f.victim)
}

// chooseVictim claims the node that the step aims at, or else any that is free.
func (f *fault) chooseVictim(protagonist *node) bool {
	leader, _ := f.leader()
	var candidates []*node
	switch {
	case f.kind.atFollower:
	case (f.target == theProtagonist || f.target == theLeader && leader == nil) && slices.Contains(f.members, protagonist):
		candidates = append(candidates, protagonist)
	case f.target != aFollower && leader != nil:
		candidates = append(candidates, leader)
	}
	followers := f.except(leader, protagonist)
	f.random.Shuffle(len(followers), func(i, j int) { followers[i], followers[j] = followers[j], followers[i] })
	for _, n := range slices.Concat(candidates, followers, f.members) {
		if spared := f.kind.destroys && f.before.hasDestroyed(n); !spared && f.claim(n) {
			f.victim = n
			return true
		}
	}
	return false
}

// hasDestroyed looks at a fault and those before it. Such a node may have a new identity, and its image be that of a removed member.
func (f *fault) hasDestroyed(n *node) bool {
	return f != nil && (f.kind.destroys && f.victim == n || f.before.hasDestroyed(n))
}

func (f *fault) claim(n *node) bool {
	free := n.claimed.CompareAndSwap(false, true)
	if free {
		f.claims = append(f.claims, n)
	}
	return free
}

func (f *fault) release() {
	for _, n := range f.claims {
		n.claimed.Store(false)
	}
	f.claims = nil
}

// hold lets the fault last. If a majority is sound meanwhile, it lasts until a send has been confirmed.
func (f *fault) hold() {
	f.admitNext()
	if f.sleep(f.length); f.probe != nil {
		f.served = f.probe(f.group)
	}
}

func (f *fault) upTo(limit time.Duration) time.Duration { return upTo(f.random, limit) }

func (f *fault) either() bool { return f.random.IntN(2) == 0 }

// tears is the source with which a power cut mostly tears writes. It is nil if they are simply lost.
func (f *fault) tears() *rand.Rand {
	if f.random.IntN(4) == 0 {
		return nil
	}
	return f.random
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
