package broker

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// checkpoints is what Config.AwaitCheckpoints needs. Its numbers are those of batches.
type checkpoints struct {
	wanted, confirmed uint64
	due               chan struct{}
}

// Checkpoint is the committed queues at one moment, for a store that keeps a copy of them.
// Its methods run without the lock.
type Checkpoint struct {
	*fsm.View
	// Retained counts the retained messages, which the view leaves out.
	Retained int

	broker *Broker
	batch  uint64
	unpin  func()
}

func (b *Broker) startCheckpoints() {
	if b.config.AwaitCheckpoints {
		b.checkpoints.due = make(chan struct{}, 1)
		b.lastBatch, b.committed = 1, 1 // The first batch stands for all that earlier leaders stored.
	}
}

// Checkpoint takes one. Its messages stay readable until Unpin, and it can be compared until Release.
func (b *Broker) Checkpoint() *Checkpoint {
	unpin := b.term.Pin()
	b.lock()
	defer b.unlock()
	return &Checkpoint{View: b.state.QueueView(), Retained: b.state.RetainedTopics(), broker: b, batch: b.committed, unpin: unpin}
}

// CheckpointDue signals that a confirmation waits for a checkpoint that can now be taken.
func (b *Broker) CheckpointDue() <-chan struct{} { return b.checkpoints.due }

// Position returns the Raft term, and the index of the last entry that a checkpoint would now include.
func (b *Broker) Position() (term, index uint64) {
	b.lock()
	defer b.unlock()
	return b.term.Number(), b.state.Index()
}

// Unpin lets the journal reuse the space of the messages that have left since c was taken. Call it once.
func (c *Checkpoint) Unpin() { c.unpin() }

// Confirm says that c is safely copied, which lets out the confirmations that waited for it.
func (c *Checkpoint) Confirm() {
	b := c.broker
	b.lock()
	defer b.unlock()
	b.checkpoints.confirmed = max(b.checkpoints.confirmed, c.batch)
	b.openGates()
	b.progress.broadcast()
}

// Read presents each item's message as its consumers see it, with the count of its earlier deliveries.
// The message is good only during the call. The items' first blobs are in memory together.
func (c *Checkpoint) Read(items []fsm.Item, visit func(item *fsm.Item, m *message.Message, deliveries int) error) error {
	blobs := make([]fsm.Blob, len(items))
	for i := range items {
		blobs[i] = items[i].Blob
	}
	payloads, err := c.broker.readInBackground(blobs)
	if err != nil {
		return err
	}
	var m message.Message
	for i := range items {
		item := &items[i]
		if err := presentItem(&m, payloads[i], item); err != nil {
			return err
		}
		if err := c.broker.readParts(&m, item.Parts); err != nil {
			return err
		}
		if err := visit(item, &m, deliveriesOf(&item.Ref)); err != nil {
			return err
		}
	}
	return nil
}

func presentItem(m *message.Message, payload []byte, item *fsm.Item) error {
	q := &queue{role: item.Queues[0].Role, name: item.Queues[0].Destination}
	if q.role == fsm.Subscription {
		if err := m.Decode(payload); err != nil {
			return err
		}
		q.topics.Store(new(commonTopic(m.Destination, item.Queues)))
	}
	return present(m, payload, &item.Ref, q)
}

// commonTopic returns a part of a composite that reaches all of the subscriptions.
func commonTopic(sent message.Destination, subscriptions []*fsm.Queue) []Filter {
	if !sent.IsComposite() {
		return nil
	}
	for _, part := range sent.Parts() {
		covers := func(f Filter) bool { return topicOf(f).Covers(part) }
		if !slices.ContainsFunc(subscriptions, func(q *fsm.Queue) bool { return !slices.ContainsFunc(q.Filters, covers) }) {
			return []Filter{{Pattern: part.Name}}
		}
	}
	return nil
}

// demandCheckpoint notes that a confirmation depends on a batch, and asks for a checkpoint once one would help.
func (b *Broker) demandCheckpoint(batch uint64) {
	c := &b.checkpoints
	if c.due == nil {
		return
	}
	if c.wanted = max(c.wanted, batch); min(c.wanted, b.committed) > c.confirmed {
		select {
		case c.due <- struct{}{}:
		default:
		}
	}
}

// holdsBack reports whether output that depends on a batch waits for a checkpoint. Deliveries never do.
func (b *Broker) holdsBack(kind outputKind, batch uint64) bool {
	if b.checkpoints.due == nil || kind == deliveryOutput || batch <= b.checkpoints.confirmed {
		return false
	}
	b.demandCheckpoint(batch)
	return true
}

// awaitConfirmable gives up the lock until a confirmation that depends on the batch may go out.
func (b *Broker) awaitConfirmable(ctx context.Context, batch uint64) error {
	for b.pending(batch) || b.holdsBack(callOutput, batch) {
		if err := b.await(ctx, &b.progress, nil); err != nil {
			return err
		}
	}
	return nil
}
