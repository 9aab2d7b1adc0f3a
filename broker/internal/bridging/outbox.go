package bridging

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// TopicsOutbox names the outbox that subscribes to topics. Any other is named after its queue, as queue://NAME.
const TopicsOutbox = "topics"

// reclaimTurn is how many messages are taken back between two commits.
const reclaimTurn = 2048

// DemandSpace is where a bridge keeps its notes of the other broker's durable subscriptions.
func DemandSpace(clientID string) string { return "bridge demand\x00" + clientID }

// MoveToOutbox settles a bridge's deliveries by moving each message to the outbox for its queue.
func (b *Bridges) MoveToOutbox(c *consume.Consumer, r consume.Range) {
	by := c.Receiver.Caller
	var from, outbox *dispatch.Queue
	// It fails only if the deliveries have been settled, and then there is nothing to move.
	_ = c.TakeOff(r, func(u *consume.Unsettled) {
		ref, ok := u.Queue.Messages().Find(u.ID)
		if !ok {
			return
		}
		if u.Queue != from {
			from = u.Queue
			outbox = b.Catalog.EnsureDurable(fsm.Declaration{Owner: by.ClientID, User: by.UserName(), Name: from.Destination.String(), Destination: from.Destination})
		}
		from.Explain(0, fsm.Forwarded, by, strings.TrimPrefix(by.ClientID, caller.BridgePrefix))
		b.handOver(from, &ref, outbox) // It stays held until that is applied.
	})
	b.Term.Hurry()
}

func (b *Bridges) handOver(from *dispatch.Queue, ref *fsm.Ref, to *dispatch.Queue) {
	b.Term.Record(0).HandOver(from.ID, ref.ID, to.Target())
	to.Expect(b.Term.State.Size(ref))
}

// KeepTopics makes the bridge's outbox for topics collect what the filters match. Without any it goes, if it is empty.
func (b *Bridges) KeepTopics(by *caller.Caller, filters []fsm.Filter) {
	switch q := b.Catalog.Durable(catalog.DurableKey{ClientID: by.ClientID, Name: TopicsOutbox}); {
	case q == nil && len(filters) > 0:
		b.Catalog.EnsureDurable(fsm.Declaration{Owner: by.ClientID, User: by.UserName(), Name: TopicsOutbox, Filters: filters})
	case q == nil || slices.Equal(q.Filters, filters):
	case len(filters) == 0 && b.length(q) == 0:
		b.Catalog.Drop(q)
	default:
		d := q.Declaration
		d.Filters = filters
		b.Catalog.Redeclare(q, d)
	}
}

func (b *Bridges) length(q *dispatch.Queue) int {
	return q.Messages().Len() + int(q.Inflow.Total(b.Term.Committed()).Messages)
}

// Lengths returns how many messages each outbox of a bridge has, or is about to have.
func (b *Bridges) Lengths(clientID string) map[string]int {
	lengths := map[string]int{}
	for q := range b.Catalog.Outboxes() {
		if q.Owner == clientID {
			lengths[q.Name] = b.length(q)
		}
	}
	return lengths
}

// DropOutbox drops an outbox that has no messages and collects none.
func (b *Bridges) DropOutbox(clientID, name string) {
	if q := b.Catalog.Durable(catalog.DurableKey{ClientID: clientID, Name: name}); q != nil && b.length(q) == 0 && len(q.Filters) == 0 {
		b.Catalog.Drop(q)
	}
}

// Backlogs returns, by link, the outboxes that hold messages.
func (b *Bridges) Backlogs() map[string][]report.Outbox {
	backlogs := map[string][]report.Outbox{}
	for q := range b.Catalog.Outboxes() {
		if link := strings.TrimPrefix(q.Owner, caller.BridgePrefix); q.Messages().Len() > 0 {
			backlogs[link] = append(backlogs[link], b.backlog(q))
		}
	}
	for _, list := range backlogs {
		slices.SortFunc(list, func(x, y report.Outbox) int { return strings.Compare(x.Name, y.Name) })
	}
	return backlogs
}

// TopicsBacklog describes a link's outbox for topics, or is zero.
func (b *Bridges) TopicsBacklog(link string) (o report.Outbox) {
	if q := b.Catalog.Durable(catalog.DurableKey{ClientID: caller.BridgePrefix + link, Name: TopicsOutbox}); q != nil {
		o = b.backlog(q)
	}
	return o
}

func (b *Bridges) backlog(q *dispatch.Queue) report.Outbox {
	o := report.Outbox{Name: q.Name, Messages: int64(q.Messages().Len())}
	for priority := range message.MaxPriority + 1 {
		if ref, ok := q.Messages().Next(priority, 0); ok {
			o.OldestAge = max(o.OldestAge, float64(b.Term.Now()-ref.ID.Time())/1000)
		}
	}
	return o
}

// Reclaim gives the messages in a link's outboxes back to their queues, and ends all that the link has left.
// What waited for topics is discarded, since the subscribers here have had their own copies.
func (b *Bridges) Reclaim(ctx context.Context, w commit.Waiter, by *session.Session, link string) (done report.Reclaimed, err error) {
	if !by.User.MayOperate() {
		return done, refusal.Forbidden.Errorf("user %.100q lacks the admin right to all queues and topics, which this needs", by.UserName())
	}
	clientID := caller.BridgePrefix + link
	if len(b.Lengths(clientID)) == 0 {
		return done, refusal.NotFound.Errorf("no bridge with the link %.200q has an outbox", link)
	}
	// Holding the client id keeps the bridge from coming back halfway.
	holder, err := b.Sessions.Admit(&session.Client{ClientID: clientID}, by.User)
	if refusal.CodeOf(err) == refusal.ClientIDInUse {
		return done, refusal.InUse.Errorf("the bridge %.200q is up, and is sending its messages itself", link)
	} else if err != nil {
		return done, err
	}
	defer holder.Leave(nil)
	for name := range b.Lengths(clientID) {
		if err := w.AwaitAll(ctx); err != nil {
			return done, err
		}
		if q := b.Catalog.Durable(catalog.DurableKey{ClientID: clientID, Name: name}); q != nil {
			if err := b.empty(ctx, w, q, &done); err != nil {
				return done, err
			}
		}
	}
	b.Term.Record(len(clientID)).DropNotes(DemandSpace(clientID))
	return done, w.AwaitAll(ctx)
}

func (b *Bridges) empty(ctx context.Context, w commit.Waiter, outbox *dispatch.Queue, done *report.Reclaimed) error {
	for !outbox.Destination.IsZero() && outbox.Messages().Len() > 0 {
		var refs []fsm.Ref
		for ref := range outbox.Messages().From(0) {
			if refs = append(refs, ref); len(refs) == reclaimTurn {
				break
			}
		}
		home := b.Catalog.Ensure(outbox.Destination)
		for i := range refs {
			outbox.Explain(0, fsm.Moved, nil, "it was given back to its queue")
			b.handOver(outbox, &refs[i], home)
			b.Term.Record(0).SuspectLatest(home.ID) // The other broker may have it too.
		}
		if err := w.AwaitAll(ctx); err != nil {
			return err
		}
		done.Returned += int64(len(refs))
	}
	if done.Discarded += int64(outbox.Messages().Len()); !outbox.Dropped() {
		b.Catalog.Drop(outbox)
	}
	return nil
}
