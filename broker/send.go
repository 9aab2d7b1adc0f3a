package broker

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// A send's record has to fit one entry: its routes, and a blob with the header and the start of the body.
const (
	maxBlobSize   = 512 << 10
	maxHeaderSize = maxBlobSize
	maxRoutesSize = fsm.MaxEntrySize - maxBlobSize - 2*maxIdentifier

	maxCompositeParts = 256
)

// SendOptions says how a message is sent.
type SendOptions struct {
	// Tx, if set, makes the send part of a transaction. A send that fails dooms it.
	Tx *Tx
	// Retain also keeps the message for the topic's future subscribers. With an empty body it clears what is kept.
	Retain bool
	// NoHold returns ErrWouldHold, with nothing changed, where a limit would hold the producer back.
	// It is for a connection that has to go on reading while another goroutine repeats the send.
	NoHold bool
}

// ErrWouldHold answers a send with NoHold.
var ErrWouldHold = errors.New("the producer would be held back")

// sending is one message on its way in.
type sending struct {
	SendOptions
	session *Session
	message *message.Message
	parts   []message.Destination // of a composite only, so that other sends allocate nothing
	record  fsm.Send
	due     int64 // zero unless it is scheduled
	// urgent is for a will, which has no connection left to hold back.
	urgent bool
}

// Send stores a message in the queues and durable subscriptions that its destination leads to, and hands it to
// live subscribers. A resend is accepted and not stored again. Send blocks while a limit holds the producer back.
// It sets m.Serial, and m.Timestamp if that is zero.
func (s *Session) Send(m *message.Message, options SendOptions) error {
	return s.send(&sending{SendOptions: options, session: s, message: m})
}

// SendWill is Send for a session that may be closed. It is never held back.
func (s *Session) SendWill(m *message.Message, options SendOptions) error {
	return s.send(&sending{SendOptions: options, session: s, message: m, urgent: true})
}

func (s *Session) send(x *sending) error {
	invalid := x.prepare()
	defer s.broker.unlock()
	err := s.enter()
	if x.urgent && !s.broker.ended {
		err = nil
	}
	if err = cmp.Or(err, invalid); err == nil {
		err = x.run()
	}
	if err != nil && x.Tx != nil && !errors.Is(err, ErrWouldHold) {
		x.Tx.doom(err)
	}
	return err
}

// prepare checks the message. It runs without the lock.
func (x *sending) prepare() error {
	s, m, now := x.session, x.message, nowMillis()
	if limit := s.broker.config.Limits.MaxMessageSize; len(m.Body) > limit {
		return refuse(TooLarge, "a message of %d bytes is over the size limit of %d", len(m.Body), limit)
	}
	if len(m.Producer) > maxIdentifier {
		return refuse(Invalid, "a producer id of %d bytes is over the limit of %d", len(m.Producer), maxIdentifier)
	}
	if err := s.vouchFor(m); err != nil {
		return err
	}
	parts, err := s.sendableParts(make([]message.Destination, 0, 1), m.Destination)
	if err != nil {
		return err
	}
	if m.Destination.IsComposite() {
		x.parts = append(x.parts, parts...)
	}
	m.Priority, m.Timestamp, m.Serial = min(m.Priority, message.MaxPriority), cmp.Or(m.Timestamp, now), uint64(s.broker.nextSerial(now))
	x.record = fsm.Send{
		Priority: m.Priority, Deadline: m.Expiration, Group: groupOf(m.GroupID), EndsGroup: m.GroupSequence < 0,
		Identity: fsm.Identity{Producer: s.ownProducer(m.Producer)}, KeepDuplicateIDs: s.broker.config.Limits.DuplicateIDs,
	}
	if m.Producer != "" {
		x.record.Identity.Sequence = m.Sequence
	}
	if len(m.Properties) == 0 {
		return nil
	}
	if id, _ := m.Properties.Get(message.DuplicateID); id.String() != "" {
		sum := sha256.Sum256([]byte(id.String()))
		x.record.Identity.Duplicate = fsm.DuplicateID(sum[:])
	}
	p, err := planOf(m)
	if x.due = p.first(now); x.due != 0 {
		x.record.Deadline, x.Retain = x.due, false
	}
	return err
}

// sendableParts appends the destinations that d lists, if the session may send to all of them.
func (s *Session) sendableParts(parts []message.Destination, d message.Destination) ([]message.Destination, error) {
	parts, err := appendParts(parts, d)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if err := cmp.Or(checkName(part), s.require(access.Write, part)); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func appendParts(parts []message.Destination, d message.Destination) ([]message.Destination, error) {
	if !d.IsComposite() {
		return append(parts, d), nil
	}
	if n := strings.Count(d.Name, ",") + 1; n > maxCompositeParts {
		return nil, refuse(BadDestination, "a composite of %d destinations is over the limit of %d", n, maxCompositeParts)
	}
	return append(parts, d.Parts()...), nil
}

func (x *sending) run() error {
	b, m, r := x.session.broker, x.message, &x.session.broker.router
	defer r.reset()
	if err := x.admit(); err != nil {
		return err
	}
	r.header = m.AppendHeader(r.header[:0])
	if len(r.header) > maxHeaderSize {
		return refuse(TooLarge, "%d bytes of headers and properties are over the limit of %d", len(r.header), maxHeaderSize)
	}
	size, head := int64(len(r.header)+len(m.Body)), m.Body[:min(len(m.Body), maxBlobSize-len(r.header))]
	var err error
	if len(head) < len(m.Body) && (len(r.queues) > 0 || x.Retain) {
		err = x.upload(m.Body[len(head):])
	}
	if err == nil && x.Tx != nil {
		err = x.Tx.addSend(size)
	}
	if err == nil {
		return x.store(head, size)
	}
	if x.record.Upload != 0 {
		b.record(0).Abort(x.record.Upload)
	}
	return err
}

// admit routes the message, once no limit is in its way.
func (x *sending) admit() error {
	s, b := x.session, x.session.broker
	for since := (time.Time{}); ; {
		if !x.urgent {
			if err := cmp.Or(s.awaitLog(maxUnconfirmed), s.usable()); err != nil {
				return err
			}
		}
		if err := x.route(); err != nil {
			return err
		}
		o := b.obstacleTo(&b.router, int64(len(x.message.Body)), len(b.router.queues) > 0 || x.retains())
		switch {
		case o == nil:
			return nil
		case x.urgent:
			return o.err
		case x.NoHold && o.policy.WhenFull == WhenFullHold:
			return ErrWouldHold
		case since.IsZero():
			since = time.Now()
		}
		if err := s.holdBack(o, since); err != nil {
			return err
		}
	}
}

func (x *sending) retains() bool { return x.Retain && len(x.message.Body) > 0 }

func (x *sending) identified() bool { return x.record.Identity != fsm.Identity{} }

func (x *sending) route() (err error) {
	b, r := x.session.broker, &x.session.broker.router
	r.reset()
	parts := x.parts
	if parts == nil {
		parts = []message.Destination{x.message.Destination}
	}
	for _, d := range parts {
		switch {
		case x.identified() && b.state.Resent(&x.record.Identity, d):
			b.counters.repeated++ // and confirmed, even at a limit
			x.session.lastBatch = max(x.session.lastBatch, b.committed)
		case x.due != 0:
			err = r.addScheduled(b, d)
		default:
			err = r.add(b, d, x.message, x.session)
		}
		if err != nil {
			return err
		}
	}
	return r.checkSize()
}

// upload writes the rest of a large body part by part, letting other clients in between.
func (x *sending) upload(rest []byte) error {
	s, b := x.session, x.session.broker
	x.record.Upload = b.newStage()
	for len(rest) > 0 {
		part := rest[:min(len(rest), maxBlobSize)]
		b.record(len(part)).Part(x.record.Upload, part)
		b.term.Hurry()
		rest = rest[len(part):]
		b.unlock()
		b.lock()
		if err := s.awaitLog(maxUnconfirmed); err != nil && !x.urgent {
			return err
		}
	}
	// Others have used the router, and may have taken the room or changed the subscriptions.
	err := x.admit()
	b.router.header = x.message.AppendHeader(b.router.header[:0])
	return err
}

func (x *sending) store(head []byte, size int64) error {
	s, b, m, r := x.session, x.session.broker, x.message, &x.session.broker.router
	var stage fsm.StageID
	if x.Tx != nil {
		stage = x.Tx.stageID()
	}
	var gate uint64
	if x.record.Routes = r.resolveRoutes(stage, x.identified(), x.retains()); len(x.record.Routes) > 0 {
		s.record(r.size()+len(x.record.Identity.Producer)+len(r.header)+len(head)).In(stage).Send(&x.record, r.header, head)
		b.promise(r.queues, load{1, size}, x.Tx)
		gate = b.lastBatch
		if m.Producer != "" && b.resendClock.timer == nil {
			b.schedule(&b.resendClock, resendTick, b.tickProducers)
		}
	} else if x.record.Upload != 0 {
		b.record(0).Abort(x.record.Upload)
	}
	if x.Retain {
		x.noteRetained(stage)
	}
	b.counters.published++
	switch {
	case x.due != 0:
	case x.Tx == nil:
		r.publish(m, nil, gate)
	case r.hasTopic():
		return x.Tx.publishAtCommit(s, m, r)
	}
	return nil
}

// CheckSend says whether the session could send to d, and creates the queues it names.
func (s *Session) CheckSend(d message.Destination) error {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return err
	}
	parts, err := s.sendableParts(nil, d)
	for _, part := range parts {
		if part.Kind != message.Topic && err == nil {
			_, err = s.broker.queueFor(part)
		}
	}
	return err
}
