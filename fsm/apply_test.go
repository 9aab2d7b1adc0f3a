package fsm

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func plainSend() *Send {
	return &Send{Priority: 4, Routes: []Route{{Destination: testDestinations[0], Targets: []Target{{Queue: 1}}}}}
}

func logWithQueue(t failer) *testLog {
	l := newTestLog(t)
	l.newLeader()
	l.apply(func(b *Batch) { b.Declare(Declaration{ID: 1, Destination: testDestinations[0]}) })
	return l
}

func TestBatchFromAnotherTermOrAfterAGapChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ madeFor, number, storedIn uint64 }{
		"stored in a later term": {1, 3, 2},
		"after a gap":            {1, 4, 1},
		"repeated":               {1, 2, 1},
		"without its first":      {2, 3, 2},
	} {
		l := logWithQueue(t)
		b := NewBatch(c.madeFor, c.number, nil)
		b.Send(plainSend(), nil, []byte("stale"))
		number, err := l.state.Apply(Entry{Index: 9, Term: c.storedIn, Data: b.Seal(0)}, nil)
		if number != 0 || err != nil || l.state.Messages() != 0 || l.state.Index() != 9 {
			t.Errorf("%s: got number %d, %v, and %d messages", name, number, err, l.state.Messages())
		}
	}
}

func TestDataFromANewerBuildIsRefusedByName(t *testing.T) {
	upgrade := NewBatch(1, 1, nil)
	upgrade.Upgrade(NewestRules() + 1)
	for want, data := range map[string][]byte{
		"upgrade ferry":    upgrade.Seal(0),
		"format 2":         {entryFormat + 1},
		"record of kind 3": append(NewBatch(1, 1, nil).Seal(0), kindMask, 0),
	} {
		if _, err := New().Apply(Entry{Index: 1, Term: 1, Data: data}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := Restore(bytes.NewReader([]byte{snapshotFormat + 1})); err == nil || !strings.Contains(err.Error(), "newer ferry") {
		t.Errorf("a newer snapshot gave %v", err)
	}
}

func TestTruncatedSnapshotIsRefused(t *testing.T) {
	l := logWithQueue(t)
	l.apply(func(b *Batch) { b.Send(plainSend(), nil, []byte("body")) })
	whole := encodeState(t, l.state)
	for size := range len(whole) {
		if _, err := Restore(bytes.NewReader(whole[:size])); err == nil {
			t.Errorf("the first %d of %d bytes passed as a snapshot", size, len(whole))
		}
	}
}

func TestOtherProducersNeverEvictAWindow(t *testing.T) {
	l := logWithQueue(t)
	send := func(producer string, sequences ...uint64) {
		l.apply(func(b *Batch) {
			for _, sequence := range sequences {
				s := plainSend()
				s.Identity = Identity{Producer: producer, Sequence: sequence}
				b.Send(s, nil, nil)
			}
		})
	}
	send("quiet", 1, 3)
	for i := range keptRuns {
		send(strings.Repeat("x", i%50+1), uint64(2*i))
	}
	before := l.state.Messages()
	send("quiet", 1, 2, 3, 2)
	if stored := l.state.Messages() - before; stored != 1 {
		t.Errorf("%d of the sends were stored, want only the number that had been skipped", stored)
	}
}

func TestAProducerCostsBoundedMemoryHoweverItSpreadsItsSends(t *testing.T) {
	const sends = 3*keptRuns + 5
	for name, nth := range map[string]func(n int) (topic int, sequence uint64){
		"wide gaps":                func(n int) (int, uint64) { return 0, uint64(n+1) << 45 },
		"taking turns":             func(n int) (int, uint64) { return n % 1000, uint64(n + 1) },
		"a topic for each":         func(n int) (int, uint64) { return n, uint64(n + 1) },
		"each counted from 1 anew": func(n int) (int, uint64) { return n, 1 },
	} {
		state := New()
		send := func(n int) (*Identity, message.Destination) {
			topic, sequence := nth(n)
			return &Identity{Producer: "p", Sequence: sequence}, message.Destination{Kind: message.Topic, Name: fmt.Sprintf("%06d", topic)}
		}
		for n := range sends {
			identity, d := send(n)
			if state.Resent(identity, d) {
				t.Fatalf("%s: send %d is taken for a resend", name, n)
			}
			if state.remember(identity, d, 0); n == 2*keptRuns-1 { // A replica that starts from here has to agree.
				var err error
				if state, err = Restore(bytes.NewReader(encodeState(t, state))); err != nil {
					t.Fatalf("%s: %v", name, err)
				}
			}
		}
		remembered := 0
		for n := range sends {
			if state.Resent(send(n)) {
				remembered++
			} else if n >= sends-keptRuns {
				t.Fatalf("%s: send %d of %d is forgotten", name, n, sends)
			}
		}
		if p := state.producers.find("p"); remembered > 2*keptRuns || p.runs != remembered || len(p.windows) > remembered {
			t.Errorf("%s: %d sends are remembered, in %d runs and %d windows", name, remembered, p.runs, len(p.windows))
		}
	}
}

func TestOnlyTheLastUsedTopicsKeepTheirDuplicateIDs(t *testing.T) {
	state, identity := New(), &Identity{Duplicate: DuplicateID{1}}
	topic := func(n int) message.Destination { return message.Destination{Kind: message.Topic, Name: fmt.Sprint(n)} }
	queue := testDestinations[0]
	state.remember(identity, queue, 10)
	for n := range 2 * keptTopics {
		state.remember(identity, topic(n), 10)
	}
	state.remember(&Identity{Duplicate: DuplicateID{2}}, topic(0), 10)
	replica, err := Restore(bytes.NewReader(encodeState(t, state)))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*State{state, replica} {
		s.remember(identity, topic(2*keptTopics), 10)
		for n := range 2*keptTopics + 1 {
			if want := n == 0 || n > keptTopics+1; s.Resent(identity, topic(n)) != want {
				t.Fatalf("topic %d remembers its id: %v", n, !want)
			}
		}
		if !s.Resent(identity, queue) {
			t.Error("topics pushed out a queue's id")
		}
	}
}

func TestWindowsOfTemporaryQueuesGoWithThem(t *testing.T) {
	l := logWithQueue(t)
	gone, kept := message.Destination{Kind: message.TempQueue, Name: "gone"}, message.Destination{Kind: message.TempQueue, Name: "kept"}
	reply := Send{Identity: Identity{Producer: "server", Sequence: 1}, Routes: append(plainSend().Routes,
		Route{Destination: gone, Targets: []Target{{Queue: 2}}}, Route{Destination: kept, Targets: []Target{{Queue: 3}}})}
	l.apply(func(b *Batch) {
		b.Declare(Declaration{ID: 2, Destination: gone})
		b.Declare(Declaration{ID: 3, Destination: kept})
		b.Send(&reply, nil, nil)
		b.Drop(2)
		b.Tick(100)
	})
	for _, route := range reply.Routes {
		if d := route.Destination; l.state.Resent(&reply.Identity, d) != (d != gone) {
			t.Errorf("the send to %v is remembered: %v", d, d == gone)
		}
	}
}

func FuzzApplyAndRestore(f *testing.F) {
	l := logWithQueue(f)
	l.apply(func(b *Batch) {
		b.Part(7, []byte("rest"))
		s := plainSend()
		s.Upload, s.Identity.Producer = 7, "p"
		b.In(8).Send(s, nil, []byte("body"))
		b.Commit(8)
	})
	f.Add(l.entries[2])
	f.Add(encodeState(f, l.state))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Restore(bytes.NewReader(data))
		s := logWithQueue(t).state
		if _, err := s.Apply(Entry{Index: 2, Term: 1, Data: data}, nil); err != nil {
			return
		}
		restored, err := Restore(bytes.NewReader(encodeState(t, s)))
		if err != nil || !bytes.Equal(encodeState(t, restored), encodeState(t, s)) {
			t.Fatalf("the state does not survive a snapshot: %v", err)
		}
	})
}

// BenchmarkBacklog reports the time and the memory that one waiting message takes.
func BenchmarkBacklog(b *testing.B) {
	for name, vary := range map[string]func(*Send){
		"plain":        func(*Send) {},
		"deadline":     func(s *Send) { s.Deadline = 1 << 40 },
		"group":        func(s *Send) { s.Group = 7 },
		"second queue": func(s *Send) { s.Routes[0].Targets = []Target{{Queue: 1}, {Queue: 2}} },
	} {
		s := plainSend()
		vary(s)
		b.Run(name, func(b *testing.B) { benchmarkBacklog(b, s) })
	}
}

func benchmarkBacklog(b *testing.B, s *Send) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	l, before := logWithQueue(b), heap()
	l.apply(func(batch *Batch) { batch.Declare(Declaration{ID: 2, Role: Subscription}) })
	for b.Loop() {
		l.apply(func(batch *Batch) {
			for i := range 1000 {
				s.Priority = uint8(i % priorities)
				batch.Send(s, nil, nil)
			}
		})
		l.entries[len(l.entries)-1] = nil
	}
	messages := float64(b.N * 1000)
	b.ReportMetric((heap()-before)/messages, "B/message")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/messages, "ns/message")
	runtime.KeepAlive(l)
}
