package publish

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Send is one message on its way in. broker.SendOptions explains Large, Tx, Retain and NoHold.
type Send struct {
	By      *caller.Caller
	Message *message.Message
	Large   *memory.Body
	Tx      *txn.Transaction
	Retain  bool
	NoHold  bool
	// Urgent is for a will, which has no connection left to hold back.
	Urgent bool
	// Fresh stores the message even if ferry knows its ids.
	Fresh bool
	// Into, if set, is the one queue to store it in, as it is. The caller has checked the right to that.
	Into *dispatch.Queue
	// Relay is set for a message from another broker.
	Relay *Relay
	// AsItIs is for the broker's answer to the caller, whose properties ask for nothing.
	AsItIs bool

	invalid  error
	parts    []message.Destination // of a composite only, so that other sends allocate nothing
	record   fsm.Send
	due      int64               // zero unless it is scheduled
	repeated message.Destination // where it is a resend, if anywhere
}

// Prepare does the part of a send that needs no lock. Publish reports what it finds wrong.
func (p *Publisher) Prepare(s *Send) { s.invalid = s.prepare(p) }

// Publish stores a prepared message in the queues and durable subscriptions that its destination leads to,
// and hands it to live subscribers. A send that fails dooms its transaction.
func (p *Publisher) Publish(w commit.Waiter, s *Send) error {
	err := s.By.Err()
	if s.Urgent && !p.Term.Ended() {
		err = nil
	}
	if err = cmp.Or(err, s.invalid); err == nil {
		r := p.newRoute()
		err = s.run(w, r)
		r.free()
	}
	if err != nil && s.Tx != nil && !errors.Is(err, ErrWouldHold) {
		s.Tx.Doom(err)
	}
	return err
}

func (s *Send) prepare(p *Publisher) error {
	m, now, limits := s.Message, p.Term.Now(), p.Settings.Limits()
	if s.bodySize() > limits.MaxMessageSize {
		return refusal.TooLarge.Errorf("a message of %d bytes is over the size limit of %d", s.bodySize(), limits.MaxMessageSize)
	}
	if err := s.Large.Err(); err != nil {
		return refusal.LimitReached.Errorf("%v", err)
	}
	if len(m.Producer) > commit.MaxIdentifier {
		return refusal.Invalid.Errorf("a producer id of %d bytes is over the limit of %d", len(m.Producer), commit.MaxIdentifier)
	}
	if s.Into != nil {
		m.Serial = uint64(p.Term.NextSerial(now))
		s.record = stored.Record(m)
		return nil
	}
	if err := s.By.VouchFor(m); err != nil && !s.AsItIs {
		return err
	}
	parts, err := s.By.SendableParts(make([]message.Destination, 0, 1), m.Destination)
	if err != nil {
		return err
	}
	if m.Destination.IsComposite() {
		s.parts = append(s.parts, parts...)
	}
	plugins := p.Settings.Plugins()
	s.applyPlugins(plugins, now)
	m.Priority, m.Serial = min(m.Priority, message.MaxPriority), uint64(p.Term.NextSerial(now))
	if m.Timestamp == 0 && (m.Origin != message.OpenWire || m.Expiration != 0) { // A JMS producer leaves it out on purpose.
		m.Timestamp = now
	}
	s.record = stored.Record(m)
	s.record.KeepDuplicateIDs = limits.DuplicateIDs
	if m.Producer != "" && !s.Fresh {
		s.record.Identity = fsm.Identity{Producer: ownProducer(s.By, m.Producer), Sequence: m.Sequence}
	}
	if len(m.Properties) == 0 || s.AsItIs {
		return nil
	}
	if id, _ := m.Properties.Get(message.DuplicateID); id.String() != "" && !s.Fresh {
		sum := sha256.Sum256([]byte(id.String()))
		s.record.Identity.Duplicate = fsm.DuplicateID(sum[:])
	}
	if s.readRetainProperty(); plugins.NoScheduler {
		return nil
	}
	plan, err := schedule.Of(m)
	if s.due = plan.First(now); s.due != 0 {
		s.record.Deadline, s.Retain = s.due, false
	}
	return err
}

func (s *Send) bodySize() int { return len(s.Message.Body) + s.Large.Size() }

func (s *Send) retains() bool { return s.Retain && s.bodySize() > 0 }

func (s *Send) identified() bool { return s.record.Identity != fsm.Identity{} }

func (s *Send) run(w commit.Waiter, r *route) error {
	m := s.Message
	if err := s.admit(w, r); err != nil {
		return err
	}
	s.sign(r)
	if s.due != 0 {
		s.signSchedule(r.publisher)
	}
	r.header = m.AppendHeader(r.header[:0])
	err := commit.CheckHeader(r.header)
	if err != nil {
		return err
	}
	s.noteRepeat(r)
	size, head := int64(len(r.header)+s.bodySize()), m.Body
	if s.Large != nil || size > commit.MaxBlobSize {
		defer func(body []byte) { m.Body = body }(m.Body)
		head, err = s.writeLarge(w, r)
	}
	if err == nil && s.Tx != nil {
		err = s.Tx.AddSend(size)
	}
	if err == nil {
		return s.store(r, head, size)
	}
	s.abortUpload(r.publisher.Term)
	return err
}

func (s *Send) route(r *route) (err error) {
	p := r.publisher
	if r.reset(); s.Into != nil {
		return r.addOnly(s.Into)
	}
	parts := s.parts
	if parts == nil {
		parts = []message.Destination{s.Message.Destination}
	}
	for _, d := range parts {
		switch {
		case s.identified() && p.Term.State.Resent(&s.record.Identity, d):
			p.Counters.Repeated++ // and confirmed, even at a limit
			s.By.Cover(p.Term.Committed())
			s.repeated = d
		case s.due != 0:
			err = r.addScheduled(d)
		case s.Relay != nil:
			err = r.addRelayed(d, s)
		default:
			err = r.add(d, s.Message, s.By)
		}
		if err != nil {
			return err
		}
	}
	return r.checkSize()
}

func (s *Send) store(r *route, head []byte, size int64) error {
	p, m, stage := r.publisher, s.Message, s.Tx.Stage()
	var gate uint64
	if !m.Persistent || m.Priority != message.DefaultPriority {
		s.followPolicies(r)
	}
	if s.record.Routes = r.resolveRoutes(stage, s.identified(), s.retains()); len(s.record.Routes) > 0 {
		s.By.Record(r.size()+len(s.record.Identity.Producer)+len(r.header)+len(head)).In(stage).Send(&s.record, r.header, head)
		s.noteRouted(r, stage)
		gate = p.Term.Last()
		s.expect(r.queues, size)
		if m.Producer != "" {
			p.tickLater()
		}
	} else {
		s.abortUpload(p.Term)
	}
	if s.Retain {
		s.replaceRetained(r, stage)
	}
	p.Counters.Published++
	if s.due != 0 {
		return nil
	}
	r.countTopics()
	if p.Term.Notices.Wants(arrivalKinds) {
		r.announce(m, stage)
	}
	if s.Tx == nil {
		r.publishLive(m, s.Large, gate)
	} else if topics := r.topics(); len(topics) > 0 {
		return s.Tx.PublishAtCommit(s.By, topics, m, s.Large)
	}
	return nil
}

// expect counts the message against the limits of its queues until it is stored.
func (s *Send) expect(queues []*dispatch.Queue, size int64) {
	for _, q := range queues {
		if s.Tx != nil {
			s.Tx.Expect(q, size)
		} else {
			q.Expect(size)
		}
	}
}

// replaceRetained keeps new subscribers from getting what the send replaces, and clears that if the body is empty.
func (s *Send) replaceRetained(r *route, stage fsm.StageID) {
	for _, l := range r.legs {
		if l.destination.Kind != message.Topic || l.isCopy {
			continue
		}
		topic := strings.Clone(l.destination.Name)
		if s.bodySize() == 0 {
			s.By.Record(len(topic)).In(stage).ClearRetained(topic)
		}
		if s.Tx != nil {
			s.Tx.ChangesRetained(topic)
		} else {
			r.publisher.Retained.Changing(topic, r.publisher.Term.Last())
		}
	}
}
