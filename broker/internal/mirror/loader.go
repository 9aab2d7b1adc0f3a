package mirror

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Loader writes the records that put each message just where it is told. broker.Loader explains the methods.
type Loader struct {
	term     *commit.Term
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

// sequel is what remains to be recorded of the nth message that was added.
type sequel struct {
	Placement
	ordinal uint64
	id      fsm.MessageID
}

// NewLoader takes over a log.
func NewLoader(log commit.Log) *Loader {
	l := &Loader{branches: map[string]fsm.StageID{}}
	l.term = commit.Begin(log, slog.Default(), time.Now, func(*commit.Term) commit.Hooks { return commit.Hooks{Applied: l.applied} })
	return l
}

func (l *Loader) applied(effects []fsm.Effect) {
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
}

// Declare creates a queue or a subscription.
func (l *Loader) Declare(d fsm.Declaration) (fsm.QueueID, error) {
	if d.Role == fsm.Plain {
		check := routing.CheckName
		if !d.Destination.IsComposite() {
			check = routing.CheckPattern // A virtual topic's consumer queue may have a wildcard.
		}
		if err := check(d.Destination); err != nil {
			return 0, err
		}
	}
	for _, f := range d.Filters {
		if err := routing.CheckPattern(routing.Topic(f.Pattern)); err != nil {
			return 0, err
		}
	}
	size := commit.DeclarationSize(&d)
	if size > commit.MaxDeclarationSize {
		return 0, refusal.TooLarge.Errorf("%d bytes of names are over the limit of %d", size, commit.MaxDeclarationSize)
	}
	l.term.Do(func() {
		d.ID = l.term.NextQueue()
		l.term.Record(size).Declare(d)
	})
	return d.ID, nil
}

// Add stores a message behind those added before.
func (l *Loader) Add(ctx context.Context, m *message.Message, p Placement) error {
	m.Serial = uint64(l.term.NextSerial(l.term.Now()))
	l.header = m.AppendHeader(l.header[:0])
	if err := commit.CheckHeader(l.header); err != nil {
		return err
	}
	targets := make([]fsm.Target, len(p.Queues))
	for i, id := range p.Queues {
		targets[i].Queue = id
	}
	routesSize := 5 * len(targets)
	if len(targets) == 0 || routesSize > commit.MaxRoutesSize {
		return refusal.LimitReached.Errorf("a message cannot go to %d subscriptions", len(targets))
	}
	if err := commit.CheckSend(l.header, routesSize); err != nil {
		return err
	}
	send := stored.Record(m)
	send.Routes = []fsm.Route{{Targets: targets}}
	head := m.Body[:min(len(m.Body), commit.HeadRoom(l.header))]

	return l.term.DoAndWait(func(w commit.Waiter) error {
		if len(head) < len(m.Body) {
			send.Upload = l.term.NextStage()
		}
		for part := range slices.Chunk(m.Body[len(head):], commit.MaxBlobSize) {
			l.term.Record(len(part)).Part(send.Upload, part)
			if err := l.awaitLog(ctx, w); err != nil {
				return err
			}
		}
		l.term.Record(routesSize+len(l.header)+len(head)).In(l.stageOf(p.SentIn)).Send(&send, l.header, head)
		if p.SentIn == "" {
			if l.added++; p.Deliveries > 0 || len(p.TakenIn) > 0 {
				p.Queues = slices.Clone(p.Queues)
				l.awaited.Push(sequel{Placement: p, ordinal: l.added})
			}
		}
		l.recordSequels()
		return l.awaitLog(ctx, w)
	})
}

func (l *Loader) stageOf(xid string) fsm.StageID {
	if xid != "" && l.branches[xid] == 0 {
		l.branches[xid] = l.term.NextStage()
	}
	return l.branches[xid]
}

func (l *Loader) recordSequels() {
	for _, s := range l.ready {
		for _, queue := range s.Queues {
			for range min(s.Deliveries, math.MaxUint8) {
				l.term.Record(0).Fail(queue, s.id, 0)
			}
			if xid := s.TakenIn[queue]; xid != "" {
				l.term.Record(0).In(l.stageOf(xid)).Remove(queue, s.id)
			}
		}
	}
	l.ready = l.ready[:0]
}

func (l *Loader) awaitLog(ctx context.Context, w commit.Waiter) error {
	if err := w.AwaitLog(ctx, commit.MaxUnconfirmed); err != nil {
		return err
	}
	return l.term.Full()
}

// SetNote stores an entry of a protocol's own state.
func (l *Loader) SetNote(space, key, value string) {
	l.term.Do(func() { l.term.Record(len(space)+len(key)+len(value)).SetNote(space, key, value) })
}

// Finish prepares the XA branches and counts them, and returns once everything is on disk.
func (l *Loader) Finish(ctx context.Context) (branches int, err error) {
	err = l.term.DoAndWait(func(w commit.Waiter) error {
		if err := w.AwaitAll(ctx); err != nil {
			return err
		}
		l.recordSequels()
		for xid, stage := range l.branches {
			l.term.Record(len(xid)).Prepare(stage, xid, "")
		}
		branches = len(l.branches)
		return w.AwaitAll(ctx)
	})
	return branches, err
}
