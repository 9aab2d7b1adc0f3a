package bench

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/transport/client"
)

const (
	// drainPatience ends the wait for the last messages, some of which a selector may never take.
	drainPatience = 3 * time.Second
	// cleanUpTimeout bounds the goodbyes, also after Ctrl-C.
	cleanUpTimeout = 10 * time.Second
	shards         = 10
)

// run is one measurement. Its times count from start.
type run struct {
	Load
	id           uint64
	start        time.Time
	destinations []string
	abort        context.CancelCauseFunc

	claimed                     atomic.Int64 // messages that producers have taken on
	confirmed, received         histogram
	lastConfirmed, lastReceived atomic.Int64

	clients       []*client.Client
	subscriptions []subscription
}

type subscription struct {
	*client.Subscription
	owner   *client.Client
	durable string
}

// Run measures load, and now and then gives progress a line of text. If ctx ends after the first
// confirmation, the result covers the time until then.
func Run(ctx context.Context, load Load, progress func(string)) (*Result, error) {
	if err := load.check(); err != nil {
		return nil, err
	}
	r := &run{Load: load, id: rand.Uint64(), destinations: load.destinations()}
	r.Options.Window = r.Window
	err := r.measure(ctx, progress)
	if ctx.Err() != nil && r.confirmed.count.Load() > 0 {
		err = nil
	}
	if err = cmp.Or(err, r.cleanUp(context.WithoutCancel(ctx))); err != nil {
		return nil, err
	}
	return r.result(), nil
}

func (r *run) measure(ctx context.Context, progress func(string)) error {
	if err := r.subscribe(ctx); err != nil {
		return err
	}
	var producers []*client.Client
	for range r.Producers {
		c, err := r.dial(ctx, "")
		if err != nil {
			return err
		}
		producers = append(producers, c)
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	r.start = time.Now()
	var workers sync.WaitGroup
	var sending atomic.Int64
	for _, s := range r.subscriptions {
		workers.Go(func() { r.abort(r.consume(ctx, s)) })
	}
	for _, c := range producers {
		sending.Add(1)
		workers.Go(func() {
			r.produce(ctx, c)
			sending.Add(-1)
		})
	}
	err := r.watch(ctx, &sending, progress)
	r.abort(nil)
	workers.Wait()
	return err
}

func (r *run) dial(ctx context.Context, clientID string) (*client.Client, error) {
	options := r.Options
	options.ClientID = clientID
	c, err := client.Dial(ctx, r.URL, options)
	if err == nil {
		r.clients = append(r.clients, c)
	}
	return c, err
}

// subscribe deals the destinations out to the receivers, so that each of both has at least one of the other.
func (r *run) subscribe(ctx context.Context) error {
	receivers, _ := r.receivers()
	for i := range receivers {
		headers := []client.Header{client.Prefetch(r.Prefetch), {Name: "prefetch-count", Value: strconv.Itoa(r.Prefetch)}} // RabbitMQ's
		if r.Selector != "" {
			headers = append(headers, client.Selector(r.Selector))
		}
		durable := ""
		if r.Subscribers > 0 {
			durable = fmt.Sprintf("ferry-bench-%x-%d", r.id, i)
			headers = append(headers, client.Durable(durable))
		}
		c, err := r.dial(ctx, durable)
		if err != nil {
			return err
		}
		for j := i % len(r.destinations); j < len(r.destinations); j += receivers {
			s, err := c.Subscribe(ctx, r.destinations[j], headers...)
			if err != nil {
				return err
			}
			r.subscriptions = append(r.subscriptions, subscription{s, c, durable})
		}
	}
	return nil
}

type unconfirmed struct {
	*client.Confirmation
	due time.Duration
}

func (r *run) produce(ctx context.Context, c *client.Client) {
	window := make(chan struct{}, r.Window)
	sent := make(chan unconfirmed, r.Window)
	go func() {
		defer close(sent)
		if err := r.send(ctx, c, window, sent); err != nil {
			r.abort(err)
		}
	}()
	for u := range sent {
		if err := u.Wait(ctx); err != nil {
			r.abort(err)
			continue
		}
		now := time.Since(r.start)
		r.confirmed.add(now - u.due)
		r.lastConfirmed.Store(int64(now))
		<-window
	}
}

func (r *run) send(ctx context.Context, c *client.Client, window chan<- struct{}, sent chan<- unconfirmed) error {
	body := make([]byte, r.Size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // It never fails.
	binary.BigEndian.PutUint64(body, r.id)
	var headers []client.Header
	for {
		select {
		case window <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		n := r.claimed.Add(1) - 1
		due, more := r.awaitTurn(ctx, n)
		if !more {
			return nil
		}
		headers = headers[:0]
		if r.Priorities > 1 {
			headers = append(headers, client.Priority(rand.IntN(r.Priorities)))
		}
		if r.Selector != "" {
			headers = append(headers, client.Header{Name: "shard", Value: strconv.FormatInt(n/int64(r.Queues)%shards, 10)})
		}
		if r.CorrelationIDs {
			headers = append(headers, client.Header{Name: "correlation-id", Value: r.Name + "-" + strconv.FormatInt(n, 10)})
		}
		binary.BigEndian.PutUint64(body[8:], uint64(due))
		confirmation, err := c.SendAsync(ctx, r.destinations[n%int64(len(r.destinations))], body, headers...)
		if err != nil {
			return err
		}
		sent <- unconfirmed{confirmation, due}
	}
}

// awaitTurn returns the time from which message n's latency counts, or false if the run ends before it.
// At a fixed rate a message that is late counts from when it was due, so that a stall shows in
// every message that it delayed. One that had to wait does not pay for this process's timers.
func (r *run) awaitTurn(ctx context.Context, n int64) (time.Duration, bool) {
	now := time.Since(r.start)
	due := now
	if r.Rate > 0 {
		due = time.Duration(float64(n) / r.Rate * float64(time.Second))
	}
	if r.Count > 0 && n >= r.Count || r.Duration > 0 && max(now, due) >= r.Duration {
		return 0, false
	}
	if due > now {
		select {
		case <-time.After(due - now):
		case <-ctx.Done():
		}
		due = time.Since(r.start)
	}
	return due, true
}

func (r *run) consume(ctx context.Context, s subscription) error {
	for {
		m, err := s.Receive(ctx)
		if err != nil {
			return err
		}
		m.AckNoWait()
		if len(m.Body) >= stampSize && binary.BigEndian.Uint64(m.Body) == r.id {
			now := time.Since(r.start)
			r.received.add(now - time.Duration(binary.BigEndian.Uint64(m.Body[8:])))
			r.lastReceived.Store(int64(now))
		}
	}
}

// watch reports progress until everything is sent and received.
func (r *run) watch(ctx context.Context, sending *atomic.Int64, progress func(string)) error {
	const tick, reportEvery = 50 * time.Millisecond, 500 * time.Millisecond
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	_, copies := r.receivers()
	var previous sample
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		allSent := sending.Load() == 0
		now := sample{time.Since(r.start), r.confirmed.count.Load(), r.received.count.Load()}
		idle := now.time - time.Duration(max(r.lastReceived.Load(), r.lastConfirmed.Load()))
		if allSent && (now.received >= now.confirmed*int64(copies) || idle > drainPatience) {
			return context.Cause(ctx)
		}
		if span := now.time - previous.time; span >= reportEvery {
			progress(fmt.Sprintf("%4.0fs  sent %d (%.0f/s)  received %d (%.0f/s)  confirmation p99 %s", now.time.Seconds(),
				now.confirmed, float64(now.confirmed-previous.confirmed)/span.Seconds(),
				now.received, float64(now.received-previous.received)/span.Seconds(), millis(r.confirmed.latency().P99)))
			previous = now
		}
	}
}

type sample struct {
	time                time.Duration
	confirmed, received int64
}

// cleanUp removes the durable subscriptions, which would otherwise collect every later run's messages.
func (r *run) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	var failures error
	for _, s := range r.subscriptions {
		if s.durable == "" {
			continue
		}
		if err := cmp.Or(s.Close(ctx), s.owner.RemoveDurable(ctx, s.durable)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot remove the durable subscription %s: %w", s.durable, err))
		}
	}
	var closing sync.WaitGroup
	for _, c := range r.clients {
		closing.Go(func() { _ = c.Close(ctx) }) // A lost acknowledgement does not change the figures.
	}
	closing.Wait()
	return failures
}
