package census

import (
	"testing"

	"github.com/ferrymq/ferry/broker/report"
)

// observed is a queue's row, surveyed once in each second of made-up time.
type observed struct {
	Destination
	now int64
}

func newObserved(name string, consumers int) *observed {
	return &observed{Destination{Name: name, Oldest: never, Counts: report.Counts{Consumers: consumers}}, 1_000_000}
}

// pass lets seconds go by, in each of which so many messages come and go, and returns the gravest health meanwhile.
func (o *observed) pass(seconds int, in, out uint64) (gravest Health) {
	for range seconds {
		o.now += 1000
		o.Enqueued, o.Dequeued, o.Deliveries = o.Enqueued+in, o.Dequeued+out, o.Deliveries+out
		o.Messages = int64(o.Enqueued - o.Dequeued)
		o.trend.hasWork = o.Messages > 0
		o.survey(o.now, 1000)
		gravest = max(gravest, o.Health)
	}
	return gravest
}

func expect(t *testing.T, what string, got, want Health) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %s, want %s", what, got.Word(), want.Word())
	}
}

func TestSlowWorkIsNotCalledStuckOnceItsPaceIsKnown(t *testing.T) {
	o := newObserved("queue://jobs", 1)
	o.pass(1, 50, 0)
	expect(t, "at first", o.pass(8, 0, 0), Active)
	expect(t, "with no acknowledgement", o.pass(50, 0, 0), Stuck)
	for range 3 {
		expect(t, "with one a minute", max(o.pass(1, 0, 1), o.pass(59, 0, 0)), Active)
	}
	expect(t, "when even that stops", o.pass(130, 0, 0), Stuck)
}

func TestOnlyLastingGrowthCounts(t *testing.T) {
	o := newObserved("queue://orders", 1)
	expect(t, "in a burst", max(o.pass(15, 1000, 100), o.pass(60, 0, 100)), Active)
	expect(t, "while consumers fall behind", o.pass(55, 120, 100), Growing)
	o.pass(21, 90, 100)
	expect(t, "once they catch up", o.Health, Active)
	if o.InRate != 90 || o.OutRate != 100 {
		t.Errorf("the rates are %v and %v", o.InRate, o.OutRate)
	}
}

func TestWhatIsNormalIsNoProblem(t *testing.T) {
	expect(t, "a sleeping session", newObserved("subscription://sensor/mqtt", 0).pass(3600, 5, 0), Offline)
	dead := newObserved("queue://failed", 0)
	dead.trend.holdsDead = true
	expect(t, "a dead letter queue", dead.pass(3600, 5, 0), DeadLetters)
}

func TestARowRestsOnceItsRatesHaveFadedAndWakesWithoutAPast(t *testing.T) {
	d, now := &Destination{Oldest: never, lively: true}, int64(1000)
	d.Enqueued, d.Dequeued = 5, 5
	for range len(d.trend.flow.recent) {
		now += 1000
		if d.survey(now, 1000); d.comeToRest() {
			t.Fatalf("it rests with a rate of %v", d.InRate)
		}
	}
	d.trend.growthMarkAt = now
	if d.survey(now+1000, 1000); !d.comeToRest() {
		t.Fatalf("it does not rest: %+v", d)
	}
	d.Enqueued, d.Messages, d.Consumers = 1005, 1000, 1
	if d.survey(now+3_600_000, 1000); d.Health != Active || d.comeToRest() {
		t.Errorf("after an hour's rest and one burst it is %s", d.Health.Word())
	}
}
