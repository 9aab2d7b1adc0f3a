package broker

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const subscriptionPrefix = "subscription://"

// Admin is a broker as one operator sees it: listings hold only what the user has some right to, and
// changes return once they are committed. Destinations are named as package report describes.
// Long work takes the lock for a page at a time, and none of it is refused on a full disk.
type Admin struct {
	broker  *Broker
	session *Session
	user    *access.User
}

// Admin returns the broker as user may see and change it. It needs no closing.
func (b *Broker) Admin(user *access.User) *Admin {
	b.lock()
	defer b.unlock()
	return &Admin{b, b.newSession(Client{}, user), user}
}

// adminName returns the name by which operators know a queue.
func (q *queue) adminName() string {
	if q.Role == fsm.Subscription {
		return subscriptionPrefix + url.PathEscape(q.Owner) + "/" + url.PathEscape(q.Name)
	}
	return q.Destination.String()
}

// place is what a name stands for. A topic has no queue, and either may lack a schedule.
type place struct {
	destination     message.Destination // zero for a durable subscription
	queue, schedule *queue
}

// find looks a name up for a user who needs all of the rights or, if none is given, any one.
// Rights come first, so that a refusal does not tell what exists.
func (a *Admin) find(name string, rights ...access.Right) (place, error) {
	if err := a.session.usable(); err != nil {
		return place{}, err
	}
	if rest, ok := strings.CutPrefix(name, subscriptionPrefix); ok {
		return a.findSubscription(rest, rights)
	}
	d := message.ParseDestination(name)
	if err := checkName(d); err != nil {
		return place{}, err
	}
	p := place{d, a.broker.named[d], a.broker.schedules[d]}
	if len(rights) == 0 && !a.sees(d) {
		return p, refuse(Forbidden, "user %.100q has no right to %.200q", a.user.Name(), d)
	}
	for _, right := range rights {
		if err := a.require(right, d); err != nil {
			return p, err
		}
	}
	if d.Kind != message.Topic && (p.queue == nil && p.schedule == nil || d.Kind.IsTemporary() && !a.sees(d)) {
		return p, refuse(NotFound, "%.200q does not exist", d)
	}
	return p, nil
}

func (a *Admin) findSubscription(path string, rights []access.Right) (place, error) {
	clientID, name, _ := strings.Cut(path, "/")
	q := a.broker.durables[durableKey{unescape(clientID), unescape(name)}]
	if q == nil || !a.seesQueue(q) {
		return place{}, refuse(NotFound, "%.200q does not exist", subscriptionPrefix+path)
	}
	for _, right := range rights {
		if err := a.requireQueue(right, q); err != nil {
			return place{}, err
		}
	}
	return place{queue: q}, nil
}

// unescape leaves a name that was typed without escapes as it is.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// findQueue is find for what has to hold messages: a queue, a durable subscription or, if asked, their schedule.
func (a *Admin) findQueue(name string, scheduled bool, rights ...access.Right) (*queue, error) {
	p, err := a.find(name, rights...)
	switch {
	case err != nil:
		return nil, err
	case scheduled:
		return cmp.Or(p.schedule, &queue{dropped: true}), nil
	case p.destination.Kind.IsTopic():
		return nil, refuse(BadDestination, "%.200q holds no messages: name one of its durable subscriptions", p.destination)
	case p.queue == nil:
		return nil, refuse(NotFound, "%.200q does not exist", p.destination)
	default:
		return p.queue, nil
	}
}

func (a *Admin) require(right access.Right, d message.Destination) error {
	if right == access.Read {
		return a.session.requireRead(d)
	}
	return a.session.require(right, d)
}

func (a *Admin) requireQueue(right access.Right, q *queue) error {
	for _, d := range q.guardedBy() {
		if err := a.require(right, d); err != nil {
			return err
		}
	}
	return nil
}

// guardedBy returns the destinations whose rights apply to a queue.
func (q *queue) guardedBy() []message.Destination {
	if len(q.Filters) == 0 {
		return []message.Destination{q.origin()}
	}
	topics := make([]message.Destination, len(q.Filters))
	for i, f := range q.Filters {
		topics[i] = topicOf(f)
	}
	return topics
}

// sees reports whether the user may know of d. Anybody may send to a temporary destination,
// so what is in one is shown only to the user who made it and to those who run the cluster.
func (a *Admin) sees(d message.Destination) bool {
	if q := a.broker.named[d]; q != nil && d.Kind.IsTemporary() {
		return a.actsFor(q.User)
	}
	return a.user.May(access.Read, d) || a.user.May(access.Write, d) || a.user.May(access.Admin, d)
}

func (a *Admin) seesQueue(q *queue) bool {
	return !slices.ContainsFunc(q.guardedBy(), func(d message.Destination) bool { return !a.sees(d) })
}

func (a *Admin) actsFor(user string) bool { return user == a.user.Name() || a.user.MayOperate() }

// commit runs change under the lock, and waits for its records.
func (a *Admin) commit(ctx context.Context, change func() error) error {
	defer a.broker.unlock()
	if err := a.session.enter(); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return a.broker.awaitCommit(ctx, a.broker.lastBatch)
}

// Send stores a message. At a limit it is refused at once rather than held.
func (a *Admin) Send(ctx context.Context, m *message.Message) error {
	if err := a.session.SendWill(m, SendOptions{}); err != nil {
		return err
	}
	return a.session.Sync(ctx)
}

// SetPaused stops or resumes the deliveries of a queue or durable subscription.
func (a *Admin) SetPaused(ctx context.Context, name string, paused bool) error {
	return a.commit(ctx, func() error {
		q, err := a.findQueue(name, false, access.Admin)
		if err == nil && q.Paused != paused {
			d := q.Declaration
			d.Paused = paused
			a.broker.redeclare(q, d)
		}
		return err
	})
}

// Remove deletes a queue or durable subscription that has no consumer, with its messages, scheduled ones too.
func (a *Admin) Remove(ctx context.Context, name string) error {
	return a.commit(ctx, func() error {
		p, err := a.find(name, access.Admin)
		switch {
		case err != nil:
			return err
		case p.queue == nil && p.schedule == nil:
			return refuse(BadDestination, "%.200q holds nothing to remove: name one of its durable subscriptions", p.destination)
		case p.queue != nil && p.destination.Kind.IsTemporary():
			return refuse(InUse, "%s goes when its connection closes", p.queue)
		}
		return a.session.deleteQueues(p.queue, p.schedule)
	})
}

// Disconnect closes a connection. It takes a user who runs the cluster.
func (a *Admin) Disconnect(id string) error {
	defer a.broker.unlock()
	if err := a.session.enter(); err != nil {
		return err
	}
	if !a.user.MayOperate() {
		return refuse(Forbidden, "user %.100q lacks the admin right to all queues and topics, which this needs", a.user.Name())
	}
	for s := range a.broker.sessions {
		if s.id == id {
			s.abort(refuse(Evicted, "an operator closed the connection"))
			return nil
		}
	}
	return refuse(NotFound, "there is no connection %.100q", id)
}

// Settle commits or rolls back a prepared XA branch in the place of its transaction manager.
func (a *Admin) Settle(ctx context.Context, xid string, commit bool) error {
	var branch *transaction
	err := a.commit(ctx, func() error {
		branch = a.broker.branches[xid]
		if branch == nil || branch.state != txPrepared || !a.actsFor(branch.user) {
			return refuse(NotFound, "there is no prepared XA branch %.100q", xid)
		}
		if !commit {
			branch.rollback(a.session)
		}
		return nil
	})
	if err != nil || !commit {
		return err
	}
	if err := (&Tx{branch, a.session}).Commit(); err != nil {
		return err
	}
	return a.session.Sync(ctx)
}
