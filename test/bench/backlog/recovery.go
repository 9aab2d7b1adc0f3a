//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// failOver kills the leader, and returns the time until another confirms a send. It restarts the victim.
func (r *run) failOver() (time.Duration, error) {
	leader, err := r.confirmOne()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	r.kill(leader)
	_, err = r.confirmOne()
	gap := time.Since(start)
	if err = errors.Join(err, r.start(leader)); err != nil {
		return 0, err
	}
	return gap, r.awaitReady(r.nodes...)
}

func (r *run) medianFailover() (median time.Duration, err error) {
	gaps := make([]time.Duration, 5)
	for i := range gaps {
		if gaps[i], err = r.failOver(); err != nil {
			return 0, err
		}
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2], nil
}

func restart(r *run) error {
	empty, err := r.medianFailover()
	if err != nil {
		return err
	}
	l := r.deepLoad()
	if _, err := r.fill(l); err != nil {
		return err
	}
	full, err := r.medianFailover()
	if err != nil {
		return err
	}
	waiting := grouped(l.count) + " waiting"
	r.report("Failover, median of 5, nothing waiting", millis(empty), "")
	r.check("Failover, median of 5, "+waiting, millis(full), "as above", full <= empty*3/2+50*time.Millisecond)

	r.kill(r.nodes...)
	start := time.Now()
	if err := r.start(r.nodes...); err != nil {
		return err
	}
	if _, err := r.confirmOne(); err != nil {
		return err
	}
	took := time.Since(start)
	r.check("Restart of all three after SIGKILL, "+waiting, millis(took), "5 s", took <= 5*time.Second)
	_, err = r.drain(l.queue, l.count, true)
	return err
}

func catchUp(r *run) error {
	leader, err := r.confirmOne()
	if err != nil {
		return err
	}
	absent := r.nodes[(slices.Index(r.nodes, leader)+1)%len(r.nodes)]
	l := r.deepLoad()
	for _, catchUp := range []func(*node, load) error{r.catchUpInPeace, r.catchUpWithKills} {
		r.kill(absent)
		if _, err := r.fill(l); err != nil {
			return err
		}
		if err := catchUp(absent, l); err != nil {
			return err
		}
		// Only its own drain shows that the node has every body.
		if err := r.makeLeader(absent); err != nil {
			return err
		}
		if _, err := r.drain(l.queue, l.count, true); err != nil {
			return err
		}
		if err := r.awaitSmall(absent); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) catchUpInPeace(absent *node, l load) error {
	conn, _, err := r.connect()
	if err != nil {
		return err
	}
	defer conn.close()
	start := time.Now()
	if err := r.start(absent); err != nil {
		return err
	}
	var slowest time.Duration
	var peak int64
	var failure error
	err = r.await(absent.name+" has caught up", 10*time.Millisecond, func() bool {
		sent := time.Now()
		failure = conn.sendOne("/queue/probe")
		slowest, peak = max(slowest, time.Since(sent)), max(peak, absent.memory())
		return failure != nil || r.answers(absent, "/readyz")
	})
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	r.report("Catching up on "+grouped(l.count)+" × 1 KiB", millis(time.Since(start)), "")
	r.report("Slowest confirmation meanwhile", millis(slowest), "keeps serving")
	r.check("Its peak RssAnon meanwhile", mib(peak), "160 MiB", peak <= peakTarget)
	return nil
}

// catchUpWithKills kills the receiver once it has a quarter of the bodies, and the leader at a half.
func (r *run) catchUpWithKills(absent *node, l load) error {
	start, before, kills := time.Now(), absent.disk(), 0
	if err := r.start(absent); err != nil {
		return err
	}
	for quarters := int64(1); quarters <= 2; quarters++ {
		victim, err := r.confirmOne()
		if quarters == 1 {
			victim = absent
		}
		ready := false
		err = errors.Join(err, r.await("the transfer is under way", 5*time.Millisecond, func() bool {
			ready = r.answers(absent, "/readyz")
			return ready || absent.disk()-before >= quarters*int64(l.count*l.size)/4
		}))
		if err != nil {
			return err
		}
		if !ready {
			kills++
			r.kill(victim)
			if err := r.start(victim); err != nil {
				return err
			}
		}
	}
	if err := r.awaitReady(r.nodes...); err != nil {
		return err
	}
	r.check("The same, killing the receiver and then the leader", fmt.Sprintf("%s, %d kills", millis(time.Since(start)), kills),
		"2 kills, nothing lost", kills == 2)
	return nil
}

func (r *run) makeLeader(n *node) error {
	for range 30 {
		if leader, err := r.confirmOne(); err != nil || leader == n {
			return err
		}
		if _, err := r.failOver(); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s never won an election", n.name)
}

// awaitSmall lets a node free what was drained, so that its disk use shows the next transfer's progress.
func (r *run) awaitSmall(n *node) error {
	return r.await(n.name+" has freed its disk", 100*time.Millisecond, func() bool { return n.disk() <= 256*mebibyte })
}
