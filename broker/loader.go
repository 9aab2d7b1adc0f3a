package broker

import (
	"context"
	"math"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Loader fills an empty cluster with what another store held, in the place of a Broker. Each message goes just
// where it is told: nothing is routed, scheduled, expired, limited or taken for a resend. It is for one goroutine.
type Loader struct {
	// b lends its lock, batches and waits. It has no queues or sessions.
	b        *Broker
	branches map[string]fsm.StageID
	header   []byte

	// A message's id is known once it is applied, so what refers to it follows then.
	added, stored uint64
	lastStored    fsm.MessageID
	awaited       deque.Deque[sequel]
	ready         []sequel
}

// Placement says where a loaded message goes, and in what state.
type Placement struct {
	// Queues is one queue, or some subscriptions.
	Queues     []fsm.QueueID
	Deliveries int
	// SentIn is the prepared XA branch, if any, whose commit stores the message.
	SentIn string
	// TakenIn names, for some of the queues, a prepared branch whose commit removes it.
	TakenIn map[fsm.QueueID]string
}

type sequel struct {
	Placement
	ordinal uint64
	id      fsm.MessageID
}

// NewLoader takes over a term.
func NewLoader(term *cluster.Term) *Loader {
	l := &Loader{b: &Broker{term: term}, branches: map[string]fsm.StageID{}}
	term.Lock()
	defer term.Unlock()
	term.Observe(l.applied)
	return l
}

func (l *Loader) applied(batch uint64, effects []fsm.Effect) {
	for _, e := range effects {
		if e.Kind != fsm.Stored || e.ID == l.lastStored {
			continue
		}
		l.stored, l.lastStored = l.stored+1, e.ID
		if l.awaited.Len() > 0 && l.awaited.Front().ordinal == l.stored {
			next := l.awaited.Pop()
			next.id = e.ID
			l.ready = append(l.ready, next)
		}
	}
	l.b.committed = batch
	l.b.progress.broadcast()
}

// Declare creates a queue or a subscription, and returns its id.
func (l *Loader) Declare(d fsm.Declaration) (fsm.QueueID, error) {
	if d.Role == fsm.Plain {
		if err := checkName(d.Destination); err != nil {
			return 0, err
		}
	}
	for _, f := range d.Filters {
		if err := checkPattern(topicOf(f)); err != nil {
			return 0, err
		}
	}
	if size := declarationSize(&d); size > maxFiltersSize {
		return 0, refuse(TooLarge, "%d bytes of names are over the limit of %d", size, maxFiltersSize)
	}
	l.b.lock()
	defer l.b.unlock()
	l.b.lastQueue++
	d.ID = l.b.lastQueue
	l.b.record(declarationSize(&d)).Declare(d)
	return d.ID, nil
}

// Add stores a message behind those added before. It waits only while the log is busy.
func (l *Loader) Add(ctx context.Context, m *message.Message, p Placement) error {
	b := l.b
	m.Serial = uint64(b.nextSerial(nowMillis()))
	if l.header = m.AppendHeader(l.header[:0]); len(l.header) > maxHeaderSize {
		return refuse(TooLarge, "%d bytes of headers and properties are over the limit of %d", len(l.header), maxHeaderSize)
	}
	targets := make([]fsm.Target, len(p.Queues))
	for i, id := range p.Queues {
		targets[i].Queue = id
	}
	routesSize := 5 * len(targets)
	if len(targets) == 0 || routesSize > maxRoutesSize {
		return refuse(LimitReached, "a message cannot go to %d subscriptions", len(targets))
	}
	send := fsm.Send{
		Priority: m.Priority, Deadline: m.Expiration, Group: groupOf(m.GroupID), EndsGroup: m.GroupSequence < 0,
		Routes: []fsm.Route{{Targets: targets}},
	}
	head := m.Body[:min(len(m.Body), maxBlobSize-len(l.header))]

	b.lock()
	defer b.unlock()
	if len(head) < len(m.Body) {
		send.Upload = b.newStage()
	}
	for part := range slices.Chunk(m.Body[len(head):], maxBlobSize) {
		b.record(len(part)).Part(send.Upload, part)
		if err := l.awaitLog(ctx); err != nil {
			return err
		}
	}
	b.record(routesSize+len(l.header)+len(head)).In(l.stageOf(p.SentIn)).Send(&send, l.header, head)
	if p.SentIn == "" {
		if l.added++; p.Deliveries > 0 || len(p.TakenIn) > 0 {
			p.Queues = slices.Clone(p.Queues)
			l.awaited.Push(sequel{Placement: p, ordinal: l.added})
		}
	}
	l.recordSequels()
	return l.awaitLog(ctx)
}

func (l *Loader) stageOf(xid string) fsm.StageID {
	if xid != "" && l.branches[xid] == 0 {
		l.branches[xid] = l.b.newStage()
	}
	return l.branches[xid]
}

func (l *Loader) recordSequels() {
	for _, s := range l.ready {
		for _, queue := range s.Queues {
			for range min(s.Deliveries, math.MaxUint8) {
				l.b.record(0).Fail(queue, s.id, 0)
			}
			if xid := s.TakenIn[queue]; xid != "" {
				l.b.record(0).In(l.stageOf(xid)).Remove(queue, s.id)
			}
		}
	}
	l.ready = l.ready[:0]
}

func (l *Loader) awaitLog(ctx context.Context) error {
	for l.b.term.Unconfirmed() > maxUnconfirmed {
		l.b.term.Hurry()
		if err := l.b.await(ctx, &l.b.progress, nil); err != nil {
			return err
		}
	}
	return l.b.term.Full()
}

// SetNote is Session.SetNote.
func (l *Loader) SetNote(space, key, value string) {
	l.b.lock()
	defer l.b.unlock()
	l.b.record(len(space)+len(key)+len(value)).SetNote(space, key, value)
}

// Finish prepares the XA branches and counts them, and returns once everything is on disk.
func (l *Loader) Finish(ctx context.Context) (branches int, err error) {
	b := l.b
	b.lock()
	defer b.unlock()
	if err := b.awaitCommit(ctx, b.lastBatch); err != nil {
		return 0, err
	}
	l.recordSequels()
	for xid, stage := range l.branches {
		b.record(len(xid)).Prepare(stage, xid, "")
	}
	return len(l.branches), b.awaitCommit(ctx, b.lastBatch)
}
