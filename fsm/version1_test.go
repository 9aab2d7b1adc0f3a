package fsm_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// version1Digest is what this file gives with the first release, whose exported names are all that it uses.
const version1Digest = "db2093f9968095bf9d03747ca77b11880c5f2c20b9389bac380082db9e8ae9ee"

// A cluster that is being upgraded has replicas of both releases, so under version 1 of the rules they have to agree to the byte.
func TestVersion1OfTheRulesGivesTheSnapshotsOfTheFirstRelease(t *testing.T) {
	script := &randomRecords{Rand: rand.New(rand.NewPCG(1, 2))}
	steady, restarting, digest := fsm.New(), fsm.New(), sha256.New()
	var (
		term, number uint64 = 1, 0
		held         *fsm.View
	)
	for index := uint64(1); index <= 400; index++ {
		if number++; script.IntN(60) == 0 {
			term, number = term+1, 1
		}
		b := fsm.NewBatch(term, number, nil)
		script.fill(b)
		entry := fsm.Entry{Index: index, Term: term, Data: b.Seal(int64(index))}
		var effects []fsm.Effect
		for _, s := range []*fsm.State{restarting, steady} {
			effects = effects[:0]
			if _, err := s.Apply(entry, &effects); err != nil {
				t.Fatal(err)
			}
		}
		script.learn(effects)
		if index%25 == 5 {
			held = steady.View()
		}
		if index%25 != 0 {
			continue
		}
		digest.Write(snapshotOf(t, held))
		want, got := snapshotOf(t, steady.View()), snapshotOf(t, restarting.View())
		if digest.Write(want); !bytes.Equal(got, want) {
			t.Fatalf("at entry %d, a replica that starts from snapshots differs", index)
		}
		var err error
		if restarting, err = fsm.Restore(bytes.NewReader(got)); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprintf("%x", digest.Sum(nil)); got != version1Digest {
		t.Errorf("the snapshots have the digest %s", got)
	}
}

func snapshotOf(t *testing.T, v *fsm.View) []byte {
	defer v.Release()
	var out bytes.Buffer
	if _, err := v.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// randomRecords writes every kind of record of version 1, with enough producers and targets to reach the code for many.
type randomRecords struct {
	*rand.Rand
	stored  []fsm.Settlement
	uploads fsm.StageID
}

const (
	namedQueues   = 12
	subscriptions = 40
)

func (x *randomRecords) learn(effects []fsm.Effect) {
	for _, e := range effects {
		if e.Kind == fsm.Stored && x.IntN(4) == 0 {
			x.stored = append(x.stored, fsm.Settlement{Queue: e.Queue, ID: e.ID})
		}
	}
}

func (x *randomRecords) queue() fsm.QueueID {
	return fsm.QueueID(1 + x.IntN(namedQueues+subscriptions))
}
func (x *randomRecords) stage() fsm.StageID { return fsm.StageID(max(x.IntN(12)-8, 0)) }
func (x *randomRecords) word() string       { return []string{"", "a", "a\x00", "ab", "b"}[x.IntN(5)] }

func (x *randomRecords) producer() string {
	return fmt.Sprint("producer ", x.IntN([]int{5, 300, 30000}[x.IntN(3)]))
}

func (x *randomRecords) destination() message.Destination {
	return message.Destination{Kind: message.DestinationKind(1 + x.IntN(3)), Name: fmt.Sprint("d.", x.IntN(4))}
}

func (x *randomRecords) fill(b *fsm.Batch) {
	for range 120 {
		x.send(b)
	}
	for range 30 {
		x.other(b)
	}
	if x.IntN(12) == 0 {
		b.Tick(uint64(9 + x.IntN(4)))
	}
}

func (x *randomRecords) send(b *fsm.Batch) {
	s := &fsm.Send{
		Priority: uint8(x.IntN(2)), Deadline: int64(max(x.IntN(40)-35, 0)), Group: uint32(max(x.IntN(40)-37, 0)), KeepDuplicateIDs: 3 * x.IntN(20),
		Identity: fsm.Identity{Producer: x.producer(), Sequence: x.Uint64N(300), Duplicate: fsm.DuplicateID{byte(max(x.IntN(900)-800, 0))}},
		Routes:   []fsm.Route{{Destination: x.destination(), Targets: []fsm.Target{{Queue: x.queue()}}, Retain: x.IntN(9) == 0}},
	}
	if x.IntN(25) == 0 {
		s.Routes[0].Targets = nil
		for id := range fsm.QueueID(subscriptions) {
			if id > 5 || x.IntN(50) > 0 {
				s.Routes[0].Targets = append(s.Routes[0].Targets, fsm.Target{Queue: namedQueues + 1 + id, Marked: id < 3 && x.IntN(30) == 0})
			}
		}
	}
	if x.IntN(200) == 0 {
		x.uploads++
		s.Upload = 100 + x.uploads
		b.Part(s.Upload, []byte("rest"))
	}
	b.In(x.stage()).Send(s, nil, []byte(x.word()))
}

func (x *randomRecords) other(b *fsm.Batch) {
	m := fsm.Settlement{Queue: x.queue()}
	if len(x.stored) > 0 {
		m = x.stored[x.IntN(len(x.stored))]
	}
	switch stage := fsm.StageID(1 + x.IntN(3)); x.IntN(16) {
	case 0, 1:
		d := fsm.Declaration{ID: x.queue(), Destination: x.destination(), Filters: []fsm.Filter{{Pattern: x.word()}}}
		if d.ID > namedQueues {
			d.Role = fsm.Subscription
		}
		b.Declare(d)
	case 2:
		if id := x.queue(); id < namedQueues+3 {
			b.Drop(id)
		}
	case 3:
		b.Mark(m.Queue, m.ID, m.ID+1000)
	case 4:
		b.In(x.stage()).Fail(m.Queue, m.ID, int64(x.IntN(2)))
	case 5:
		b.In(x.stage()).Move(&fsm.Move{Queue: m.Queue, ID: m.ID, Targets: []fsm.Target{{Queue: x.queue()}}, Death: fsm.Death{Reason: x.word()}})
	case 6:
		b.In(x.stage()).SetNote(x.word(), x.word(), x.word())
	case 7:
		b.CopyRetained(x.destination().Name, x.queue())
		b.In(x.stage()).ClearRetained(x.destination().Name)
	case 8, 9:
		b.CloseProducer(x.producer())
	case 10:
		switch x.IntN(8) {
		case 0:
			b.Abort(stage)
		case 1:
			b.DropNotes(x.word())
		case 2, 3:
			b.Prepare(stage, fmt.Sprint("xid", stage), x.word())
		case 4, 5:
			b.Commit(stage)
		}
	default:
		b.In(x.stage()).Remove(m.Queue, m.ID)
	}
}
