//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	deepQueue = "/queue/deep"
	deep      = 1_000_000
	kibibyte  = 1 << 10
	// peakTarget is for filling and draining, and waitingTarget for the moment at which all messages wait.
	peakTarget, waitingTarget = 160 * mebibyte, 64 * mebibyte
)

func (r *run) deepLoad() load { return load{queue: deepQueue, count: r.scaled(deep), size: kibibyte} }

// rates are those of one depth, over several rounds.
type rates struct {
	fills, drains []float64
	waiting       []int64 // the most memory of any node, between the two
}

func (r *run) measureOnce(l load, into *rates) (longestPause time.Duration, err error) {
	filled, err := r.fill(l)
	if err != nil {
		return 0, err
	}
	into.waiting = append(into.waiting, r.largest((*node).memory))
	drained, err := r.drain(l.queue, l.count, true)
	into.fills, into.drains = append(into.fills, filled.perSecond), append(into.drains, drained.perSecond)
	return filled.longestPause, err
}

func medianPace(rates []float64) pace {
	return pace{perSecond: slices.Sorted(slices.Values(rates))[len(rates)/2]}
}

func depth(r *run) error {
	// The depths take turns, because a shared machine's speed drifts by more than they differ.
	const rounds = 5
	l, shallow := r.deepLoad(), r.deepLoad()
	shallow.count = r.scaled(deep / 10)
	var (
		shallowRates, deepRates rates
		longestPause            time.Duration
	)
	peak, err := r.peakMemory(func() error {
		for range rounds {
			if _, err := r.measureOnce(shallow, &shallowRates); err != nil {
				return err
			}
			pause, err := r.measureOnce(l, &deepRates)
			if err != nil {
				return err
			}
			longestPause = max(longestPause, pause)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.check("Peak RssAnon, "+grouped(l.count)+" × 1 KiB", mib(peak), "160 MiB", peak <= peakTarget)
	slices.Sort(deepRates.waiting)
	waiting := deepRates.waiting[rounds/2]
	r.check("RssAnon as the fill ends, median of 5", fmt.Sprintf("%s (at most %s)", mib(waiting), mib(slices.Max(deepRates.waiting))), "64 MiB", waiting <= waitingTarget)
	r.check("Longest pause in confirmations, filling", millis(longestPause), "about 100 ms", longestPause <= 100*time.Millisecond)
	compare := func(what string, at, base pace) {
		ratio := at.perSecond / base.perSecond
		r.report(what+", "+grouped(shallow.count)+" deep, median of 5", rate(base), "")
		r.check(what+", "+grouped(l.count)+" deep", fmt.Sprintf("%s (%.2f)", rate(at), ratio), "0.8 of the above", ratio >= 0.8)
	}
	compare("Fill", medianPace(deepRates.fills), medianPace(shallowRates.fills))
	compare("Drain", medianPace(deepRates.drains), medianPace(shallowRates.drains))
	var ratios []float64
	for i := range rounds {
		ratios = append(ratios, deepRates.drains[i]/shallowRates.drains[i])
	}
	r.check("Drain, deep against shallow, each round", fmt.Sprintf("%.2f", ratios), "0.8", slices.Min(ratios) >= 0.8)
	r.checkDisk("after the drain")
	return nil
}

func evicted(r *run) error {
	l := r.deepLoad()
	_, err := r.fill(l)
	r.report("Disk, "+grouped(l.count)+" × 1 KiB", mib(r.largest((*node).disk)), "")
	for _, n := range r.nodes {
		err = errors.Join(err, n.evict())
	}
	if err != nil {
		return err
	}
	drained, err := r.drain(l.queue, l.count, true)
	if err == nil {
		r.report("Drain, "+grouped(l.count)+" deep, page cache evicted", rate(drained), "")
	}
	return err
}

func small(r *run) error {
	base := load{queue: deepQueue, count: r.scaled(deep), size: 128}
	rest := load{queue: deepQueue, first: base.count, count: r.scaled(9 * deep), size: 128}
	var peaks [2]int64
	var filled pace
	for i, l := range []load{base, rest} {
		var err error
		peaks[i], err = r.peakMemory(func() (err error) {
			filled, err = r.fill(l)
			return err
		})
		if err != nil {
			return err
		}
		r.report("Peak RssAnon, "+grouped(l.first+l.count)+" × 128 B", mib(peaks[i]), "")
	}
	each := float64(peaks[1]-peaks[0]) / float64(rest.count)
	r.check("Growth for each further message", fmt.Sprintf("%.1f B", each), "48 B", each <= 48)
	r.check("Longest pause in confirmations, filling", millis(filled.longestPause), "about 100 ms",
		filled.longestPause <= 100*time.Millisecond)
	peak, err := r.peakMemory(func() error {
		_, err := r.drain(deepQueue, base.count+rest.count, true)
		return err
	})
	if err == nil {
		r.report("Peak RssAnon, draining", mib(peak), "")
		r.checkDisk("after the drain")
	}
	return err
}

func stragglers(r *run) error {
	const every, forgotten = 10_000, "/queue/forgotten"
	l := load{queue: deepQueue, count: r.scaled(5_000_000_000 / kibibyte), size: kibibyte}
	l.route = func(number int) string {
		if number%every == 0 {
			return forgotten
		}
		return ""
	}
	left := (l.count + every - 1) / every
	drained := make(chan error, 1)
	go func() {
		_, err := r.drain(l.queue, l.count-left, false)
		drained <- err
	}()
	_, err := r.fill(l)
	if err = errors.Join(err, <-drained); err != nil {
		return err
	}
	r.checkDisk(fmt.Sprintf("after %.2g GB, with %d messages left", float64(l.count*l.size)/1e9, left))
	_, err = r.drain(forgotten, left, true)
	return err
}

func idle(r *run) error {
	count := r.scaled(10_000)
	leader, err := r.confirmOne()
	if err != nil {
		return err
	}
	cost := func(what string, before int64) {
		each := float64(leader.memory()-before) / float64(count) / kibibyte
		r.check(fmt.Sprintf("RssAnon for each of %s %s", grouped(count), what), fmt.Sprintf("%.1f KiB", each), "tens of KiB", each < 100)
	}
	quiet, before := r.processorShare(leader), leader.memory()
	queue := func(number int) string { return fmt.Sprint("/queue/idle.", number) }
	if _, err := r.fill(load{count: count, size: 8, route: queue}); err != nil {
		return err
	}
	cost("queues with a message", before)

	before = leader.memory()
	for i := range count {
		conn, err := dial(r.ctx, leader.client)
		if err != nil {
			return fmt.Errorf("connection %d: %w", i+1, err)
		}
		defer conn.close()
		if err := conn.call("MESSAGE", "SUBSCRIBE\nid:1\ndestination:%s\n\n\x00", queue(i)); err != nil {
			return fmt.Errorf("connection %d: %w", i+1, err)
		}
	}
	loaded := r.processorShare(leader)
	cost("idle connections with a consumer", before)
	r.check("Leader's use of one core, without and with them", fmt.Sprintf("%.1f%% and %.1f%%", quiet, loaded),
		"no polling", loaded < quiet+2)
	return nil
}

// processorShare lets a node settle, and returns the percentage of one core that it then uses.
func (r *run) processorShare(n *node) float64 {
	span := time.Duration(max(min(r.scale, 1), 0.1) * float64(10*time.Second))
	time.Sleep(span / 4)
	before := n.processorTime()
	time.Sleep(span)
	return 100 * float64(n.processorTime()-before) / float64(span)
}
