package codec

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// The annotations of the AMQP JMS mapping.
const (
	bodyKindAnnotation = "x-opt-jms-msg-type"
	toAnnotation       = "x-opt-jms-dest"
	replyToAnnotation  = "x-opt-jms-reply-to"
)

// The kinds in the order that the annotations number them.
var (
	jmsBodyKinds = []message.BodyKind{
		message.NoBody, message.ObjectBody, message.MapBody, message.BytesBody, message.StreamBody, message.TextBody,
	}
	jmsDestinationKinds = []message.DestinationKind{message.Queue, message.Topic, message.TempQueue, message.TempTopic}
)

// jmsHints is what a message's annotations say about its other sections.
type jmsHints struct {
	to, replyTo message.DestinationKind
	body        Optional[message.BodyKind]
}

func numbered[T any](kinds []T, v value) Optional[T] {
	if n, ok := v.integer(); ok && n >= 0 && n < int64(len(kinds)) {
		return Some(kinds[n])
	}
	return Optional[T]{}
}

// decodeAnnotations also turns ActiveMQ's scheduling annotations into the properties that the broker reads.
func decodeAnnotations(m *message.Message, section value, now int64) jmsHints {
	hints := jmsHints{to: message.Queue, replyTo: message.Queue}
	for name, v := range section.entries() {
		switch name.text() {
		case bodyKindAnnotation:
			hints.body = numbered(jmsBodyKinds, v)
		case toAnnotation:
			hints.to = numbered(jmsDestinationKinds, v).Or(message.Queue)
		case replyToAnnotation:
			hints.replyTo = numbered(jmsDestinationKinds, v).Or(message.Queue)
		case "x-opt-delivery-time":
			if due, ok := v.integer(); !ok {
				schedule(m, message.ScheduledDelay, v)
			} else if due > now {
				m.Properties.Set(message.ScheduledDelay, message.Long(due-now))
			}
		case "x-opt-delivery-delay":
			schedule(m, message.ScheduledDelay, v)
		case "x-opt-delivery-period":
			schedule(m, message.ScheduledPeriod, v)
		case "x-opt-delivery-repeat":
			schedule(m, message.ScheduledRepeat, v)
		case "x-opt-delivery-cron":
			schedule(m, message.ScheduledCron, v)
		}
	}
	return hints
}

// schedule leaves it to the broker to refuse a value that makes no sense.
func schedule(m *message.Message, property string, v value) {
	if !v.isNull() {
		m.Properties.Set(property, v.scalar())
	}
}

func appendJMSAnnotations(dst []byte, m *message.Message) []byte {
	dst, start := openCompound(appendDescriptor(dst, annotationsSection))
	count := 0
	add := func(name string, number int) {
		if number >= 0 {
			dst = append(appendSized(dst, codeSymbol8, name), codeByte, byte(number))
			count += 2
		}
	}
	add(bodyKindAnnotation, slices.Index(jmsBodyKinds, m.Kind))
	add(toAnnotation, slices.Index(jmsDestinationKinds, m.Destination.Kind))
	add(replyToAnnotation, slices.Index(jmsDestinationKinds, m.ReplyTo.Kind))
	return closeCompound(dst, start, codeMap8, count)
}

// An id has one of four types in AMQP, and is text elsewhere. These prefixes carry the type,
// so that a reply from any protocol is correlated with the id in its original form.
const (
	idPrefix       = "ID:"
	typedIDPrefix  = "ID:AMQP_"
	uuidIDPrefix   = "ID:AMQP_UUID:"
	ulongIDPrefix  = "ID:AMQP_ULONG:"
	binaryIDPrefix = "ID:AMQP_BINARY:"
	stringIDPrefix = "ID:AMQP_STRING:"
	bareIDPrefix   = "ID:AMQP_NO_PREFIX:"
)

// id reads a message id, which in JMS must start with ID:, or a correlation id, which need not.
func (f *fields) id(name string, needsPrefix bool) string {
	switch v := f.next(); {
	case v.isNull():
		return ""
	case v.isText() && strings.HasPrefix(v.text(), typedIDPrefix):
		return stringIDPrefix + v.text()
	case v.isText() && needsPrefix && !strings.HasPrefix(v.text(), idPrefix):
		return bareIDPrefix + v.text()
	case v.isText():
		return v.text()
	case v.code == codeUUID:
		return uuidIDPrefix + formatUUID(v.data)
	case v.isBinary():
		return fmt.Sprintf("%s%X", binaryIDPrefix, v.data)
	case v.isUnsigned():
		return ulongIDPrefix + strconv.FormatUint(v.unsigned(), 10)
	case v.isSigned(): // Not in the specification, but clients in untyped languages send them.
		return ulongIDPrefix + v.scalar().String()
	default:
		f.fail(fmt.Errorf("%s is not a string, ulong, uuid or binary", name))
		return ""
	}
}

func (l *list) id(id string) {
	if l.field(id != "") {
		l.out = appendID(l.out, id)
	}
}

func appendID(dst []byte, id string) []byte {
	if !strings.HasPrefix(id, typedIDPrefix) {
		return appendString(dst, id)
	}
	split := len(idPrefix) + strings.IndexByte(id[len(idPrefix):], ':') + 1
	switch prefix, rest := id[:split], id[split:]; prefix {
	case stringIDPrefix, bareIDPrefix:
		return appendString(dst, rest)
	case ulongIDPrefix:
		if n, err := strconv.ParseUint(rest, 10, 64); err == nil {
			return appendUlong(dst, n)
		}
	case binaryIDPrefix:
		if data, err := hex.DecodeString(rest); err == nil {
			return appendSized(dst, codeBinary8, data)
		}
	case uuidIDPrefix:
		if data, err := hex.DecodeString(strings.ReplaceAll(rest, "-", "")); err == nil && len(data) == 16 {
			return append(append(dst, codeUUID), data...)
		}
	}
	return appendString(dst, id)
}

func formatUUID(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
