// Package census keeps a row of figures for each destination and consumer, and judges their health from how those change.
//
// It has a lock of its own, which is taken before the broker's. It reads only what has changed under the
// broker's lock, so that sorting and searching all rows holds up no client.
package census

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/listing"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/report"
)

// turn is how many things are read each time the broker's lock is taken.
const turn = 256

// Census has the rows of one term. It is empty, and costs nothing, until it is first used.
type Census struct {
	Term         *commit.Term
	Dispatcher   *dispatch.Dispatcher
	Catalog      *catalog.Catalog
	Topics       *live.Topics
	Hub          *consume.Hub
	Publisher    *publish.Publisher
	Sessions     *session.Directory
	Transactions *txn.Manager

	mu   sync.Mutex
	view View
}

// View is the rows, as a reader gets them. It is good only while Read runs.
type View struct {
	// Destinations includes the Subscriptions.
	Destinations, Subscriptions listing.Table[*Destination]
	Consumers                   listing.Table[*Consumer]
	Now                         int64

	connections  listing.Table[*Connection]
	branches     branches
	recountAfter time.Time
	byQueue      map[*dispatch.Queue]*Destination
	lively       []*Destination // those that a survey has to look at, and some that are gone
	byConsumer   map[*consume.Consumer]*Consumer
	sum          report.Counts // of what the destinations store
	oldest       int64         // zero if it has to be found again
	flow         flow
	surveyedAt   int64
	gone         []report.Sample
}

// Read brings the rows up to date and shows them to read, which may take the broker's lock. It is called without that.
func (c *Census) Read(read func(*View)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	read(&c.view)
}

func (c *Census) catchUp() {
	v := &c.view
	if v.byQueue == nil {
		v.byQueue, v.byConsumer = map[*dispatch.Queue]*Destination{}, map[*consume.Consumer]*Consumer{}
	}
	var (
		queues        []*dispatch.Queue
		consumers     []*consume.Consumer
		tallies       []*publish.Tally
		sessions, all []*session.Session
	)
	c.Term.Do(func() {
		var complete bool
		if queues, complete = c.Dispatcher.Changed.Take(); !complete {
			queues = slices.AppendSeq(c.Catalog.All(), maps.Keys(v.byQueue))
		}
		if consumers, complete = c.Hub.Changed.Take(); !complete {
			consumers, all = slices.Collect(maps.Keys(v.byConsumer)), c.Sessions.All()
		}
		if sessions, complete = c.Sessions.Changed.Take(); !complete {
			sessions = c.Sessions.All()
			for _, known := range v.connections.Rows() {
				sessions = append(sessions, known.session)
			}
		}
		if tallies, complete = c.Publisher.Tallies.Changed.Take(); !complete {
			tallies = c.Publisher.Tallies.All()
		}
	})
	v.Now = c.Term.Now()
	InTurns(c.Term, sessions, c.readSession)
	InTurns(c.Term, all, func(s *session.Session) { consumers = slices.AppendSeq(consumers, s.Receiver.Consumers()) })
	InTurns(c.Term, queues, c.readQueue)
	read := map[*consume.Consumer]bool{} // One that has changed many topics is listed for each.
	InTurns(c.Term, consumers, func(consumer *consume.Consumer) {
		if !read[consumer] {
			read[consumer] = true
			c.readConsumer(consumer)
		}
	})
	InTurns(c.Term, tallies, c.readTally)
}

// InTurns visits items under the broker's lock, and lets clients in between.
func InTurns[T any](term *commit.Term, items []T, visit func(T)) {
	for part := range slices.Chunk(items, turn) {
		term.Do(func() {
			for _, item := range part {
				visit(item)
			}
		})
		if len(part) == turn {
			runtime.Gosched() // or it takes the lock again before a waiter has a core
		}
	}
}

// Totals returns the figures of the whole broker. Each consumer counts once, however many queues it has.
func (v *View) Totals() report.Counts {
	if v.oldest == 0 {
		v.oldest = never
		for _, d := range v.Destinations.Rows() {
			v.oldest = min(v.oldest, d.Oldest)
		}
	}
	totals := v.sum
	totals.Consumers, totals.OldestAge = len(v.byConsumer), v.age(v.oldest)
	totals.InRate, totals.OutRate = v.flow.rates()
	return totals
}

func (v *View) age(since int64) float64 {
	if since == never {
		return 0
	}
	return float64(max(v.Now-since, 1)) / 1000
}
