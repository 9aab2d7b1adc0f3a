// Package txn makes sends and acknowledgements take effect together, in local transactions and XA branches.
package txn

import (
	"cmp"
	"iter"
	"maps"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/retained"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Manager opens transactions, and finds XA branches by their ids.
type Manager struct {
	// Changed has the XA branches that have been prepared, or no longer are.
	Changed changed.List[*Transaction]

	term     *commit.Term
	settings *policy.Settings
	topics   *live.Topics
	retained *retained.Messages
	branches map[string]*Transaction
	broken   broken
	prepared int
	holders  map[*dispatch.Queue]map[*Transaction]int // how many of a queue's messages each prepared branch holds
	partial  int                                      // commits that are applied in part
	ended    commit.Signal                            // a commit or prepare is over
	decoded  message.Message                          // scratch
}

// NewManager returns a term's Manager.
func NewManager(term *commit.Term, settings *policy.Settings, topics *live.Topics, retained *retained.Messages) *Manager {
	return &Manager{
		term: term, settings: settings, topics: topics, retained: retained,
		branches: map[string]*Transaction{}, holders: map[*dispatch.Queue]map[*Transaction]int{},
	}
}

// Owner is the open transactions of one connection, which its end rolls back. A prepared branch has no owner.
type Owner struct {
	Caller *caller.Caller
	open   map[*Transaction]struct{}
}

// Count returns how many transactions are open.
func (o *Owner) Count() int { return len(o.open) }

// All yields them, in no order.
func (o *Owner) All() iter.Seq[*Transaction] { return maps.Keys(o.open) }

type state uint8

const (
	open   state = iota
	ending       // its commit or prepare is under way
	prepared
	finished
)

// Transaction is work that takes effect at its commit. Its sends go into the log as they come, in
// a stage that only the commit makes visible, so a large one costs the leader little memory.
type Transaction struct {
	XID, User string

	manager   *Manager
	owner     *Owner
	state     state
	committed bool
	joined    bool // several connections work in it
	failure   error
	stage     fsm.StageID // zero until it has a record
	steps     int
	copies    int // that the commit stores
	bytes     int64

	settlements  []settlement
	publications []publication
	retained     []string // the topics whose retained message it changes
	promises     dispatch.Promises
}

// settlement is an acknowledgement or return that waits for the commit. A recovered one has no consumer.
type settlement struct {
	consumer *consume.Consumer
	delivery consume.Unsettled
	outcome  dispatch.Outcome
	reason   string
	// mayStay has the message offered again after the commit, which does no harm if that removed it.
	mayStay bool
}

// publication is a topic message for whoever subscribes at the commit.
type publication struct {
	sender *caller.Caller
	topics []message.Destination
	data   []byte
	large  *memory.Body
}

// Begin opens a transaction.
func (m *Manager) Begin(owner *Owner) (*Transaction, error) {
	if limit := m.settings.Limits().MaxTransactions; len(owner.open) >= limit {
		return nil, refusal.LimitReached.Errorf("the connection has reached its limit of %d open transactions", limit)
	}
	if owner.open == nil {
		owner.open = map[*Transaction]struct{}{}
	}
	t := &Transaction{manager: m, owner: owner, User: owner.Caller.UserName()}
	owner.open[t] = struct{}{}
	return t, nil
}

// Stage returns the stage for the transaction's records, which is zero if there is no transaction.
func (t *Transaction) Stage() fsm.StageID {
	if t == nil {
		return 0
	}
	if t.stage == 0 {
		t.stage = t.manager.term.NextStage()
	}
	return t.stage
}

// checkRoom says whether the transaction can take n more sends or settlements.
func (t *Transaction) checkRoom(n int) error {
	if t.state != open {
		return refusal.IllegalState.Errorf("the transaction is no longer open")
	}
	if limit := t.manager.settings.Limits().MaxTransactionSteps; t.steps+n > limit {
		t.Doom(refusal.LimitReached.Errorf("the transaction is over the limit of %d sends and acknowledgements", limit))
		return t.failure
	}
	return nil
}

// AddSend counts a message of that size against the transaction's limits.
func (t *Transaction) AddSend(size int64) error {
	if err := t.checkRoom(1); err != nil {
		return err
	}
	t.steps++
	t.bytes += size
	if limit := t.manager.settings.Limits().MaxTransactionSize; t.bytes > limit {
		return refusal.LimitReached.Errorf("the transaction is over the size limit of %d bytes", limit)
	}
	return nil
}

// Expect counts a message that the commit will store against the limits of its queue.
func (t *Transaction) Expect(q *dispatch.Queue, size int64) {
	t.copies++
	t.promises.Add(q, size)
}

// PublishAtCommit keeps a message for those who then subscribe to the topics. It keeps the memory of topics.
func (t *Transaction) PublishAtCommit(sender *caller.Caller, topics []message.Destination, m *message.Message, large *memory.Body) error {
	if err := t.manager.topics.MakeRoom(); err != nil {
		return err
	}
	p := publication{sender, topics, live.Encode(m), large.Share()}
	t.manager.topics.Charge(len(p.data))
	t.publications = append(t.publications, p)
	return nil
}

// ChangesRetained notes that the commit replaces a topic's retained message. It keeps the memory of topic.
func (t *Transaction) ChangesRetained(topic string) { t.retained = append(t.retained, topic) }

// Settle ends a consumer's deliveries at the commit. A rollback leaves them unsettled with that consumer.
func (t *Transaction) Settle(c *consume.Consumer, r consume.Range, outcome dispatch.Outcome, reason string) error {
	if err := t.checkRoom(c.Span(r)); err != nil {
		return err
	}
	reason = strings.Clone(reason)
	return c.TakeOff(r, func(u *consume.Unsettled) {
		t.steps++
		t.settlements = append(t.settlements, settlement{consumer: c, delivery: *u, outcome: outcome, reason: reason})
	})
}

// SetNote changes a protocol's own state at the commit.
func (t *Transaction) SetNote(space, key, value string) {
	size, err := commit.CheckNote(space, key, value)
	if err = cmp.Or(err, t.checkRoom(1)); err != nil {
		t.Doom(err)
		return
	}
	t.steps++
	t.manager.term.Record(size).In(t.Stage()).SetNote(space, key, value)
}

// Doom makes the commit fail, because a step of the transaction did.
func (t *Transaction) Doom(err error) {
	if t.state == open {
		t.failure = cmp.Or(t.failure, err)
	}
}

// Steps returns how many sends and settlements the transaction has.
func (t *Transaction) Steps() (sends, settlements int) {
	return t.steps - len(t.settlements), len(t.settlements)
}

// Holdings counts the messages of each queue that wait for the transaction's end.
func (t *Transaction) Holdings() map[*dispatch.Queue]int {
	counts := map[*dispatch.Queue]int{}
	for i := range t.settlements {
		if q := t.settlements[i].delivery.Queue; q != nil {
			counts[q]++
		}
	}
	return counts
}

// Holding is Holdings for one queue.
func (t *Transaction) Holding(q *dispatch.Queue) (n int) {
	for i := range t.settlements {
		if t.settlements[i].delivery.Queue == q {
			n++
		}
	}
	return n
}
