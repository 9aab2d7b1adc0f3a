package sim

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traces"
	"github.com/ferrymq/ferry/test/internal/traffic"
)

// How long a cluster keeps its history, if it does.
const (
	briefly = time.Minute  // so that it expires under the faults
	forGood = 10 * maxSkew // so that it can be compared with the clients'
)

// mayLoseHistory reports whether a round could take it from every one of so many nodes.
// A minority that is away may never get it: a snapshot has no history.
func (r round) mayLoseHistory(nodes int) bool {
	var lose, away int
	for _, s := range r {
		if s.kind.destroys || s.kind.evictsHistory {
			lose++
		} else if s.kind.outage != 0 {
			away++
		}
	}
	return lose+min(away, (nodes-1)/2) >= nodes
}

func (r *run) checkTraces(lossy bool) {
	for _, n := range r.near.members {
		n.skew.Store(int64(3 * maxSkew)) // An answer covers nothing beyond the leader's time.
	}
	source := traces.Source{Departures: r.departures, Trace: r.trace, Patiently: r.eventually, Lossy: lossy, Skewed: r.clockJumped.Load()}
	var err error
	if r.outcome.traced, err = source.Check(r.ctx, r.history.Events()); err != nil {
		r.fail(err)
	}
}

func (r *run) departures(queue string) (left []traces.Departure, covers report.Coverage, err error) {
	_, t := r.near.leader()
	if t == nil {
		return nil, covers, errNoLeader
	}
	covers, err = t.broker.Admin(nil).History().ExportLeft(r.ctx, report.Search{Destination: queue}, func(s *report.Stored) error {
		id, err := identify(s)
		left = append(left, traces.Departure{ID: id, MessageID: cmp.Or(s.Message.MessageID(), s.ID)})
		return err
	})
	return left, covers, err
}

func (r *run) trace(ctx context.Context, search report.Search) (report.Trace, error) {
	_, t := r.near.leader()
	if t == nil {
		return report.Trace{}, errNoLeader
	}
	return t.broker.Admin(nil).History().Trace(ctx, search)
}

func identify(s *report.Stored) (id history.ID, err error) {
	body := s.Message.Body
	if s.Large != nil {
		body, err = s.Large.Bytes()
	}
	head, _, _ := bytes.Cut(body, []byte("#")) // A protocol may have its own framing before the label.
	return traffic.Identify(body[max(bytes.LastIndexByte(head, '<'), 0):]), err
}
