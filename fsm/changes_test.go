package fsm

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func holdings(v *View) map[Settlement]bool {
	held := map[Settlement]bool{}
	for _, q := range v.Queues() {
		for ref := range q.From(0) {
			held[Settlement{q.ID, ref.ID}] = true
		}
	}
	return held
}

func checkSince(t *testing.T, v, other *View) {
	t.Helper()
	want, got := holdings(v), map[Settlement]bool{}
	if other != nil {
		known := holdings(other)
		maps.DeleteFunc(want, func(s Settlement, _ bool) bool { return known[s] })
	}
	var last MessageID
	for item := range v.Since(other, func(*Queue) bool { return true }) {
		if item.ID <= last {
			t.Fatalf("%d came after %d", item.ID, last)
		}
		last = item.ID
		for _, q := range item.Queues {
			if got[Settlement{q.ID, item.ID}] = true; q.Role != Subscription && len(item.Queues) > 1 {
				t.Fatalf("queue %d shares the id %d", q.ID, item.ID)
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %d messages, want %d", len(got), len(want))
	}
}

func TestSinceFindsExactlyWhatChanged(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 2)), newTestLog(t)
	l.newLeader()
	l.apply(func(b *Batch) {
		for id, role := range []Role{Plain, Plain, Subscription, Subscription} {
			b.Declare(Declaration{ID: QueueID(id + 1), Role: role})
		}
	})
	var before *View
	for round := range 40 {
		l.apply(func(b *Batch) {
			for range random.IntN(1500) * (round % 2) {
				targets := []Target{{Queue: QueueID(random.IntN(4) + 1)}, {Queue: QueueID(random.IntN(4) + 1)}}
				b.Send(&Send{Priority: uint8(random.IntN(2)), Routes: []Route{{Targets: targets}}}, nil, []byte("m"))
			}
			oneIn := []int{1, 2, 2000}[random.IntN(3)]
			q := l.state.Queue(QueueID(random.IntN(4) + 1))
			for ref := range q.From(0) {
				if random.IntN(oneIn) == 0 {
					b.Remove(q.ID, ref.ID)
				}
			}
		})
		now := l.state.QueueView()
		if checkSince(t, now, before); before != nil {
			checkSince(t, before, now)
			before.Release()
		}
		before = now
	}
}
