package broker

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Tx is a transaction, as one session works on it. Its sends go into the log as they come, in
// a stage that only the commit makes visible, so a large one costs the leader little memory.
type Tx struct {
	*transaction
	session *Session
}

type txState uint8

const (
	txOpen txState = iota
	txPrepared
	txFinished
)

type transaction struct {
	broker *Broker
	// owner is the session whose end rolls it back. A prepared branch has none.
	owner     *Session
	xid, user string
	state     txState
	committed bool
	failure   error
	stage     fsm.StageID // zero until it has a record
	steps     int
	bytes     int64

	settlements  []settlement
	publications []publication
	retained     []string // the topics whose retained message it changes
	promised     map[*inflow]load
}

// settlement is an acknowledgement or return that waits for the commit. A recovered one has no consumer.
type settlement struct {
	consumer *Consumer
	delivery unsettled
	outcome  Outcome
	reason   string
	// mayStay has the message offered again after the commit, which does no harm if that removed it.
	mayStay bool
}

// publication is a topic message for whoever subscribes at the commit.
type publication struct {
	sender *Session
	topics []message.Destination
	data   []byte
}

// Begin opens a transaction.
func (s *Session) Begin() (*Tx, error) {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return nil, err
	}
	return s.begin()
}

func (s *Session) begin() (*Tx, error) {
	if limit := s.broker.config.Limits.MaxTransactions; len(s.transactions) >= limit {
		return nil, refuse(LimitReached, "the connection has reached its limit of %d open transactions", limit)
	}
	t := &transaction{broker: s.broker, owner: s, user: s.User()}
	addTo(&s.transactions, t)
	return &Tx{t, s}, nil
}

func (b *Broker) newStage() fsm.StageID {
	b.lastStage++
	return b.lastStage
}

func (t *transaction) stageID() fsm.StageID {
	if t.stage == 0 {
		t.stage = t.broker.newStage()
	}
	return t.stage
}

// step makes room for n more sends or settlements.
func (t *transaction) step(n int) error {
	if t.state != txOpen {
		return refuse(IllegalState, "the transaction is no longer open")
	}
	if limit := t.broker.config.Limits.MaxTransactionSteps; t.steps+n > limit {
		t.doom(refuse(LimitReached, "the transaction is over the limit of %d sends and acknowledgements", limit))
		return t.failure
	}
	return nil
}

func (t *transaction) addSend(size int64) error {
	if err := t.step(1); err != nil {
		return err
	}
	t.steps++
	if t.bytes += size; t.bytes > t.broker.config.Limits.MaxTransactionSize {
		return refuse(LimitReached, "the transaction is over the size limit of %d bytes", t.broker.config.Limits.MaxTransactionSize)
	}
	return nil
}

func (t *transaction) promise(f *inflow, l load) {
	if t.promised == nil {
		t.promised = map[*inflow]load{}
	}
	l.add(t.promised[f])
	t.promised[f] = l
}

func (t *transaction) publishAtCommit(sender *Session, m *message.Message, r *router) error {
	b := t.broker
	if b.reclaimTopicMemory() {
		return b.topicMemoryError()
	}
	p := publication{sender: sender, data: encodeWhole(m)}
	for _, l := range r.legs {
		if l.destination.Kind.IsTopic() {
			p.topics = append(p.topics, l.destination.Clone())
		}
	}
	b.topicMemory += int64(len(p.data))
	t.publications = append(t.publications, p)
	return nil
}

func (t *transaction) settle(c *Consumer, u *unsettled, outcome Outcome, reason string) {
	t.steps++
	t.settlements = append(t.settlements, settlement{consumer: c, delivery: *u, outcome: outcome, reason: strings.Clone(reason)})
}

func (t *transaction) doom(err error) {
	if t.state == txOpen {
		t.failure = cmp.Or(t.failure, err)
	}
}

// Fail makes the commit fail, because a step of the transaction did.
func (t *Tx) Fail(err error) {
	t.broker.lock()
	defer t.broker.unlock()
	t.doom(err)
}

// SetNote is Session.SetNote as part of the transaction.
func (t *Tx) SetNote(space, key, value string) {
	t.broker.lock()
	defer t.broker.unlock()
	size, err := checkNote(space, key, value)
	if err = cmp.Or(err, t.step(1)); err != nil {
		t.doom(err)
		return
	}
	t.steps++
	t.broker.record(size).In(t.stageID()).SetNote(space, key, value)
}

// seal writes the settlements of an open transaction to its stage, or rolls a doomed one back.
func (t *transaction) seal(s *Session) error {
	switch {
	case t.state == txPrepared:
		return nil
	case t.state == txFinished:
		return refuse(IllegalState, "the transaction is already finished")
	case t.failure != nil:
		t.rollback(s)
		return refuse(RolledBack, "the transaction was rolled back: %v", t.failure)
	}
	for i := range t.settlements {
		if st := &t.settlements[i]; st.delivery.queue != nil {
			st.delivery.settle(t.broker, st.outcome, st.reason, t.stageID())
			// Even a dead letter stays, if the queue for it is deleted before the commit.
			st.mayStay = st.outcome != accepted
		} else if st.delivery.kept != nil {
			st.delivery.settle(t.broker, st.outcome, st.reason, 0)
			st.consumer.wake()
		}
	}
	return nil
}

// Commit makes all of the transaction take effect at once.
func (t *Tx) Commit() error {
	b := t.broker
	defer b.unlock()
	if err := t.session.enter(); err != nil {
		return err
	}
	if err := t.seal(t.session); err != nil {
		return err
	}
	var gate uint64
	if t.stage != 0 {
		t.session.record(0).Commit(t.stage)
		gate = b.lastBatch
	}
	for f, l := range t.promised {
		f.arrivesWith(gate, l)
	}
	for _, st := range t.settlements {
		if st.mayStay {
			st.delivery.queue.pauseUntil(gate)
			st.delivery.queue.offer(st.delivery.id)
		}
	}
	for _, p := range t.publications {
		b.publishLive(p, gate)
	}
	for _, topic := range t.retained {
		b.retaining[topic] = gate
	}
	t.committed = true
	t.finish()
	return nil
}

// Ended says whether the transaction is over and how, which another session may have decided.
func (t *Tx) Ended() (ended, committed bool) {
	t.broker.lock()
	defer t.broker.unlock()
	return t.state == txFinished, t.committed
}

func (b *Broker) publishLive(p publication, gate uint64) {
	r, m := &b.router, &b.decoded
	defer r.reset()
	defer m.Reset()
	if err := m.Decode(p.data); err != nil {
		panic("broker: cannot decode a message it encoded: " + err.Error())
	}
	for _, topic := range p.topics {
		b.topics.each(topic, m, p.sender, func(s *subscriber) {
			if s.live != nil {
				r.live = append(r.live, s.live)
			}
		})
		r.endLeg(topic)
	}
	r.publish(m, p.data, gate)
}

// Rollback discards the transaction. What it settled is unsettled again, with the same consumer if that is still open.
func (t *Tx) Rollback() {
	t.broker.lock()
	defer t.broker.unlock()
	t.rollback(t.session)
}

func (t *transaction) rollback(s *Session) {
	if t.state == txFinished {
		return
	}
	if t.stage != 0 {
		s.record(0).Abort(t.stage)
	}
	for f, l := range t.promised {
		f.sum.sub(l)
	}
	restored := map[*Consumer][]unsettled{}
	for _, st := range t.settlements {
		switch u := st.delivery; {
		case st.consumer == nil:
			u.queue.offer(u.id)
		case st.consumer.closed:
			s.settle(&u, Failed, droppedConsumer)
		default:
			restored[st.consumer] = append(restored[st.consumer], u)
		}
	}
	for c, deliveries := range restored {
		c.unsettled.restore(deliveries)
	}
	t.finish()
}

func (t *transaction) finish() {
	for _, p := range t.publications {
		t.broker.topicMemory -= int64(len(p.data))
	}
	t.disown()
	delete(t.broker.branches, t.xid)
	t.state, t.settlements, t.publications, t.retained, t.promised = txFinished, nil, nil, nil, nil
}

func (t *transaction) disown() {
	if t.owner != nil {
		delete(t.owner.transactions, t)
		t.owner = nil
	}
}
