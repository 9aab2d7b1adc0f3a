package broker

import (
	"context"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// Admin is a broker as one operator sees it: listings hold only what the user has some right to, and
// changes return once they are committed. Destinations are named as package report describes.
// Long work takes the lock for a page at a time, and none of it is refused on a full disk.
type Admin struct {
	session  *Session
	operator *operate.Operator
}

// Admin returns the broker as user may see and change it. It needs no closing.
func (b *Broker) Admin(user *access.User) *Admin {
	s := b.unlisted("", user)
	return &Admin{s, b.parts.For(s.inner)}
}

// answer is public for a result that comes with its error.
func answer[T any](result T, err error) (T, error) { return result, public(err) }

// Traffic returns the whole broker's traffic, or nil unless the user runs the cluster.
func (a *Admin) Traffic() *report.Traffic { return a.operator.Traffic() }

// Destinations lists, in no order, the queues and durable subscriptions within a pattern, which may
// be empty, and the topics that have live subscribers or scheduled messages.
func (a *Admin) Destinations(pattern string) ([]report.Destination, error) {
	return answer(a.operator.Destinations(pattern))
}

// Subscriptions lists the durable subscriptions, in no order.
func (a *Admin) Subscriptions() []report.Subscription { return a.operator.Subscriptions() }

// Consumers lists, in no order, the consumers of the destinations within a pattern, which may be empty.
func (a *Admin) Consumers(pattern string) ([]report.Consumer, error) {
	return answer(a.operator.Consumers(pattern))
}

// Connections lists, in no order, the user's own connections or, for one who runs the cluster, all.
func (a *Admin) Connections() []report.Connection { return a.operator.Connections() }

// Branches lists, in no order, the prepared XA branches that the user may settle.
func (a *Admin) Branches() []report.Branch { return a.operator.Branches() }

// Why says what keeps a destination's messages, or its producers, waiting.
func (a *Admin) Why(name string) (report.Explanation, error) { return answer(a.operator.Why(name)) }

// Browse shows a page of messages to visit, each good only during the call, and returns where the next
// page starts, or nothing at the end. A page is bounded in time and size, so it may be short or empty.
func (a *Admin) Browse(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	return answer(a.operator.Browse(ctx, ask, visit))
}

// Message returns a stored or scheduled message with its whole body.
func (a *Admin) Message(destination, id string) (*message.Message, error) {
	return answer(a.operator.Message(destination, id))
}

// Send stores a message. At a limit it is refused at once rather than held.
func (a *Admin) Send(ctx context.Context, m *message.Message) error {
	if err := a.session.SendWill(m, SendOptions{}); err != nil {
		return err
	}
	return a.session.Sync(ctx)
}

// Delete deletes the selected messages that no consumer holds. It calls tell after each commit.
func (a *Admin) Delete(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.Delete(ctx, selection, tell))
}

// CancelScheduled is Delete for the messages that are scheduled for a destination.
func (a *Admin) CancelScheduled(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.CancelScheduled(ctx, selection, tell))
}

// Move puts the selected messages that no consumer holds at the end of another queue, as far as
// its limits allow. A dead letter becomes an ordinary message again.
func (a *Admin) Move(ctx context.Context, selection report.Selection, to string, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.Move(ctx, selection, to, tell))
}

// Replay moves the selected dead letters back to the queue or durable subscription where each failed.
func (a *Admin) Replay(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return answer(a.operator.Replay(ctx, selection, tell))
}

// SetPaused stops or resumes the deliveries of a queue or durable subscription.
func (a *Admin) SetPaused(ctx context.Context, name string, paused bool) error {
	return public(a.operator.SetPaused(ctx, name, paused))
}

// Remove deletes a queue or durable subscription that has no consumer, with its messages, scheduled ones too.
func (a *Admin) Remove(ctx context.Context, name string) error {
	return public(a.operator.Remove(ctx, name))
}

// Disconnect closes a connection. It takes a user who runs the cluster.
func (a *Admin) Disconnect(id string) error { return public(a.operator.Disconnect(id)) }

// Settle commits or rolls back a prepared XA branch in the place of its transaction manager.
func (a *Admin) Settle(ctx context.Context, xid string, commit bool) error {
	return public(a.operator.Settle(ctx, xid, commit))
}
