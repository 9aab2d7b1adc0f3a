package migrate

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// branchFormat marks the XA branches of a migration: "fery".
	branchFormat = 0x66657279
	// jobProperty names the job that a job was made from, so that a second run can tell.
	jobProperty = "migratedJobId"
)

// activeMQTarget is the way back. ActiveMQ cannot be asked to remember a message, so each batch is a transaction
// on both brokers. It is decided once the source has prepared, which comes after the target has.
type activeMQTarget struct {
	*migration
	conn   *connection
	place  place
	number uint64
	// sharing names who else on ActiveMQ would get the chosen subscription's backlog.
	sharing []string
	jobs    map[string]bool
	witness *witness // of the chosen subscription, if a bridge feeds it too
}

func (t *activeMQTarget) logIn() error {
	if err := t.conn.logIn(t.To, "", nil); err != nil {
		return fmt.Errorf("cannot log in at ActiveMQ: %w", err)
	}
	if !t.moves() {
		return nil
	}
	return t.settleInterrupted()
}

func (t *activeMQTarget) address() string { return t.conn.RemoteAddr().String() }

func (t *activeMQTarget) close() {
	_ = t.stopWatching() // Closing ends its consumer anyway.
	t.conn.close()
}

// pair starts the global id of the branches between these two brokers.
func (t *activeMQTarget) pair() []byte {
	sum := sha256.Sum256([]byte(t.source.Broker.ID + "\x00" + t.conn.Broker.Name))
	return sum[:16:16]
}

func (c *connection) step(id codec.TransactionID, step uint8) error {
	return c.request(&codec.TransactionInfo{Connection: codec.ConnectionID{Value: c.id}, ID: id, Step: step}, nil)
}

// settleInterrupted finishes the batch that an earlier run left half done.
func (t *activeMQTarget) settleInterrupted() error {
	atTarget, targetErr := t.conn.preparedBranches()
	atSource, sourceErr := t.source.preparedBranches()
	if err := errors.Join(targetErr, sourceErr); err != nil {
		return err
	}
	isOthers := func(id codec.TransactionID) bool {
		return id.FormatID != branchFormat || !bytes.HasPrefix(id.Global, t.pair())
	}
	for _, id := range slices.DeleteFunc(atTarget, isOthers) {
		var step uint8 = codec.Rollback
		if slices.ContainsFunc(atSource, func(other codec.TransactionID) bool { return bytes.Equal(other.Global, id.Global) }) {
			step = codec.CommitTwoPhase
		}
		if err := t.conn.step(id, step); err != nil {
			return err
		}
	}
	for _, id := range slices.DeleteFunc(atSource, isOthers) {
		if err := t.source.step(id, codec.CommitTwoPhase); err != nil {
			return err
		}
	}
	return nil
}

func (t *activeMQTarget) open(ctx context.Context, p place) error {
	if err := t.stopWatching(); err != nil {
		return err
	}
	switch t.place, t.sharing = p, nil; {
	case p.subscription != nil:
		return t.openSubscription(ctx, p.subscription)
	case p.queue.IsZero():
		return t.listJobs()
	default:
		return t.conn.request(&codec.DestinationInfo{Connection: codec.ConnectionID{Value: t.conn.id}, Destination: p.queue}, nil)
	}
}

// listJobs also makes sure that there is a scheduler, without which ActiveMQ would deliver every job at once.
func (t *activeMQTarget) listJobs() error {
	t.jobs = map[string]bool{}
	s, err := t.conn.openScheduler()
	if err != nil {
		return err
	}
	if err = s.probe(); err == nil {
		err = s.browse(0, 0, func(j *job) {
			origin, _ := j.properties.Get(jobProperty)
			t.jobs[origin.String()] = true
		})
	}
	return errors.Join(err, s.close())
}

func (t *activeMQTarget) openSubscription(ctx context.Context, s *subscription) error {
	existing, _, err := listSubscriptions(ctx, t.To, "")
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(existing, func(other subscription) bool { return other.String() == s.String() }); i < 0 {
		err = t.create(ctx, s)
	} else if existing[i] != *s {
		err = stopFor("ActiveMQ has one of that name with other topics or another selector")
	}
	if err == nil && !t.Republish {
		err = t.findSharing(s, existing)
	}
	if err != nil || !t.moves() || !t.bridged && !t.returns {
		return err
	}
	return t.watch(ctx, s)
}

func (t *activeMQTarget) create(ctx context.Context, s *subscription) error {
	c, err := connect(ctx, t.To, s.clientID)
	if err != nil {
		return err
	}
	defer c.close()
	return c.openConsumer(s.consumerInfo(), func(*codec.Message) {}) // Without a prefetch it is sent nothing.
}

func (t *activeMQTarget) findSharing(s *subscription, existing []subscription) error {
	consumers, consumersErr := t.conn.consumers()
	queues, queuesErr := t.conn.destinations(advisory.Queues)
	for _, other := range existing {
		if other.String() != s.String() && !other.isBridges() && mayShare(s.topics, other.topics) {
			t.sharing = append(t.sharing, other.String())
		}
	}
	for _, c := range consumers {
		if (c.clientID != s.clientID || c.name != s.name) && !slices.Contains(c.path, t.source.Broker.ID) && mayShare(s.topics, c.destination) {
			t.sharing = append(t.sharing, "a subscriber of "+c.destination.Name)
		}
	}
	for _, name := range queues {
		if parts := strings.SplitN(name, ".", 3); len(parts) == 3 && parts[0] == "Consumer" &&
			mayShare(s.topics, message.Destination{Kind: message.Topic, Name: parts[2]}) {
			t.sharing = append(t.sharing, name)
		}
	}
	return errors.Join(consumersErr, queuesErr)
}

// mayShare reports whether one message could be for both.
func mayShare(a, b message.Destination) bool {
	return slices.ContainsFunc(a.Parts(), func(x message.Destination) bool {
		return slices.ContainsFunc(b.Parts(), func(y message.Destination) bool { return settings.Overlap(x, y) })
	})
}

func (t *activeMQTarget) carry(ctx context.Context, batch []parcel, from giver) error {
	if len(t.sharing) > 0 {
		return stopFor("ActiveMQ can take a backlog only by its topic, so these would get it too: %s. "+
			"Let the subscriber catch up first, or allow that with --republish", listed(t.sharing))
	}
	if t.place == (place{}) {
		t.skipKnownJobs(batch)
	} else if t.witness != nil {
		if err := t.witness.skipKnown(batch); err != nil {
			return err
		}
	}
	if from.conn == nil {
		if err := t.send(ctx, batch, codec.TransactionID{}); err != nil {
			return err
		}
		return from.letGo(codec.TransactionID{})
	}
	id := codec.TransactionID{Kind: codec.TypeXATransactionID, FormatID: branchFormat, Global: append(t.pair(), rand.Text()...), Qualifier: []byte{1}}
	stored, err := t.conn.prepare(id, func() error { return t.send(ctx, batch, id) })
	if err != nil {
		return err
	}
	taken, err := from.conn.prepare(id, func() error { return from.letGo(id) })
	if err == nil && stored {
		err = t.conn.step(id, codec.CommitTwoPhase)
	}
	if err == nil && taken {
		err = from.conn.step(id, codec.CommitTwoPhase)
	}
	if err != nil {
		// It must end the run, whatever its kind: only the start of another finds out how the batch was decided.
		return errors.New("a batch is left in doubt, which running the command again settles: " + err.Error())
	}
	return nil
}

// prepare does work in a branch, and reports whether that has anything to commit.
func (c *connection) prepare(id codec.TransactionID, work func() error) (prepared bool, err error) {
	if err = c.step(id, codec.Begin); err == nil {
		err = work()
	}
	if err == nil {
		err = c.step(id, codec.End)
	}
	if err != nil {
		return false, err
	}
	err = c.request(&codec.TransactionInfo{Connection: codec.ConnectionID{Value: c.id}, ID: id, Step: codec.Prepare}, func(o codec.Object) {
		if vote, ok := o.(*codec.IntegerResponse); ok {
			prepared = vote.Result == 0
		}
	})
	return prepared, err
}

func (t *activeMQTarget) skipKnownJobs(batch []parcel) {
	for i := range batch {
		if p := &batch[i]; !p.answered {
			p.message.Properties.Set(jobProperty, message.String(p.message.MessageID()))
			p.duplicate = t.jobs[p.message.MessageID()]
			p.answered = p.duplicate
		}
	}
}

func (t *activeMQTarget) send(ctx context.Context, batch []parcel, tx codec.TransactionID) error {
	return t.conn.sendAll(ctx, batch, func(p *parcel, w *codec.Message) {
		// ActiveMQ discards a message whose producer and sequence it has seen. For a subscription of its own
		// that is just right, as a bridge may bring a message that the witness has missed.
		if w.Transaction = tx; t.place.subscription == nil || t.Republish {
			t.number++
			w.ID = peer.Renumbered(p.message, t.conn.id, t.number)
		}
	})
}

func (t *activeMQTarget) finish(context.Context) error { return t.stopWatching() }
