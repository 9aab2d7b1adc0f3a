package broker

import (
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/mirror"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Checkpoint is the committed queues at one moment, for a store that keeps a copy of them.
type Checkpoint struct {
	*fsm.View
	// Retained counts the retained messages, which the view leaves out.
	Retained int

	broker *Broker
	batch  uint64
	unpin  func()
}

// Checkpoint takes one. Its messages stay readable until Unpin, and it can be compared until Release.
func (b *Broker) Checkpoint() *Checkpoint {
	term := b.parts.Term
	c := &Checkpoint{broker: b, unpin: term.Pin()}
	// The wait fails only when the term ends. The next leader then completes the transaction, and its copy.
	_ = term.DoAndWait(func(w commit.Waiter) error {
		err := b.parts.Transactions.AwaitWhole(w)
		c.View, c.Retained, c.batch = term.State.QueueView(), term.State.RetainedTopics(), term.Committed()
		return err
	})
	return c
}

// CheckpointDue signals that a confirmation waits for a checkpoint that can now be taken.
func (b *Broker) CheckpointDue() <-chan struct{} { return b.watermark.Due() }

// Position returns the Raft term, and the index of the last entry that a checkpoint would now include.
func (b *Broker) Position() (term, index uint64) {
	b.parts.Term.Do(func() { index = b.parts.Term.State.Index() })
	return b.parts.Term.Number(), index
}

// Unpin lets the journal reuse the space of the messages that have left since c was taken. Call it once.
func (c *Checkpoint) Unpin() { c.unpin() }

// Confirm says that c is safely copied, which lets out the confirmations that waited for it.
func (c *Checkpoint) Confirm() { c.broker.parts.Term.Do(func() { c.broker.watermark.Raise(c.batch) }) }

// Read presents each item's message as its consumers see it, with the count of its earlier deliveries.
// The message is good only during the call. The items' first blobs are in memory together.
func (c *Checkpoint) Read(items []fsm.Item, visit func(item *fsm.Item, m *message.Message, deliveries int) error) error {
	return mirror.Read(c.broker.parts.Reader, items, visit)
}
