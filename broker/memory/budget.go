// Package memory divides one budget among all that a node keeps in memory, and keeps large bodies out of it.
//
// A single semaphore would deadlock: half-read frames hold memory while they grow, and deliveries need
// memory to make room. So each use has a pool of its own, and a way to go on when that is empty.
package memory

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
)

// MinLimit is the smallest budget with which a node works.
const MinLimit = 64 << 20

// Budget is a node's memory. It is safe for concurrent use, and a nil Budget has no limit.
type Budget struct {
	limit               int64
	shares              Shares
	input, output, work Pool
	spools              spoolSpace

	// kept is the heap outside the pools, as last measured, and shortSince when it passed its share.
	kept       atomic.Int64
	shortSince atomic.Int64
}

// New returns a budget of limit bytes, or with zero one that only counts. Large bodies wait in
// files in spoolDir, or if that is empty in the system's directory for temporary files.
func New(limit int64, spoolDir string) *Budget {
	s := SharesOf(limit)
	b := &Budget{limit: limit, shares: s}
	b.input.limit, b.output.limit, b.work.limit = s.Input, s.Output, s.Work
	b.spools.dir, b.spools.bytes.limit = spoolDir, MaxSpooled
	return b
}

// Shares is how a budget is divided, in bytes.
type Shares struct {
	Input  int64 // frames being read, and held sends
	Output int64 // deliveries being written
	Work   int64 // bodies being converted, and searches
	// Kept is for all the rest, which lasts: the three below, connections and open transactions.
	Kept                 int64
	Cache, Topics, State int64
}

// SharesOf divides a budget. What no share takes is the garbage collector's room.
func SharesOf(limit int64) Shares {
	if limit <= 0 {
		const all = math.MaxInt64 / 2
		return Shares{all, all, all, all, all, all, all}
	}
	s := Shares{
		Input: min(limit/16, 256<<20), Output: min(limit/16, 256<<20), Work: min(limit/8, 512<<20),
		Cache: limit / 8, Topics: limit / 8,
	}
	s.Kept = limit/100*80 - s.Input - s.Output - s.Work
	// A snapshot keeps the old copy of what changes while it is written.
	s.State = (s.Kept - min(s.Cache, 32<<20)) / 4 * 3
	return s
}

// Limit returns the whole budget, or zero.
func (b *Budget) Limit() int64 {
	if b == nil {
		return 0
	}
	return b.limit
}

// Shares returns how the budget is divided.
func (b *Budget) Shares() Shares {
	if b == nil {
		return SharesOf(0)
	}
	return b.shares
}

// Input is the pool of frames being read. A frame that finds it empty goes to a Spool.
func (b *Budget) Input() *Pool {
	if b == nil {
		return nil
	}
	return &b.input
}

// Output is the pool of deliveries being written. One that finds it empty goes out in small pieces.
func (b *Budget) Output() *Pool {
	if b == nil {
		return nil
	}
	return &b.output
}

// Work runs a job that needs size bytes, once the others leave room. One that needs more than the
// pool runs alone. A job must wait for no client, so that every job's turn comes.
func (b *Budget) Work(size int64, job func() error) error {
	if b == nil {
		return job()
	}
	if err := b.CheckJob(size); err != nil {
		return err
	}
	b.work.Reserve(size, nil)
	defer b.work.Release(size)
	return job()
}

// ErrTooLarge is wrapped by the refusal of a job for which there will never be room.
var ErrTooLarge = errors.New("over half of max_memory")

// CheckJob says whether one job may have size bytes, even alone.
func (b *Budget) CheckJob(size int64) error {
	if limit := b.Limit(); limit > 0 && size > limit/2 {
		return fmt.Errorf("it needs %s of memory, %w (%s)", Size(size), ErrTooLarge, Size(limit))
	}
	return nil
}

// Usage is what holds a node's memory, in bytes.
type Usage struct {
	Input, Output, Work int64
	Kept                int64 // zero unless Watch runs
	Spooled             int64 // on disk
}

// Usage returns what is in use now.
func (b *Budget) Usage() Usage {
	if b == nil {
		return Usage{}
	}
	return Usage{b.input.used.Load(), b.output.used.Load(), b.work.used.Load(), b.kept.Load(), b.spools.bytes.used.Load()}
}

// Size spells a number of bytes for people.
func Size(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
