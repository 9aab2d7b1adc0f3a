package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
)

// A clock that jumps makes the times of lost events hard to tell. They must still never lie in what a node claims.
func TestNoLostEventLiesInTheCoverageWhateverTheClockDoes(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, s, fs := rand.New(rand.NewPCG(seed, 0)), newStory(roomy), faultyDisk(t, t.TempDir())
			sound, hit := newNode(t, s, disk.OS), newNode(t, s, fs)
			for range 8 {
				s.now += []int64{1, 1, -60_000, 60_000}[random.IntN(4)]
				sound.pass(1)
				hit.apply(true)
				s.now += 10 // The loss takes a while.
				sound.pass(1)
				fs.Set([]faulty.Faults{{}, {}, {FailWrites: true}, {Capacity: 2 * hit.options.Reserve}}[random.IntN(4)])
				hit.apply(random.IntN(4) > 0)
				fs.Set(faulty.Faults{})
				s.now += 10
				hit.wantTrueCoverage(sound)
			}
		})
	}
}

func (n *node) wantTrueCoverage(sound *node) {
	n.t.Helper()
	since, gaps := n.coverage()
	has := n.find(Query{})
	err := sound.Messages.Search(n.t.Context(), Query{}, func(e *Event) error {
		claimed := since != 0 && e.Time > since && !slices.ContainsFunc(gaps, func(gap Span) bool { return gap.From <= e.Time && e.Time <= gap.To })
		if name := fmt.Sprint(e.Kind, " ", e.Message.CorrelationID); claimed && !slices.Contains(has, name) {
			return fmt.Errorf("it lacks %q of %d, and claims all since %d but for %v", name, e.Time, since, gaps)
		}
		return nil
	})
	if err != nil {
		n.t.Fatal(err)
	}
}

func TestASnapshotThatEndsWithAChangeOfMembersLeavesNoGap(t *testing.T) {
	n := newNode(t, newStory(roomy), disk.OS)
	n.pass(10)
	options := n.options
	options.Applied = n.state.Index() + 1
	n.Passed(options.Applied)
	n.Close()
	n.Recorder = Open(options)
	n.wantAll()
}

func TestASearchFailsIfAFileWentAndCameBackMeanwhile(t *testing.T) {
	s := newStory(8 << 20)
	sound, n := newNode(t, s, disk.OS), newNode(t, s, disk.OS)
	for range 3 {
		sound.pass(1000)
		n.apply(true)
	}
	files := n.Messages.files()
	var steps int
	err := n.Messages.Search(t.Context(), Query{}, func(e *Event) error {
		if steps == 0 {
			n.Messages.drop(files[1])
			steps++
		} else if steps == 1 && e.At.file == files[2].From {
			n.copier.want()
			n.fillFrom(t, sound)
			steps++
		}
		return nil
	})
	if !errors.Is(err, ErrChanged) {
		t.Error(err)
	}
}
