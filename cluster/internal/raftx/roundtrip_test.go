package raftx

import (
	"testing"
	"time"
)

func TestARoundTripIsTheLeastOfTheRecentOnes(t *testing.T) {
	var r roundTrips
	now := time.Now()
	beat := func(span, took time.Duration) {
		for end := now.Add(span); now.Before(end); now = now.Add(100 * time.Millisecond) {
			r.note(now, took)
		}
	}
	expect := func(want time.Duration) {
		t.Helper()
		if got := r.least(now); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expect(unknownRoundTrip)
	beat(time.Second, time.Millisecond)
	beat(roundTripMemory, time.Second)
	expect(time.Millisecond)
	beat(2*roundTripMemory, 20*time.Millisecond)
	expect(20 * time.Millisecond)
	now = now.Add(2 * roundTripMemory)
	expect(unknownRoundTrip)
}

func TestACommitWaitsForTheNearestMajority(t *testing.T) {
	for want, others := range map[time.Duration][]time.Duration{
		0: {1, unknownRoundTrip, unknownRoundTrip, unknownRoundTrip},
		1: {9, 1},
		2: {2},
		3: {9, 3, unknownRoundTrip, 1},
	} {
		if got := majorityRoundTrip(others); got != want {
			t.Errorf("%v gives %v, want %v", others, got, want)
		}
	}
	if got := majorityRoundTrip(nil); got != 0 {
		t.Errorf("a single node has a round trip of %v", got)
	}
}
