package codec

import (
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// Outgoing is a message on its way to a receiver.
type Outgoing struct {
	Message *message.Message
	// Body is the neutral body. A message that came in over AMQP does not need it.
	Body []byte
	// WithoutBody leaves the body of a message from another protocol for the caller to append.
	WithoutBody bool
	Deliveries  int   // earlier ones
	Now         int64 // Unix milliseconds
}

// Append encodes the message in two parts, so that a large body is not copied:
// head is appended to dst, and tail points into the body.
func (o *Outgoing) Append(dst []byte) (head, tail []byte, err error) {
	m := o.Message
	if m.Origin == message.AMQP {
		head, err = o.appendNative(dst)
		return head, m.Body, err
	}
	dst = o.appendHeader(dst, m.Priority, true)
	dst = appendProperties(appendJMSAnnotations(dst, m), m)
	if len(m.Properties) > 0 {
		if dst, err = appendMap(appendDescriptor(dst, applicationSection), m.Properties, 0); err != nil {
			return nil, nil, err
		}
	}
	if o.WithoutBody {
		return dst, nil, nil
	}
	return appendBody(dst, m.Kind, o.Body)
}

// appendHeader never claims first-acquirer, since a released message leaves no trace.
func (o *Outgoing) appendHeader(dst []byte, priority uint8, withTTL bool) []byte {
	l := newList(dst, headerSection)
	l.bool(o.Message.Persistent)
	l.ubyte(priority)
	left := max(o.Message.Expiration-o.Now, 1)
	l.optionalUint(Optional[uint32]{uint32(left), withTTL && o.Message.Expiration != 0 && left <= math.MaxInt32})
	l.skip(1)
	l.nonZeroUint(uint32(o.Deliveries))
	return l.finish()
}

func appendProperties(dst []byte, m *message.Message) []byte {
	l := newList(dst, propertiesSection)
	l.id(m.MessageID())
	if l.field(m.UserID != "") {
		l.out = appendSized(l.out, codeBinary8, m.UserID)
	}
	l.string(m.Destination.String())
	l.string(m.Type)
	l.string(m.ReplyTo.String())
	l.id(m.CorrelationID)
	l.symbol(contentTypeOf(m))
	l.skip(1)
	l.timestamp(m.Expiration)
	l.timestamp(m.Timestamp)
	l.string(m.GroupID)
	l.nonZeroUint(uint32(m.GroupSequence))
	return l.finish()
}

// contentTypeOf leaves out what a symbol, being ASCII, cannot hold.
func contentTypeOf(m *message.Message) string {
	if m.Kind == message.ObjectBody {
		return javaObjectType
	}
	for _, c := range []byte(m.ContentType) {
		if c > '~' {
			return ""
		}
	}
	return m.ContentType
}

// appendNative repeats the sections that the sender wrote, under a new header and without the
// delivery annotations, which were for this hop. Only dead-lettering changes the bare message.
func (o *Outgoing) appendNative(dst []byte) ([]byte, error) {
	m := o.Message
	var s sections
	bodyPrefix, err := s.splitNative(m.Native)
	if err != nil {
		return nil, err
	}
	h, err := decodeHeader(s.header)
	if err != nil {
		return nil, err
	}
	if message.ClampPriority(int64(h.priority)) != m.Priority {
		h.priority = m.Priority
	}
	dst = append(o.appendHeader(dst, h.priority, h.ttl != 0), s.annotations.raw...)
	if m.Expiration == 0 && !s.properties.isNull() {
		dst = appendWithoutExpiry(dst, s.properties)
	} else {
		dst = append(dst, s.properties.raw...)
	}
	return append(appendWithCause(dst, s.application, m), bodyPrefix...), nil
}

// splitNative finds the sections ahead of the body, and returns what Native holds of the body.
func (s *sections) splitNative(native []byte) (bodyPrefix []byte, err error) {
	for len(native) > 0 {
		kind, _, _, err := cutConstructor(native)
		if err != nil || kind >= dataSection {
			return native, err
		}
		var v value
		if v, native, err = cut(native); err != nil {
			return nil, err
		}
		s.keep(v)
	}
	return nil, nil
}

// appendWithoutExpiry drops an expiry that the broker has lifted, or a client would discard the dead letter.
func appendWithoutExpiry(dst []byte, properties value) []byte {
	const expiryField = 8
	r := fieldsOf(properties)
	r.skip(expiryField)
	if r.timestamp("absolute-expiry-time") <= 0 {
		return append(dst, properties.raw...)
	}
	l := newList(dst, propertiesSection)
	for i, e := 0, properties.elements(); e.more(); i++ {
		if field := e.next(); i == expiryField {
			l.skip(1)
		} else {
			l.raw(field.raw)
		}
	}
	return l.finish()
}

// appendWithCause appends the sender's application properties, and those that dead-lettering has set.
func appendWithCause(dst []byte, application value, m *message.Message) []byte {
	if _, dead := m.Properties.Get(message.FailureCause); !dead {
		return append(dst, application.raw...)
	}
	isAdded := func(name string) bool { return name == message.FailureCause || name == message.OriginalExpiration }
	dst, start := openCompound(appendDescriptor(dst, applicationSection))
	count := 0
	for name, v := range application.entries() {
		if !isAdded(name.text()) {
			dst = append(append(dst, name.raw...), v.raw...)
			count += 2
		}
	}
	for _, p := range m.Properties {
		if isAdded(p.Name) {
			dst = appendScalar(appendString(dst, p.Name), p.Value)
			count += 2
		}
	}
	return closeCompound(dst, start, codeMap8, count)
}
