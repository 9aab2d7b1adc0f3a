package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traces"
	"github.com/ferrymq/ferry/test/internal/traffic"
)

// outcome is what became of a scenario.
type outcome struct {
	failure error
	history history.Recorder
	checked history.Result
	traced  int        // messages on which the cluster's history was compared with the clients'
	played  [][]*fault // by round
	elapsed time.Duration
}

// simulate plays a scenario in virtual time. It does not fail the test.
func simulate(t *testing.T, s scenario) *outcome {
	o := new(outcome)
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(s.seed)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			r := run{world: newWorld(s.shape, &o.history), outcome: o}
			defer r.close()
			began := time.Now()
			r.play(s)
			o.failure, o.elapsed = context.Cause(r.ctx), time.Since(began)
		})
	})
	o.judge()
	return o
}

// judge adds what the checker finds.
func (o *outcome) judge() {
	const shown = 5
	o.checked = history.Check(o.history.Events())
	violations := o.checked.Violations
	if o.failure != nil { // The queues were not drained, so a message that has not come may not be lost.
		violations = slices.DeleteFunc(violations, func(v history.Violation) bool { return v.Event.Kind == history.Sending })
	}
	told := map[history.Rule]int{}
	for _, v := range violations {
		if told[v.Rule]++; told[v.Rule] <= shown {
			o.failure = errors.Join(o.failure, errors.New(v.String()))
		}
	}
}

// run is a world under traffic.
type run struct {
	*world
	outcome *outcome
	traffic *traffic.Traffic
}

func (r *run) play(s scenario) {
	rounds := r.found(s.rounds)
	if !r.startTraffic(s.seed) {
		return
	}
	defer r.traffic.Stop()
	operator := r.startOperator()
	defer operator.stop()
	for _, steps := range rounds {
		r.outcome.played = append(r.outcome.played, r.playRound(steps, r.awaitService, func() {}))
		if !r.awaitProgress() {
			break
		}
	}
	if operator.pausing.Store(false); r.ctx.Err() == nil {
		r.drain(s)
	}
}

// found starts the nodes, under the first round if that is aimed at the founding. It returns the other rounds.
func (r *run) found(rounds []round) []round {
	startAll := func() {
		for _, n := range r.nodes {
			n.start()
		}
	}
	if len(rounds) > 0 && rounds[0][0].at.isAtFounding() {
		r.outcome.played, rounds = append(r.outcome.played, r.playRound(rounds[0], awaitFirstLeader, startAll)), rounds[1:]
	} else {
		startAll()
	}
	r.awaitWhole()
	return rounds
}

// awaitFirstLeader is the probe at the founding. That needs all nodes, but only until a majority has joined.
func awaitFirstLeader(g *group) bool {
	joined := slices.DeleteFunc(g.site(false), func(n *node) bool {
		status, _ := n.status()
		return n.claimed.Load() || status.ClusterID == ""
	})
	if len(joined) > g.voters/2 {
		g.eventually(func() error {
			if leader, _ := g.leader(); leader == nil {
				return errors.New("the new cluster has no leader")
			}
			return nil
		})
	}
	return false
}

func (r *run) startTraffic(seed uint64) bool {
	options := traffic.Options{
		Addresses: r.near.clientAddresses(), Flows: r.flows, History: r.history, Seed: seed, Pace: r.pace,
		Host: &host.Host{Network: r.network.Attach(clientMachine)},
	}
	if r.far != nil {
		options.Far = r.far.clientAddresses()
	}
	ctx, cancel := context.WithTimeout(r.ctx, serviceBound)
	defer cancel()
	var err error
	if r.traffic, err = traffic.Start(ctx, options); err != nil {
		r.fail(err)
	}
	return err == nil
}

func (r *run) awaitService(*group) bool {
	ctx, cancel := context.WithTimeout(r.ctx, serviceBound)
	defer cancel()
	if err := r.traffic.Probe(ctx); err != nil {
		r.fail(fmt.Errorf("no progress within %v: %w", serviceBound, err))
	}
	return r.ctx.Err() == nil
}

// awaitProgress follows a round. Overdue messages end the rounds but not the run, so that the drain can show whether they are lost.
func (r *run) awaitProgress() bool {
	confirmations := r.traffic.Progress()
	r.awaitService(r.near)
	r.awaitWhole()
	r.eventually(confirmations)
	if r.keepsHistory > 0 {
		r.eventually(func() error { return traces.Copied(r.near.members, (*node).status) })
	}
	_ = r.sampleDigests() // Those at equal indexes are compared.
	return r.awaitDeliveries() && r.ctx.Err() == nil
}

func (r *run) awaitDeliveries() bool {
	err := r.within(recoveryBound, r.traffic.Deliveries())
	if err != nil && r.ctx.Err() == nil {
		r.history.Record(history.Event{Kind: history.Overdue, Text: err.Error()})
	}
	return err == nil
}

// drain has the consumers take everything, and stops the nodes.
func (r *run) drain(s scenario) {
	r.notef("draining")
	r.traffic.Drain()
	r.outrunSchedules()
	r.awaitDeliveries()
	r.eventually(r.drained)
	r.traffic.Stop()
	r.eventually(r.sampleDigests)
	if r.keepsHistory == forGood {
		r.checkTraces(slices.ContainsFunc(s.rounds, func(each round) bool { return each.mayLoseHistory(r.voters) }))
	}
	for _, n := range r.nodes {
		n.stop()
	}
}

// outrunSchedules makes all that a wrong clock has scheduled due. The restart has a leader look at its clock again.
func (r *run) outrunSchedules() {
	if !slices.Contains(r.flows, traffic.Schedules) || !r.clockJumped.Load() {
		return
	}
	for _, n := range r.near.members {
		n.skew.Store(int64(2 * maxSkew))
	}
	if leader, _ := r.near.leader(); leader != nil {
		leader.stop()
		leader.start()
	}
}

// drained asks until the history has stood still meanwhile, since a transaction refills other queues.
func (r *run) drained() error {
	before := len(r.history.Events())
	for range 2 {
		for _, g := range r.groups() {
			if err := g.empty(); err != nil {
				return err
			}
		}
		r.sleep(time.Second)
	}
	if slices.ContainsFunc(r.history.Events()[before:], func(e history.Event) bool { return e.Kind == history.Delivered || e.Tx != "" }) {
		return errors.New("messages are still on their way")
	}
	return nil
}

func (g *group) empty() error {
	_, t := g.leader()
	if t == nil {
		return errNoLeader
	}
	admin := t.broker.Admin(nil)
	queues, err := admin.Destinations("")
	for _, s := range admin.Subscriptions() {
		queues = append(queues, s.Destination)
	}
	for _, q := range queues {
		if q.Messages+q.Scheduled > 0 {
			return fmt.Errorf("%s still holds %d messages, %d of them in flight, and %d scheduled ones", q.Name, q.Messages, q.InFlight, q.Scheduled)
		}
	}
	return err
}
