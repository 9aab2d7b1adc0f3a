package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	testQueue = fsm.QueueID(1)
	bodySize  = 2000
)

// ledger knows what the cluster has confirmed.
type ledger struct {
	mu      sync.Mutex
	last    uint64
	waiting map[uint64]bool // true after a confirmed send, false after a confirmed removal, and absent if either may hold
}

func newLedger() *ledger { return &ledger{waiting: map[uint64]bool{}} }

func body(serial uint64) []byte {
	text := fmt.Appendf(nil, "<body %d>", serial)
	return append(binary.LittleEndian.AppendUint64(nil, serial), bytes.Repeat(text, bodySize/len(text))...)
}

// propose adds messages to the open batch, and returns the number of the last batch.
func (l *ledger) propose(term *Term, count int) (serials []uint64, batch uint64) {
	l.mu.Lock()
	for range count {
		l.last++
		serials = append(serials, l.last)
	}
	l.mu.Unlock()
	term.Lock()
	defer term.Unlock()
	if term.State().Queue(testQueue) == nil {
		term.Batch(100).Declare(fsm.Declaration{ID: testQueue, Destination: message.ParseDestination("queue://test")})
	}
	for _, serial := range serials {
		b := term.Batch(bodySize + 100)
		b.Send(&fsm.Send{Priority: 4, Routes: []fsm.Route{{Targets: []fsm.Target{{Queue: testQueue}}}}}, nil, body(serial))
		batch = b.Number()
	}
	term.Hurry()
	return serials, batch
}

func (l *ledger) send(ctx context.Context, term *Term, count int) error {
	serials, batch := l.propose(term, count)
	if err := term.term.Await(ctx, batch); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, serial := range serials {
		if _, removed := l.waiting[serial]; !removed {
			l.waiting[serial] = true
		}
	}
	return nil
}

func refs(term *Term) (refs []fsm.Ref) {
	term.Lock()
	defer term.Unlock()
	if queue := term.State().Queue(testQueue); queue != nil {
		refs = slices.Collect(queue.From(0))
	}
	return refs
}

// readSerials reads and checks the messages.
func readSerials(read func([]fsm.Blob, [][]byte) error, refs []fsm.Ref) ([]uint64, error) {
	blobs, payloads := make([]fsm.Blob, len(refs)), make([][]byte, len(refs))
	for i, ref := range refs {
		blobs[i] = ref.Blob
	}
	if err := read(blobs, payloads); err != nil {
		return nil, err
	}
	serials := make([]uint64, len(refs))
	for i, payload := range payloads {
		if len(payload) < 8 {
			return nil, fmt.Errorf("message %v is gone", refs[i].ID)
		}
		if serials[i] = binary.LittleEndian.Uint64(payload); !bytes.Equal(payload, body(serials[i])) {
			return nil, fmt.Errorf("message %d has changed", serials[i])
		}
	}
	return serials, nil
}

// remove removes the waiting messages but every nth, or all if n is 0.
func (l *ledger) remove(ctx context.Context, term *Term, n uint64) error {
	all := refs(term)
	serials, err := readSerials(term.ReadPage, all)
	if err != nil {
		return err
	}
	var removed []uint64
	l.mu.Lock()
	term.Lock()
	for i, serial := range serials {
		if n == 0 || serial%n != 0 {
			delete(l.waiting, serial)
			removed = append(removed, serial)
			term.Batch(100).Remove(testQueue, all[i].ID)
		}
	}
	batch := term.Batch(0).Number()
	term.Unlock()
	l.mu.Unlock()
	if err := term.term.Await(ctx, batch); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, serial := range removed {
		l.waiting[serial] = false
	}
	return nil
}

// send has messages confirmed, in batches of ten or, if they are many, more, by whoever leads.
func (c *testCluster) send(count int) {
	c.Helper()
	step := max(10, count/25)
	for ctx := c.context(); count > 0; c.must(ctx.Err()) {
		if c.ledger.send(ctx, c.term(), min(count, step)) == nil {
			count -= step
		}
	}
}

// load sends and removes in the background until the result is called, on whichever of the nodes serves.
func (c *testCluster) load() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var turn sync.Mutex
	for _, n := range c.running() {
		node := n.Node
		running.Go(func() {
			for round := 1; ; round++ {
				term, err := node.AwaitTerm(ctx)
				if err != nil {
					return
				}
				turn.Lock() // A removal that fails must not race with the confirmation of its send.
				if c.ledger.send(ctx, term, 5) == nil && round%20 == 0 {
					_ = c.ledger.remove(ctx, term, 50)
				}
				turn.Unlock()
				wake.Sleep(ctx, 800*time.Microsecond)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	c.Cleanup(stop)
	return stop
}

func (c *testCluster) awaitTraffic(messages uint64) {
	c.Helper()
	sent := func() uint64 {
		c.ledger.mu.Lock()
		defer c.ledger.mu.Unlock()
		return uint64(len(c.ledger.waiting))
	}
	goal := sent() + messages
	c.eventually("more messages are confirmed", func() bool { return sent() >= goal })
}

// verify checks that the running nodes agree, and that each by itself holds all that was confirmed and nothing that was removed.
func (c *testCluster) verify() {
	c.Helper()
	c.send(1)
	c.eventually("the replicas agree", func() bool {
		index, sum := c.leader().Digest()
		for _, n := range c.running() {
			if otherIndex, otherSum := n.Digest(); otherIndex != index {
				return false
			} else if otherSum != sum {
				c.Fatalf("%s differs from the leader at index %d", n.config.Name, index)
			}
		}
		return true
	})
	all := refs(c.term())
	for _, n := range c.running() {
		serials, err := n.readOwn(all)
		if err != nil {
			c.Fatalf("%s: %v", n.config.Name, err)
		}
		slices.Sort(serials)
		if len(slices.Compact(slices.Clone(serials))) != len(serials) {
			c.Fatalf("%s holds a message twice", n.config.Name)
		}
		for serial, waiting := range c.ledger.waiting {
			if _, found := slices.BinarySearch(serials, serial); found != waiting {
				c.Fatalf("on %s message %d is there: %v, but should be: %v", n.config.Name, serial, found, waiting)
			}
		}
	}
}

// readOwn reads messages from a node's journal, with no help from others.
func (n *testNode) readOwn(refs []fsm.Ref) ([]uint64, error) {
	return readSerials(func(blobs []fsm.Blob, payloads [][]byte) error {
		err := n.dir.Journal.ReadPage(blobs, payloads)
		for i, stored := range payloads {
			if stored != nil {
				payloads[i] = fsm.Payload(stored)
			}
		}
		return err
	}, refs)
}
