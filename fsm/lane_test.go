package fsm

import (
	"math/rand/v2"
	"testing"
)

func TestAnyHintLeadsToTheSameSlot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var l lane
	const count = 2*chunkCapacity + 40
	for i := range count {
		l.add(&Ref{ID: MessageID(2 + 2*i)}, new(sharing))
	}
	for id := range MessageID(2*count + 4) {
		want := l.seek(id)
		for range 20 {
			near := position{random.IntN(len(l.chunks) + 1), max(want.slot+random.IntN(48)-24, 0)}
			if got := l.seekNear(id, near); got != want {
				t.Fatalf("%d from %v is at %v, want %v", id, near, got, want)
			}
		}
	}
}
