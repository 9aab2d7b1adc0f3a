package dispatch

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/commit/memlog"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm"
)

// oneAtATime is a consumer with room for one message, which counts how often it is asked.
type oneAtATime struct {
	busy  bool
	asked int
	from  map[*Queue]int
}

func (*oneAtATime) Admits(*Queue, fsm.Ref) bool { return true }

func (c *oneAtATime) HasRoom() bool {
	c.asked++
	return !c.busy
}

func (c *oneAtATime) Assign(q *Queue, _ fsm.Ref, _ uint64, _ bool) {
	c.busy = true
	c.from[q]++
}

func TestRoomForOneMessageWakesOneOfManyQueuesInRotation(t *testing.T) {
	const queues, each = 500, 3
	log, inForce := memlog.NewStore().Lead(), new(policy.Settings)
	inForce.Replace(policy.Limits{}, nil, nil, settings.Plugins{})
	var d *Dispatcher
	term := commit.Begin(log, slog.Default(), time.Now, func(term *commit.Term) commit.Hooks {
		d = New(term, inForce, nil)
		return commit.Hooks{BeforeRelease: d.Run}
	})
	defer term.Wait()
	defer log.End()

	consumer := &oneAtATime{busy: true, from: map[*Queue]int{}}
	demand := &Demand{Consumer: consumer}
	if err := term.DoAndWait(func(w commit.Waiter) error {
		for range queues {
			declaration := fsm.Declaration{ID: term.NextQueue()}
			term.Record(0).Declare(declaration)
			for range each {
				term.Record(0).Send(&fsm.Send{Routes: []fsm.Route{{Targets: []fsm.Target{{Queue: declaration.ID}}}}}, nil, nil)
			}
			demand.Attach(d.NewQueue(declaration, term.Last()), true)
		}
		return w.AwaitAll(t.Context())
	}); err != nil {
		t.Fatal(err)
	}
	for range 2 * queues {
		term.Do(func() {
			consumer.busy = false
			demand.Wake()
		})
	}
	term.Do(func() {
		for q, n := range consumer.from {
			if n != 2 {
				t.Errorf("queue %d gave %d messages", q.ID, n)
			}
		}
		if len(consumer.from) != queues || consumer.asked > 20*queues {
			t.Errorf("%d queues were served, and the consumer was asked %d times", len(consumer.from), consumer.asked)
		}
	})
}
