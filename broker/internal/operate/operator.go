// Package operate shows a broker to an operator, and carries out the changes that they ask for.
// Its exported methods take the lock themselves, for a page of work at a time. broker.Admin explains each.
package operate

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

const subscriptionPrefix = dispatch.SubscriptionPrefix

// Parts is what an operator can look at.
type Parts struct {
	Term         *commit.Term
	Settings     *policy.Settings
	Reader       *stored.Reader
	Dispatcher   *dispatch.Dispatcher
	Catalog      *catalog.Catalog
	Topics       *live.Topics
	Hub          *consume.Hub
	Transactions *txn.Manager
	Publisher    *publish.Publisher
	Sessions     *session.Directory
	Census       census.Census
	wired        sync.Once
}

// Operator is a broker as one user may see and change it.
type Operator struct {
	*Parts
	session *session.Session
}

// For returns the Operator that acts through a session.
func (p *Parts) For(s *session.Session) *Operator {
	p.wireCensus()
	return &Operator{p, s}
}

func (p *Parts) wireCensus() {
	p.wired.Do(func() {
		p.Census = census.Census{
			Term: p.Term, Dispatcher: p.Dispatcher, Catalog: p.Catalog, Topics: p.Topics, Hub: p.Hub,
			Publisher: p.Publisher, Sessions: p.Sessions, Transactions: p.Transactions,
		}
	})
}

// Survey moves the rates and the states of health on.
func (p *Parts) Survey() []report.Sample {
	p.wireCensus()
	return p.Census.Survey()
}

// Session returns the session through which the operator acts.
func (o *Operator) Session() *session.Session { return o.session }

// place is what a name stands for. A topic has no queue, and either may lack a schedule.
type place struct {
	destination     message.Destination // zero for a durable subscription
	queue, schedule *dispatch.Queue
}

// find looks a name up for a user who needs all of the rights or, if none is given, any one.
// Rights come first, so that a refusal does not tell what exists.
func (o *Operator) find(name string, rights ...access.Right) (place, error) {
	if err := o.session.Err(); err != nil {
		return place{}, err
	}
	if rest, ok := strings.CutPrefix(name, subscriptionPrefix); ok {
		return o.findSubscription(rest, rights)
	}
	d, check := message.ParseDestination(name), o.Catalog.CheckName
	if d.Kind == message.Topic && len(rights) == 0 && !d.IsComposite() { // The pattern of a live subscriber has figures too.
		check = routing.CheckPattern
	}
	if err := check(d); err != nil {
		return place{}, err
	}
	p := place{d, o.Catalog.Named(d), o.Catalog.Schedule(d)}
	if len(rights) == 0 && !o.sees(d) {
		return p, refusal.Forbidden.Errorf("user %.100q has no right to %.200q", o.session.User.Name(), d)
	}
	for _, right := range rights {
		if err := o.session.Require(right, d); err != nil {
			return p, err
		}
	}
	if d.Kind != message.Topic && (p.queue == nil && p.schedule == nil || d.Kind.IsTemporary() && !o.mayUseTemporary(p.queue, rights)) {
		return p, refusal.NotFound.Errorf("%.200q does not exist", d)
	}
	return p, nil
}

// mayUseTemporary keeps the messages of a temporary destination from one who may only watch its figures.
func (o *Operator) mayUseTemporary(q *dispatch.Queue, rights []access.Right) bool {
	return q == nil || o.session.ActsFor(q.User) || len(rights) == 0 && o.watches(q.User)
}

func (o *Operator) findSubscription(path string, rights []access.Right) (place, error) {
	clientID, name, _ := strings.Cut(path, "/")
	q := o.Catalog.Durable(catalog.DurableKey{ClientID: unescape(clientID), Name: unescape(name)})
	if q == nil || !o.seesQueue(q) {
		return place{}, refusal.NotFound.Errorf("%.200q does not exist", subscriptionPrefix+path)
	}
	for _, right := range rights {
		if err := o.RequireQueue(right, q); err != nil {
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

// FindQueue is find for what has to hold messages: a queue, a durable subscription or, if asked, their schedule.
// It expects the lock.
func (o *Operator) FindQueue(name string, scheduled bool, rights ...access.Right) (*dispatch.Queue, error) {
	p, err := o.find(name, rights...)
	switch {
	case err != nil:
		return nil, err
	case scheduled:
		return cmp.Or(p.schedule, o.Dispatcher.NoQueue()), nil
	case p.destination.Kind.IsTopic():
		return nil, refusal.BadDestination.Errorf("%.200q holds no messages: name one of its durable subscriptions", p.destination)
	case p.queue == nil:
		return nil, refusal.NotFound.Errorf("%.200q does not exist", p.destination)
	default:
		return p.queue, nil
	}
}

// RequireQueue refuses a user who lacks a right to a queue, or to one of a subscription's topics. It expects the lock.
func (o *Operator) RequireQueue(right access.Right, q *dispatch.Queue) error {
	for _, d := range census.GuardsOf(q) {
		if err := o.session.Require(right, d); err != nil {
			return err
		}
	}
	return nil
}

// sees reports whether the user may know of d. Anybody may send to a temporary destination,
// so what is in one is shown only to the user who made it and to those who may watch the cluster.
func (o *Operator) sees(d message.Destination) bool {
	if q := o.Catalog.Named(d); q != nil && d.Kind.IsTemporary() {
		return o.watches(q.User)
	}
	return o.session.User.MaySee(d)
}

// watches reports whether the user may see the figures of what is another's.
func (o *Operator) watches(user string) bool {
	return user == o.session.UserName() || o.session.User.MayWatch()
}

func (o *Operator) requireOperator() error {
	if !o.session.User.MayOperate() {
		return refusal.Forbidden.Errorf("user %.100q lacks the admin right to all queues and topics, which this needs", o.session.User.Name())
	}
	return nil
}

func (o *Operator) seesQueue(q *dispatch.Queue) bool {
	return !slices.ContainsFunc(census.GuardsOf(q), func(d message.Destination) bool { return !o.sees(d) })
}

// commit runs change under the lock, and waits for its records.
func (o *Operator) commit(ctx context.Context, change func() error) error {
	return o.session.DoAndWait(func(w commit.Waiter) error {
		if err := change(); err != nil {
			return err
		}
		return w.AwaitAll(ctx)
	})
}

// SetPaused stops or resumes the deliveries of a queue or durable subscription.
func (o *Operator) SetPaused(ctx context.Context, name string, paused bool) error {
	return o.commit(ctx, func() error { return o.setPaused(name, paused) })
}

func (o *Operator) setPaused(name string, paused bool) error {
	q, err := o.FindQueue(name, false, access.Admin)
	if err == nil && q.Paused != paused {
		d := q.Declaration
		d.Paused = paused
		o.Catalog.Redeclare(q, d)
	}
	return err
}

// Disconnect closes a connection.
func (o *Operator) Disconnect(id string) error {
	return o.session.Do(func() error {
		if err := o.requireOperator(); err != nil {
			return err
		}
		for _, s := range o.Sessions.All() {
			if s.ID == id {
				s.Abort(refusal.Evicted.Errorf("an operator closed the connection"))
				return nil
			}
		}
		return refusal.NotFound.Errorf("there is no connection %.100q", id)
	})
}

// Settle commits or rolls back a prepared XA branch.
func (o *Operator) Settle(ctx context.Context, xid string, commits bool) error {
	by := o.session.Caller
	err := o.session.DoAndWait(func(w commit.Waiter) error {
		switch branch := o.Transactions.Branch(by, xid); {
		case branch == nil || !branch.IsPrepared():
			return refusal.NotFound.Errorf("there is no prepared XA branch %.100q", xid)
		case commits:
			return branch.Commit(w, by)
		default:
			branch.Rollback(by)
			return w.AwaitAll(ctx)
		}
	})
	if err != nil || !commits {
		return err
	}
	return o.session.Sync(ctx)
}
