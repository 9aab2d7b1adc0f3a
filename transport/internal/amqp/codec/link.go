package codec

import (
	"errors"
	"math"
)

// Role says which end of a link a frame comes from.
type Role bool

// The ends of a link.
const (
	Sender   Role = false
	Receiver Role = true
)

// SenderMode says whether a link's deliveries are settled as they are sent.
type SenderMode uint8

// The modes of a sender.
const (
	SendUnsettled SenderMode = iota
	SendSettled
	SendMixed
)

// Attach starts a link.
type Attach struct {
	Name       string
	Handle     uint32
	Role       Role
	SenderMode SenderMode
	// SettleSecond makes the receiver settle only after the sender has.
	SettleSecond   bool
	Source, Target *Terminus
	DeliveryCount  uint32 // the sender's
	MaxMessageSize uint64
	Offered        []string
	Desired        []string
	Properties     Map
}

// Terminus is a source, a target or a transaction coordinator.
type Terminus struct {
	Coordinator  bool
	Address      string
	Durable      uint32
	ExpiryPolicy string
	Timeout      uint32
	Dynamic      bool
	Capabilities []string

	// The rest is a source's alone.
	DistributionMode string
	Filters          []Filter
	DefaultOutcome   State
	Outcomes         []string
}

// Filter is a selector or a no-local filter. Decoding drops every other kind.
type Filter struct {
	Name     string
	NoLocal  bool
	Selector string
	raw      []byte // the client's own encoding, which it expects back
}

// Attach decodes the frame's fields.
func (f *Frame) Attach() (a Attach, err error) {
	r := fieldsOf(f.body)
	a.Name = r.text("name")
	a.Handle = r.requiredUint("handle")
	a.Role = Role(r.bool("role"))
	a.SenderMode = SenderMode(r.number("snd-settle-mode", uint64(SendMixed)).Or(uint64(SendMixed)))
	a.SettleSecond = r.number("rcv-settle-mode", 1).Value == 1
	a.Source = r.terminus("source", sourceType)
	a.Target = r.terminus("target", targetType)
	r.skip(2)
	a.DeliveryCount = r.uint("initial-delivery-count").Value
	a.MaxMessageSize = r.number("max-message-size", math.MaxUint64).Value
	a.Offered = r.symbols("offered-capabilities")
	a.Desired = r.symbols("desired-capabilities")
	a.Properties = r.simpleMap("properties")
	return a, r.finish()
}

// Append appends the frame.
func (a *Attach) Append(dst []byte, channel uint16) []byte {
	l := newFrame(dst, channel, AttachFrame)
	l.requiredString(a.Name)
	l.uint(a.Handle)
	l.bool(bool(a.Role))
	l.ubyte(uint8(a.SenderMode))
	if a.SettleSecond {
		l.ubyte(1)
	} else {
		l.ubyte(0)
	}
	l.terminus(a.Source, sourceType)
	l.terminus(a.Target, targetType)
	l.skip(2)
	l.optionalUint(Optional[uint32]{a.DeliveryCount, a.Role == Sender})
	if l.field(a.MaxMessageSize != 0) {
		l.out = appendUlong(l.out, a.MaxMessageSize)
	}
	l.symbols(a.Offered)
	l.symbols(a.Desired)
	l.simpleMap(a.Properties)
	return l.finishFrame(0)
}

func (f *fields) terminus(name string, kind Descriptor) *Terminus {
	v := f.next()
	t := &Terminus{Coordinator: kind == targetType && v.descriptor == coordinatorType}
	if !f.expect(v, v.descriptor == kind || t.Coordinator, name, "a terminus") {
		return nil
	}
	r := fieldsOf(v)
	if !t.Coordinator {
		t.Address = r.text("address")
		t.Durable = r.uint("durable").Value
		t.ExpiryPolicy = r.text("expiry-policy")
		t.Timeout = r.uint("timeout").Value
		t.Dynamic = r.bool("dynamic")
		r.skip(1)
	}
	if kind == sourceType {
		t.DistributionMode = r.text("distribution-mode")
		t.Filters = r.filters()
		t.DefaultOutcome = r.state()
		t.Outcomes = r.symbols("outcomes")
	}
	t.Capabilities = r.symbols("capabilities")
	f.fail(r.finish())
	return t
}

func (l *list) terminus(t *Terminus, kind Descriptor) {
	if !l.field(t != nil) {
		return
	}
	if t.Coordinator {
		kind = coordinatorType
	}
	w := newList(l.out, kind)
	if !t.Coordinator {
		w.string(t.Address)
		w.nonZeroUint(t.Durable)
		w.symbol(t.ExpiryPolicy)
		w.nonZeroUint(t.Timeout)
		w.flag(t.Dynamic)
		w.lifetime(t.Dynamic && t.Address != "")
	}
	if kind == sourceType {
		w.symbol(t.DistributionMode)
		w.filters(t.Filters)
		w.state(t.DefaultOutcome)
		w.symbols(t.Outcomes)
	}
	w.symbols(t.Capabilities)
	l.out = w.finish()
}

// lifetime says, of a node that was made for a link, that it goes with that link.
func (l *list) lifetime(made bool) {
	if l.field(made) {
		out, start := openCompound(l.out)
		out = append(appendDescriptor(appendSized(out, codeSymbol8, "lifetime-policy"), deleteOnClose), codeList0)
		l.out = closeCompound(out, start, codeMap8, 2)
	}
}

func (f *fields) filters() (filters []Filter) {
	for name, v := range f.checkedMap("filter").entries() {
		switch {
		case v.descriptor == noLocalFilter:
			filters = append(filters, Filter{Name: name.text(), NoLocal: true, raw: v.raw})
		case v.descriptor == selectorFilter && v.isText():
			filters = append(filters, Filter{Name: name.text(), Selector: v.text(), raw: v.raw})
		case v.descriptor == selectorFilter:
			f.fail(errors.New("the selector is not text"))
		}
	}
	return filters
}

func (l *list) filters(filters []Filter) {
	if !l.field(len(filters) > 0) {
		return
	}
	out, start := openCompound(l.out)
	for _, filter := range filters {
		out = appendSized(out, codeSymbol8, filter.Name)
		switch {
		case filter.raw != nil:
			out = append(out, filter.raw...)
		case filter.NoLocal:
			out = append(appendDescriptor(out, noLocalFilter), codeList0)
		default:
			out = appendString(appendDescriptor(out, selectorFilter), filter.Selector)
		}
	}
	l.out = closeCompound(out, start, codeMap8, 2*len(filters))
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool // for good, rather than to be resumed
	Error  *Error
}

// Detach decodes the frame's fields.
func (f *Frame) Detach() (Detach, error) {
	r := fieldsOf(f.body)
	d := Detach{r.requiredUint("handle"), r.bool("closed"), r.error()}
	return d, r.finish()
}

// Append appends the frame.
func (d *Detach) Append(dst []byte, channel uint16) []byte {
	l := newFrame(dst, channel, DetachFrame)
	l.uint(d.Handle)
	l.flag(d.Closed)
	l.error(d.Error)
	return l.finishFrame(0)
}

// Flow gives the state of a session's windows and, with a Handle, of a link's credit.
type Flow struct {
	NextIncomingID Optional[uint32]
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32
	Handle         Optional[uint32]
	DeliveryCount  Optional[uint32]
	Credit         Optional[uint32]
	Drain, Echo    bool
	Properties     Map
}

// Flow decodes the frame's fields.
func (f *Frame) Flow() (w Flow, err error) {
	r := fieldsOf(f.body)
	w.NextIncomingID = r.uint("next-incoming-id")
	w.IncomingWindow = r.requiredUint("incoming-window")
	w.NextOutgoingID = r.requiredUint("next-outgoing-id")
	w.OutgoingWindow = r.requiredUint("outgoing-window")
	w.Handle = r.uint("handle")
	w.DeliveryCount = r.uint("delivery-count")
	w.Credit = r.uint("link-credit")
	r.skip(1)
	w.Drain, w.Echo = r.bool("drain"), r.bool("echo")
	w.Properties = r.simpleMap("properties")
	return w, r.finish()
}

// Append appends the frame.
func (w *Flow) Append(dst []byte, channel uint16) []byte {
	l := newFrame(dst, channel, FlowFrame)
	l.optionalUint(w.NextIncomingID)
	l.uint(w.IncomingWindow)
	l.uint(w.NextOutgoingID)
	l.uint(w.OutgoingWindow)
	l.optionalUint(w.Handle)
	l.optionalUint(w.DeliveryCount)
	l.optionalUint(w.Credit)
	l.skip(1)
	l.flag(w.Drain)
	l.flag(w.Echo)
	l.simpleMap(w.Properties)
	return l.finishFrame(0)
}
