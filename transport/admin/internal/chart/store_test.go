package chart

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
)

var start = time.Unix(1_800_000_000, 0)

func TestACopyHasTheWholeDayAndNoLineThroughAGap(t *testing.T) {
	var leader, follower Store
	var until uint32
	now := start
	for second := range 26 * 3600 {
		if now = start.Add(time.Duration(second) * time.Second); second >= 26*3600-100 && second < 26*3600-90 {
			continue // No node leads.
		}
		var samples []report.Sample
		if second == 4*3600 {
			samples = []report.Sample{{Destination: "q", Messages: 900, In: 900}}
		}
		if leader.Record(now, time.Second, samples); second%7 == 0 || second == 26*3600-1 {
			update := leader.Since(until)
			follower.Merge(update)
			until = update.Until
		}
	}
	day, recent := follower.Read("q", 24*time.Hour, now), follower.Read("q", 10*time.Minute, now)
	if !reflect.DeepEqual(day, leader.Read("q", 24*time.Hour, now)) || len(day.Points) < 96 {
		t.Fatalf("the copy has %+v", day)
	}
	for _, p := range append(day.Points, recent.Points...) {
		burst, want := start.Unix()+4*3600, report.Point{At: p.At}
		if p.At >= burst {
			want.Messages = 900
		}
		if p.At == burst {
			want.In = 1
		}
		if p != want {
			t.Errorf("got %+v, want %+v", p, want)
		}
	}
	if got := len(recent.Points); got != 301-5 {
		t.Errorf("ten minutes with a gap of ten seconds have %d points", got)
	}
}

func TestManyBusyDestinationsLoseDetailAndNotTheirTotals(t *testing.T) {
	var s Store
	samples := make([]report.Sample, 4000)
	for i := range samples {
		samples[i] = report.Sample{Destination: fmt.Sprint("q", i), In: 10, Out: 10}
	}
	now := start
	for range 300 {
		now = now.Add(2 * time.Second)
		s.Record(now, 2*time.Second, samples)
	}
	for _, sample := range samples {
		if points := s.Read(sample.Destination, time.Minute, now).Points; len(points) == 0 || points[0].In != 5 {
			t.Fatalf("%s has %+v", sample.Destination, points)
		}
	}
	if s.finePoints > maxFinePoints+1000 {
		t.Errorf("%d fine points are kept", s.finePoints)
	}
}
