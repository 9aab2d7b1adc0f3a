package fsm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/fsm/message"
)

func topicNamed(name string) message.Destination {
	return message.Destination{Kind: message.Topic, Name: name}
}

// repeat applies n records, a thousand to an entry, and keeps no entry.
func (l *testLog) repeat(n int, record func(b *Batch, i int)) {
	for first := 0; first < n; first += 1000 {
		l.apply(func(b *Batch) {
			for i := first; i < min(first+1000, n); i++ {
				record(b, i)
			}
		})
		l.entries[len(l.entries)-1] = nil
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// standing are the things of which a state may hold many, with the most bytes that each may take.
var standing = map[string]struct {
	most   int64
	record func(b *Batch, i int)
}{
	"messages": {30, func(b *Batch, _ int) { b.Send(plainSend(), nil, nil) }},
	"staged sends": {16, func(b *Batch, i int) {
		s := plainSend()
		s.Identity = Identity{Producer: "ID:some-host-41234-1700000000000-1:1:1:1", Sequence: uint64(i)}
		b.In(1).Send(s, nil, nil)
	}},
	"queues": {500, func(b *Batch, i int) {
		b.Declare(Declaration{ID: QueueID(i + 2), Destination: topicNamed(fmt.Sprint("q", i))})
	}},
	"retained topics": {170, func(b *Batch, i int) {
		b.Send(&Send{Routes: []Route{{Destination: topicNamed(fmt.Sprint("dev.", i, ".state")), Retain: true}}}, nil, nil)
	}},
	"producers": {220, func(b *Batch, i int) {
		b.Send(&Send{Identity: Identity{Producer: fmt.Sprint("ID:some-host-41234-1700000000000-1:1:1:", i)}, Routes: []Route{{Destination: testDestinations[0]}}}, nil, nil)
	}},
	"notes":    {170, func(b *Batch, i int) { b.SetNote("space", fmt.Sprint("client ", i), "value") }},
	"branches": {330, func(b *Batch, i int) { b.Prepare(StageID(i+1), fmt.Sprint("1:abcdef:", i), "") }},
	"duplicate ids": {80, func(b *Batch, i int) {
		id := DuplicateID{1, byte(i), byte(i >> 8)}
		b.Send(&Send{Identity: Identity{Duplicate: id}, KeepDuplicateIDs: 1 << 20, Routes: []Route{{Destination: testDestinations[0]}}}, nil, nil)
	}},
}

func TestWhatStandsByIsSmallEstimatedAndNotCopiedByAView(t *testing.T) {
	const n = 30_000
	for name, kind := range standing {
		l, before := logWithQueue(t), liveHeap()
		l.repeat(n, kind.record)
		l.state.View().Release()
		real, estimate := liveHeap()-before, l.state.Memory()
		if real > n*kind.most || estimate < real*2/3 || estimate > real*3/2 {
			t.Errorf("%s take %d bytes each, and are estimated at %d", name, real/n, estimate/n)
		}
		allocations := testing.AllocsPerRun(3, func() {
			view := l.state.View()
			defer view.Release()
			l.apply(func(b *Batch) { kind.record(b, n) })
		})
		if allocations > 150 {
			t.Errorf("%s: a view and a change make %v allocations", name, allocations)
		}
	}
}

func TestAbsentSubscribersShareTheMemoryOfTheirMessages(t *testing.T) {
	const subscribers, messages = 500, 600
	l, send := logWithQueue(t), &Send{Routes: []Route{{}}}
	l.repeat(subscribers, func(b *Batch, i int) {
		b.Declare(Declaration{ID: QueueID(i + 2), Role: Subscription})
		send.Routes[0].Targets = append(send.Routes[0].Targets, Target{Queue: QueueID(i + 2)})
	})
	before := liveHeap()
	l.repeat(messages, func(b *Batch, _ int) { b.Send(send, nil, nil) })
	if each := (liveHeap() - before) / (subscribers * messages); each > 3 || l.state.Messages() != subscribers*messages {
		t.Errorf("%d copies take %d bytes each", l.state.Messages(), each)
	}
}

func TestForgottenProducersGiveTheirMemoryBack(t *testing.T) {
	l := logWithQueue(t)
	empty := l.state.Memory()
	l.repeat(2*sweptPerTick, standing["producers"].record)
	for range 5 {
		l.apply(func(b *Batch) { b.Tick(1) })
	}
	if l.state.Producers() != 0 || l.state.Memory() != empty {
		t.Errorf("%d producers are left, in %d bytes", l.state.Producers(), l.state.Memory()-empty)
	}
}

func searchRetained(s *State, pattern string, budget int) (topics []string, looked int) {
	for search := (RetainedSearch{Pattern: pattern}); !search.Done(); {
		room := 2
		looked += search.Continue(s, budget, func(topic string, _ Ref) bool {
			if room--; room >= 0 {
				topics = append(topics, topic)
			}
			return room >= 0
		})
	}
	return topics, looked
}

func TestARetainedSearchFindsWhatItsPatternCovers(t *testing.T) {
	names := func(segments ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(segments), 1, 4), func(s []string) string { return strings.Join(s, ".") })
	}
	rapid.Check(t, func(t *rapid.T) {
		s, pattern := New(), names("", "a", "a-", "ab", "b", "*", "*", ">").Draw(t, "pattern")
		for _, topic := range rapid.SliceOfN(names("", "a", "a-", "a!", "a/", "ab", "b"), 200, 400).Draw(t, "topics") {
			s.retain(topic, new(Ref))
		}
		var want []string
		for topic := range s.Retained() {
			if topicNamed(pattern).Covers(topicNamed(topic)) {
				want = append(want, topic)
			}
		}
		if got, _ := searchRetained(s, pattern, rapid.IntRange(1, 50).Draw(t, "budget")); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestARetainedSearchSkipsWhatItCannotCover(t *testing.T) {
	s := New()
	for i := range 20_000 {
		s.retain(fmt.Sprintf("dev.%d.sensor.%d", i%4, i), new(Ref))
	}
	for pattern, want := range map[string]int{"dev.*.sensor.7": 1, "*.*.other.>": 0, "dev.2": 0, "dev.9.>": 0, "dev.1.sensor.5.>": 1} {
		if got, looked := searchRetained(s, pattern, 1000); len(got) != want || looked > 200 {
			t.Errorf("%s: found %d topics among %d", pattern, len(got), looked)
		}
	}
}

func TestABacklogOfMixedDeadlinesComesOutOnceInFewSearches(t *testing.T) {
	const n, page, now = 20_000, 10, 400
	fill := func() (l *testLog, due int) {
		l, random := logWithQueue(t), rand.New(rand.NewPCG(1, 1))
		l.repeat(n, func(b *Batch, _ int) {
			s := plainSend()
			if s.Priority, s.Deadline = uint8(random.IntN(2)), 1+random.Int64N(500); s.Deadline <= now {
				due++
			}
			b.Send(s, nil, nil)
		})
		return l, due
	}
	remove := func(l *testLog, refs []Ref) { l.repeat(len(refs), func(b *Batch, i int) { b.Remove(1, refs[i].ID) }) }

	l, due := fill()
	var (
		last     dueKey
		searches int
	)
	for q := l.state.Queue(1); ; {
		if q.dueAhead == nil || len(q.dueAhead.keys) < 2*page {
			searches++
		}
		refs, _ := q.Due(now, page, func(MessageID) bool { return false })
		for _, ref := range refs {
			key := dueKey{ref.Deadline, ref.ID}
			if due--; key.compare(last) <= 0 {
				t.Fatalf("%v came after %v", key, last)
			}
			last = key
		}
		if remove(l, refs); len(refs) < page {
			break
		}
	}
	if due != 0 || searches > 100 {
		t.Errorf("%d are left after %d searches", due, searches)
	}

	l, due = fill()
	var sweep ExpirySweep
	for !sweep.Done() {
		refs := sweep.Next(l.state.Queue(1), now, 100, func(MessageID) bool { return false })
		due -= len(refs)
		remove(l, refs)
	}
	if due != 0 || sweep.Later != now+1 {
		t.Errorf("a sweep left %d, and the next deadline is %d", due, sweep.Later)
	}
}

func (l *testLog) restart() {
	restored, err := Restore(bytes.NewReader(encodeState(l.t, l.state)))
	if err != nil {
		l.t.Fatal(err)
	}
	l.state = restored
}

func TestACommitInTurnsIsFinishedByItsLeaderOrTheNext(t *testing.T) {
	const sends = 9000
	for _, failover := range []bool{false, true} {
		l := logWithQueue(t)
		l.apply(func(b *Batch) { b.Upgrade(2) })
		l.repeat(sends, func(b *Batch, i int) { b.In(1).Send(plainSend(), nil, make([]byte, i%100)) })
		l.apply(func(b *Batch) { b.Prepare(1, "xid", "") })
		for turn := int64(1); turn <= 3; turn++ {
			l.apply(func(b *Batch) { b.CommitSome(1, 4000) })
			if turn == 2 {
				l.restart()
			}
			if l.state.Messages() != 2000*turn || !l.state.Committing(1) || len(l.state.Branches()) > 0 {
				t.Fatalf("turn %d leaves %d messages", turn, l.state.Messages())
			}
		}
		if failover {
			l.newLeader()
		} else {
			l.apply(func(b *Batch) { b.CommitSome(1, 6000) })
		}
		refs := slices.Collect(l.state.Queue(1).From(0))
		for i, ref := range refs {
			if ref.Blob.PayloadSize() != i%100 {
				t.Fatalf("message %d is out of place", i)
			}
		}
		if len(refs) != sends || l.state.Committing(1) {
			t.Errorf("%d of %d sends were stored", len(refs), sends)
		}
	}
}

func TestTheReasonOfADeadLetterStaysInTheLog(t *testing.T) {
	l := logWithQueue(t)
	l.apply(func(b *Batch) {
		b.Upgrade(2)
		b.Declare(Declaration{ID: 2})
		b.Send(plainSend(), nil, []byte("body"))
	})
	l.apply(func(b *Batch) {
		b.In(1).DeadLetter(&Move{Queue: 1, ID: l.state.lastID, Targets: []Target{{Queue: 2}}, Death: Death{Queue: 1, Reason: "why"}})
		b.Prepare(1, "xid", "")
	})
	if l.restart(); len(l.state.Branches()[0].Settles) != 1 {
		t.Error("the branch does not hold the message")
	}
	l.apply(func(b *Batch) { b.Commit(1) })
	live := map[Blob]bool{}
	if err := ScanBlobs(bytes.NewReader(encodeState(t, l.state)), func(b Blob) { live[b] = true }); err != nil {
		t.Fatal(err)
	}
	l.collect(live)
	l.restart()
	ref, _ := l.state.Queue(2).Next(4, 0)
	reason, _ := ref.Reason()
	if death, dead := ref.Death(); !dead || death != (Death{Queue: 1}) || l.content(&Ref{Blob: reason}) != "why" || l.content(&ref) != "body" {
		t.Errorf("the dead letter is %+v, of %+v", ref, death)
	}
	if viewed := slices.Collect(l.state.View().Blobs); len(viewed) != 2 || !live[viewed[0]] || !live[viewed[1]] {
		t.Errorf("a view has the blobs %v", viewed)
	}
}

func TestFiltersChangeOneByOneBehindAView(t *testing.T) {
	l := logWithQueue(t)
	change := func(c FilterChange) { l.apply(func(b *Batch) { b.ChangeFilters(1, &c) }) }
	l.apply(func(b *Batch) { b.Upgrade(2) })
	empty := l.state.Memory()
	change(FilterChange{Add: []Filter{{Pattern: "a"}, {Pattern: "b"}, {Pattern: "c"}}})
	view := l.state.View()
	change(FilterChange{Add: []Filter{{Pattern: "d"}}})
	change(FilterChange{Drop: []string{"a"}, Replace: []Filter{{Pattern: "c", Extra: "1"}}})
	if got, old := fmt.Sprint(l.state.Queue(1).Filters), view.Queue(1).Filters; got != "[{b false } {c false 1} {d false }]" || len(old) != 3 || old[0].Pattern != "a" {
		t.Errorf("the filters are %s, and were %v", got, old)
	}
	if change(FilterChange{Drop: []string{"b", "c", "d"}}); l.state.Memory() != empty {
		t.Errorf("%d bytes are still counted", l.state.Memory()-empty)
	}
}

func TestAViewCanBeReadWhileTheStateMovesOn(t *testing.T) {
	l, send := logWithQueue(t), &Send{Routes: []Route{{}}}
	l.repeat(200, func(b *Batch, i int) {
		b.Declare(Declaration{ID: QueueID(i + 2), Role: Subscription})
		send.Routes[0].Targets = append(send.Routes[0].Targets, Target{Queue: QueueID(i + 2)})
	})
	for round := range 20 {
		want, view, got := encodeState(t, l.state), l.state.View(), make(chan []byte)
		go func() {
			defer view.Release()
			var out bytes.Buffer
			_, _ = view.WriteTo(&out)
			got <- out.Bytes()
		}()
		l.repeat(5, func(b *Batch, i int) {
			b.Send(send, nil, nil)
			b.Remove(QueueID(2+round), l.state.lastID)
			for _, name := range []string{"staged sends", "retained topics", "producers", "notes", "duplicate ids"} {
				standing[name].record(b, round+i)
			}
		})
		if !bytes.Equal(<-got, want) {
			t.Fatalf("the view of round %d changed", round)
		}
	}
}
