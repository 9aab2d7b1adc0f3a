package deque

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDequeAgreesWithASlice(t *testing.T) {
	var (
		d      Deque[int]
		want   []int
		random = rand.New(rand.NewPCG(1, 2))
	)
	for step := range 50_000 {
		switch n := random.IntN(len(want) + 1); random.IntN(8) {
		case 0, 1, 2:
			d.Push(step, -step)
			want = append(want, step, -step)
		case 3, 4, 5:
			d.Insert(n, step)
			want = slices.Insert(want, n, step)
		case 6:
			d.Drop(n)
			want = want[n:]
		default:
			odd := func(item int) bool { return item%2 != 0 }
			d.DeleteFunc(odd)
			want = slices.DeleteFunc(want, odd)
		}
		if d.Len() != len(want) || !slices.Equal(d.Items(), want) {
			t.Fatalf("step %d: got %v, want %v", step, d.Items(), want)
		}
	}
}
