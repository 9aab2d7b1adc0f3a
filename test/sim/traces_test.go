package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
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

// historiesAreCopied is what an operator waits for before replacing the next node.
func (g *group) historiesAreCopied() error {
	for _, n := range g.members {
		status, err := n.status()
		if err != nil {
			return err
		}
		for _, m := range status.Members {
			if m.ID == status.ID && m.History != "" {
				return fmt.Errorf("the history of %s is %s", n.name, m.History)
			}
		}
	}
	return nil
}

// mayLoseHistory reports whether a round could take it from every one of so many nodes.
func (r round) mayLoseHistory(nodes int) bool {
	return len(slices.DeleteFunc(slices.Clone(r), func(s step) bool { return !s.kind.destroys && !s.kind.evictsHistory })) >= nodes
}

func (r *run) checkTraces(lossy bool) {
	for _, n := range r.near.members {
		n.skew.Store(int64(3 * maxSkew)) // An answer covers nothing beyond the leader's time.
	}
	r.eventually(func() (err error) {
		_, t := r.near.leader()
		if t == nil {
			return errors.New("no node serves")
		}
		kept := t.broker.Admin(nil).History()
		source := traces.Source{Trace: kept.Trace, Lossy: lossy, Skewed: r.clockJumped.Load()}
		source.Departures = func(queue string) (left []traces.Departure, covers report.Coverage, err error) {
			covers, err = kept.ExportLeft(r.ctx, report.Search{Destination: queue}, func(s *report.Stored) error {
				id, err := identify(s)
				left = append(left, traces.Departure{ID: id, MessageID: cmp.Or(s.Message.MessageID(), s.ID)})
				return err
			})
			return left, covers, err
		}
		r.outcome.traced, err = source.Check(r.ctx, r.history.Events())
		return err
	})
}

func identify(s *report.Stored) (id history.ID, err error) {
	body := s.Message.Body
	if s.Large != nil {
		body, err = s.Large.Bytes()
	}
	head, _, _ := bytes.Cut(body, []byte("#")) // A protocol may have its own framing before the label.
	return traffic.Identify(body[max(bytes.LastIndexByte(head, '<'), 0):]), err
}
