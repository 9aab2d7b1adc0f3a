package held

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestALineKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	var sends Sends[string]
	var order []int
	room := make(chan struct{})
	sends.Add("full", 0, func() { <-room; order = append(order, 1) })
	sends.Add("full", 0, func() { order = append(order, 2) })
	sends.Add("other", 0, func() {})
	sends.WaitFor("other")
	if !sends.Has("full") || sends.Has("other") {
		t.Fatal("only the line that waits for room should have steps left")
	}
	close(room)
	if sends.Wait(); sends.Any() || !slices.Equal(order, []int{1, 2}) {
		t.Fatalf("steps ran as %v", order)
	}
}

func TestTheReaderWaitsOnceTooMuchIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sends Sends[int]
		var added atomic.Int32
		room := make(chan struct{})
		go func() {
			for range 3 {
				sends.Add(0, MaxBytes/2, func() { <-room })
				added.Add(1)
			}
		}()
		if synctest.Wait(); added.Load() != 1 {
			t.Errorf("the reader got past %d sends of half the limit", added.Load())
		}
		close(room)
		if synctest.Wait(); added.Load() != 3 {
			t.Error("the reader did not go on once there was room")
		}
	})
}

func TestAFailedStepEndsAQueue(t *testing.T) {
	refusal, failures := errors.New("refused"), 0
	q := Queue{Failed: func() { failures++ }}
	q.Add(0, func() error { return refusal })
	q.Add(0, func() error { t.Error("a step ran after the failure"); return nil })
	if err := q.Wait(); !errors.Is(err, refusal) || failures != 1 || !q.Any() {
		t.Fatalf("got %v after %d calls of Failed", err, failures)
	}
}
