//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traces"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// run is one cluster under traffic.
type run struct {
	*rig
	traffic *traffic.Traffic
	tally   *tally
	traces  bool // the cluster keeps a history
	// inFlight is what each queue has had in flight during the drain, and since when.
	inFlight map[string]standstill
}

type standstill struct {
	counts report.Counts
	since  time.Time
}

// strandedAfter is how long messages may stay in flight while nothing else happens to their queue.
const strandedAfter = 10 * time.Second

// startRun takes the cluster's shape from the seed. It returns once every node has a snapshot.
func startRun(t *testing.T, seed uint64, options harness.Options, tally *tally) *run {
	options.Nodes = sizeOf(seed)
	r := startTraffic(newRigWithStandbys(t, options, 256<<10<<(seed%3), standbysOf(seed)), seed, tally)
	r.traces = slices.Contains(options.Args, keepHistory)
	for _, n := range r.nodes {
		r.eventually(func() error {
			if status, err := n.status(); err != nil || status.SnapshotIndex == 0 {
				return errors.Join(err, fmt.Errorf("%s has taken no snapshot", n.Name))
			}
			return nil
		})
	}
	return r
}

func startTraffic(rig *rig, seed uint64, tally *tally) *run {
	r := &run{rig: rig, tally: tally, inFlight: map[string]standstill{}}
	r.Cleanup(r.keepEvidence)
	r.start()
	ctx, cancel := context.WithTimeout(r.Context(), harness.Patience)
	defer cancel()
	var err error
	r.traffic, err = traffic.Start(ctx, traffic.Options{
		Addresses: r.cluster.Addresses(), Flows: traffic.Protocols, History: &r.history, Seed: seed, Pace: *pace,
	})
	r.must(err)
	r.Cleanup(r.traffic.Stop)
	return r
}

// play injects a round's faults. Service has to go on while they leave a majority, and resume once they are lifted.
func (r *run) play(faults round) {
	began := len(r.history.Events())
	var lifts []func()
	outage, finishSwitch := 0, r.switchSites(faults)
	for i, s := range faults {
		f := fault{rig: r.rig, random: rand.New(rand.NewPCG(s.seed, 0))}
		f.victim = f.choose(s.atLeader)
		f.victim.afflicted = true
		r.notef("%v: %s", s, f.victim.Name)
		lifts = append(lifts, s.kind.inject(f))
		if outage += s.kind.outage; i == len(faults)-1 && outage <= r.voters/2 {
			r.awaitService()
		}
		time.Sleep(s.hold)
	}
	r.notef("lifting")
	lifted := time.Now()
	r.lift(faults, lifts)
	r.awaitService()
	progress := r.traffic.Progress()
	finishSwitch()
	r.awaitWhole()
	recovery := time.Since(lifted)
	if r.traces {
		r.eventually(func() error { return traces.Copied(r.nodes, (*node).status) })
	}
	r.eventually(progress)
	for try := 0; try < 5 && r.sampleDigests() != nil; try++ {
	}
	r.tally.addRound(faults, r.history.Events()[began:], recovery)
}

// lift takes the harmless faults first, since lifting another may wait for a working cluster.
func (r *run) lift(faults round, lifts []func()) {
	if len(faults) > 1 && faults[1].kind.harm < faults[0].kind.harm {
		slices.Reverse(lifts)
	}
	for _, lift := range lifts {
		lift()
	}
	for _, n := range r.nodes {
		n.afflicted = false
	}
}

func (f fault) choose(atLeader bool) *node {
	leader, pick := f.leader(), f.random.Int()
	if atLeader && leader != nil {
		return leader
	}
	spared := slices.DeleteFunc(f.others(leader), func(n *node) bool { return n.afflicted })
	return spared[pick%len(spared)]
}

func (r *run) awaitService() {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), harness.Patience)
	defer cancel()
	r.must(r.traffic.Probe(ctx))
}

// finish drains the queues, stops the nodes, checks their files, and judges the history.
func (r *run) finish() history.Result {
	r.notef("draining")
	r.traffic.Drain()
	r.eventually(r.drained)
	if r.traffic.Stop(); r.traces {
		r.checkTraces()
	}
	r.eventually(r.sampleDigests)
	for _, n := range r.nodes {
		n.Stop()
	}
	for _, n := range r.nodes {
		if found, err := cluster.Verify(n.Dir); err != nil || len(found.Damage) > 0 {
			r.Errorf("the files of %s are not sound: %v %v", n.Name, err, found.Damage)
		}
	}
	result := history.Check(r.history.Events())
	r.tally.addResult(result)
	return result
}

// drained asks until the history has stood still meanwhile, since a transaction refills other queues.
func (r *run) drained() error {
	ctx, cancel := context.WithTimeout(r.Context(), adminTimeout)
	defer cancel()
	before := len(r.history.Events())
	if err := r.traffic.Probe(ctx); err != nil { // Whatever is under way is committed before it.
		return err
	}
	time.Sleep(200 * time.Millisecond)
	queues, err := r.admin.Destinations(ctx, api.Query{})
	for _, queue := range queues.Items {
		if queue.Messages > 0 && !r.isStranded(queue) {
			return fmt.Errorf("%s still holds %d messages", queue.Name, queue.Messages)
		}
	}
	if slices.ContainsFunc(r.history.Events()[before:], func(e history.Event) bool { return e.Tx != "" }) {
		return errors.New("transactions are still moving messages")
	}
	return err
}

// isStranded records messages that stay in flight though their consumer takes whatever it gets.
func (r *run) isStranded(queue report.Destination) bool {
	last := r.inFlight[queue.Name]
	if queue.InFlight == 0 || last.counts.Messages != queue.Messages || last.counts.InFlight != queue.InFlight ||
		last.counts.Dequeued != queue.Dequeued {
		r.inFlight[queue.Name] = standstill{queue.Counts, time.Now()}
		return false
	}
	if time.Since(last.since) < strandedAfter {
		return false
	}
	r.history.Record(history.Event{Kind: history.Stranded, Queue: queue.Name, Text: fmt.Sprint(queue.InFlight, " messages")})
	return true
}

func (r *run) expectNoViolation(result history.Result) {
	r.Helper()
	const shown = 20
	for _, violation := range result.Violations[:min(len(result.Violations), shown)] {
		r.Error(violation)
	}
	if len(result.Violations) > shown {
		r.Errorf("and %d more violations", len(result.Violations)-shown)
	}
}

// keepEvidence saves the history, the logs and the data of a run that failed.
func (r *run) keepEvidence() {
	if !r.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "ferry-faults-")
	r.must(err)
	r.must(r.history.Save(filepath.Join(dir, "history.jsonl")))
	for _, n := range r.nodes {
		n.Kill()
		r.must(os.WriteFile(filepath.Join(dir, n.Name+".log"), []byte(n.Log()), 0o600))
		_ = os.Rename(n.Dir, filepath.Join(dir, n.Name)) // It may have been wiped.
	}
	r.Logf("the history, logs and data are in %s", dir)
}
