package codec

import (
	"errors"
	"fmt"
)

// MaxTransferOverhead bounds a transfer frame without its payload, given a tag of up to 8 bytes and no state.
const MaxTransferOverhead = 48

// Transfer carries a message, or a part of one.
type Transfer struct {
	Handle       uint32
	DeliveryID   Optional[uint32]
	Tag          []byte
	Format       uint32
	Settled      bool
	More         bool
	SettleSecond Optional[bool]
	State        State
	Aborted      bool
}

// Transfer decodes the frame's fields.
func (f *Frame) Transfer() (t Transfer, err error) {
	r := fieldsOf(f.body)
	t.Handle = r.requiredUint("handle")
	t.DeliveryID = r.uint("delivery-id")
	t.Tag = r.binary("delivery-tag")
	t.Format = r.uint("message-format").Value
	t.Settled, t.More = r.bool("settled"), r.bool("more")
	if r.more() {
		mode := r.number("rcv-settle-mode", 1)
		t.SettleSecond = Optional[bool]{mode.Value == 1, mode.Set}
		t.State = r.state()
		r.skip(1)
		t.Aborted = r.bool("aborted")
	}
	return t, r.finish()
}

// Append appends the frame up to its payload, which has that many bytes and is the caller's to append.
func (t *Transfer) Append(dst []byte, channel uint16, payload int) []byte {
	l := newFrame(dst, channel, TransferFrame)
	l.uint(t.Handle)
	l.optionalUint(t.DeliveryID)
	l.binary(t.Tag)
	l.uint(t.Format)
	l.bool(t.Settled)
	l.flag(t.More)
	l.skip(1)
	l.state(t.State)
	l.skip(1)
	l.flag(t.Aborted)
	return l.finishFrame(payload)
}

// Disposition gives the state of a range of deliveries.
type Disposition struct {
	Role        Role
	First, Last uint32
	Settled     bool
	State       State
}

// Disposition decodes the frame's fields.
func (f *Frame) Disposition() (d Disposition, err error) {
	r := fieldsOf(f.body)
	d.Role = Role(r.bool("role"))
	d.First = r.requiredUint("first")
	d.Last = r.uint("last").Or(d.First)
	d.Settled = r.bool("settled")
	d.State = r.state()
	return d, r.finish()
}

// Append appends the frame.
func (d *Disposition) Append(dst []byte, channel uint16) []byte {
	l := newFrame(dst, channel, DispositionFrame)
	l.bool(bool(d.Role))
	l.uint(d.First)
	l.uint(d.Last)
	l.bool(d.Settled)
	l.state(d.State)
	return l.finishFrame(0)
}

// State is the state of a delivery. The zero State is none.
type State struct {
	Kind Descriptor // Received, Accepted, Rejected, Released, Modified, Declared or zero
	// Transaction is the one that was Declared. With any other Kind it makes the state provisional.
	Transaction []byte
	Error       *Error // why it was Rejected
	// Failed and Undeliverable qualify Modified.
	Failed, Undeliverable bool
}

// IsOutcome reports whether the state says what is to become of a message.
func (s *State) IsOutcome() bool { return s.Kind >= Accepted && s.Kind <= Modified }

func (f *fields) state() State {
	v := f.next()
	if v.descriptor != transactionalState {
		return f.outcome(v)
	}
	r := fieldsOf(v)
	id := r.binary("txn-id")
	r.require(id != nil, "txn-id")
	s := r.outcome(r.next())
	s.Transaction = id
	f.fail(r.finish())
	return s
}

func (f *fields) outcome(v value) State {
	if v.isNull() {
		return State{}
	}
	s, r := State{Kind: v.descriptor}, fieldsOf(v)
	switch s.Kind {
	case Received, Accepted, Released:
	case Rejected:
		s.Error = r.error()
	case Modified:
		s.Failed, s.Undeliverable = r.bool("delivery-failed"), r.bool("undeliverable-here")
	case Declared:
		s.Transaction = r.binary("txn-id")
	default:
		f.fail(fmt.Errorf("%s is not a delivery state", s.Kind))
	}
	f.fail(r.finish())
	return s
}

func (l *list) state(s State) {
	if s.Transaction == nil || s.Kind == Declared {
		l.outcome(s)
		return
	}
	l.field(true)
	w := newList(l.out, transactionalState)
	w.binary(s.Transaction)
	w.outcome(s)
	l.out = w.finish()
}

func (l *list) outcome(s State) {
	if !l.field(s.Kind != 0) {
		return
	}
	w := newList(l.out, s.Kind)
	switch s.Kind {
	case Rejected:
		w.error(s.Error)
	case Modified:
		w.flag(s.Failed)
		w.flag(s.Undeliverable)
	case Declared:
		w.binary(s.Transaction)
	}
	l.out = w.finish()
}

// Control is a message to the transaction coordinator.
type Control struct {
	Discharge   bool // rather than declare
	Distributed bool // the declaration names a global transaction
	Transaction []byte
	Fail        bool // roll back rather than commit
}

// DecodeControl reads a message to the transaction coordinator.
func DecodeControl(data []byte) (c Control, err error) {
	var s sections
	if err := s.split(data); err != nil {
		return c, err
	}
	if s.first.descriptor != valueSection {
		return c, errors.New("a message to the coordinator needs an amqp-value body")
	}
	// The body has two descriptors: the section's and the request's.
	_, rest, _ := cutData(s.first.raw[1], s.first.raw[2:])
	request, _, _ := cut(rest)
	r := fieldsOf(request)
	switch request.descriptor {
	case declareType:
		c.Distributed = !r.next().isNull()
	case dischargeType:
		c = Control{Discharge: true, Transaction: r.binary("txn-id"), Fail: r.bool("fail")}
	default:
		return c, errors.New("a message to the coordinator must be a declare or a discharge")
	}
	return c, r.finish()
}

// Append appends the message.
func (c *Control) Append(dst []byte) []byte {
	dst = appendDescriptor(dst, valueSection)
	if !c.Discharge {
		return append(appendDescriptor(dst, declareType), codeList0)
	}
	l := newList(dst, dischargeType)
	l.binary(c.Transaction)
	l.bool(c.Fail)
	return l.finish()
}
