package dispatch

import (
	"math/rand/v2"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

func TestIDSetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	ids := []fsm.MessageID{1}
	for i := range 300 { // three runs of neighbours, far apart
		ids = append(ids, ids[i].Next(int64(i/100), random.IntN(priorities)))
	}
	var set idSet
	model := map[fsm.MessageID]bool{}
	for range 100_000 {
		switch id := ids[random.IntN(len(ids))]; random.IntN(3) {
		case 0:
			set.add(id)
			model[id] = true
		case 1:
			set.remove(id)
			delete(model, id)
		default:
			if set.trim(); set.has(id) != model[id] || set.len != len(model) {
				t.Fatalf("has %d is %v among %d, want %v among %d", id, set.has(id), set.len, model[id], len(model))
			}
		}
	}
	for _, id := range ids {
		set.remove(id)
	}
	if set.len != 0 || len(set.words) != 0 {
		t.Fatalf("an emptied set keeps %+v", set)
	}
}
