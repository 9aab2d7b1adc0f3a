package broker

import (
	"context"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/recall"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// Admin is a broker as one operator sees it: listings hold only what the user has some right to, and
// changes return once they are committed. Destinations are named as package report describes.
// Long work takes the lock for a page at a time, and none of it is refused on a full disk.
type Admin struct {
	session  *Session
	operator *operate.Operator
	archive  *recall.Archive
}

// Admin returns the broker as user may see and change it. It needs no closing.
func (b *Broker) Admin(user *access.User) *Admin { return b.AdminFrom(user, "") }

// answer is public for a result that comes with its error.
func answer[T any](result T, err error) (T, error) { return result, public(err) }

// Traffic returns the whole broker's traffic, or nil unless the user may watch the cluster.
func (a *Admin) Traffic() *report.Traffic { return a.operator.Traffic() }

// Statistics returns ActiveMQ's figures for each of some queues and topics. A topic's include its durable subscriptions.
func (a *Admin) Statistics(names []string) []report.Statistics { return a.operator.Statistics(names) }

// ResetStatistics has the Statistics of a queue or topic start again. Its Counts go on.
func (a *Admin) ResetStatistics(name string) error { return public(a.operator.ResetStatistics(name)) }

// ResetAllStatistics does that for every destination. It takes a user who runs the cluster.
func (a *Admin) ResetAllStatistics() error { return public(a.operator.ResetAllStatistics()) }

// Why says what keeps a destination's messages, or its producers, waiting.
func (a *Admin) Why(name string) (report.Explanation, error) { return answer(a.operator.Why(name)) }

// Browse shows a page of messages to visit, each good only during the call, and returns where the next
// page starts, or nothing at the end. A page is bounded in time and size, so it may be short or empty. It takes patterns.
func (a *Admin) Browse(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	return answer(a.operator.BrowseAll(ctx, ask, visit))
}

// Message returns a stored or scheduled message with its whole body.
func (a *Admin) Message(destination, id string) (*message.Message, error) {
	stored, err := a.Stored(destination, id)
	if err == nil && stored.Large != nil {
		stored.Message.Body, err = stored.Large.Bytes()
	}
	return stored.Message, err
}

// Stored is Message with the message's state. It leaves a large body in the journal, where it lasts as long as the message.
func (a *Admin) Stored(destination, id string) (report.Stored, error) {
	return answer(a.operator.Message(destination, id))
}

// Send stores a message. At a limit it is refused at once rather than held.
func (a *Admin) Send(ctx context.Context, m *message.Message) error {
	if err := a.session.send(m, SendOptions{}, true); err != nil {
		return err
	}
	return a.session.Sync(ctx)
}

// Delete deletes the selected messages that no consumer holds. It calls tell after each commit.
func (a *Admin) Delete(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.DeleteAll(ctx, selection, tell))
}

// CancelScheduled is Delete for the messages that are scheduled for a destination.
func (a *Admin) CancelScheduled(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.CancelScheduled(ctx, selection, tell))
}

// Move puts the selected messages that no consumer holds at the end of another queue, as far as
// its limits allow. A dead letter can be consumed there like any message, and can still be replayed.
func (a *Admin) Move(ctx context.Context, selection report.Selection, to string, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.Move(ctx, selection, to, tell))
}

// Replay moves the selected dead letters back to the queue or durable subscription where each failed.
func (a *Admin) Replay(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.Replay(ctx, selection, tell))
}

// SetPaused stops or resumes the deliveries of a queue or durable subscription, or of all within a pattern.
func (a *Admin) SetPaused(ctx context.Context, name string, paused bool) error {
	return public(a.operator.SetAllPaused(ctx, name, paused))
}

// Remove deletes a queue or durable subscription that has no consumer, with its messages, scheduled ones too.
func (a *Admin) Remove(ctx context.Context, name string) error {
	return public(a.operator.Remove(ctx, name))
}

// RemoveAll is Remove for many names and patterns. It leaves what it cannot remove, and says why.
func (a *Admin) RemoveAll(ctx context.Context, ask report.Removal) (report.Removed, error) {
	return answer(a.operator.RemoveAll(ctx, ask))
}

// Create makes a queue, unless it exists. A topic needs no making.
func (a *Admin) Create(ctx context.Context, name string) error {
	return public(a.operator.Create(ctx, name))
}

// Assign makes a durable subscription, and the MQTT session that it may be part of, another user's.
// It takes a user who runs the cluster.
func (a *Admin) Assign(ctx context.Context, name, user string) error {
	return public(a.operator.Assign(ctx, name, user))
}

// DeadLetters counts a queue's dead letters by where they failed and why, the largest group first.
func (a *Admin) DeadLetters(ctx context.Context, name string) ([]report.DeadLetters, error) {
	return answer(a.operator.DeadLetters(ctx, name))
}

// Resolve returns the usual form of the name of a destination that the user may see.
func (a *Admin) Resolve(name string) (string, error) { return answer(a.operator.Resolve(name)) }

// Target reads a name that a person typed as the place to put messages, and reports whether that would make a queue.
// So that a slip makes no look-alike, a name that no queue has is trimmed, and refused if its prefix is wrong.
func (a *Admin) Target(name string) (d message.Destination, isNew bool, err error) {
	d, isNew, err = a.operator.Target(name)
	return d, isNew, public(err)
}

// Disconnect closes a connection. It takes a user who runs the cluster.
func (a *Admin) Disconnect(id string) error { return public(a.operator.Disconnect(id)) }

// Settle commits or rolls back a prepared XA branch in the place of its transaction manager.
func (a *Admin) Settle(ctx context.Context, xid string, commit bool) error {
	return public(a.operator.Settle(ctx, xid, commit))
}
