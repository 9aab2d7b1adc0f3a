package mqtt

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// User properties that stand for headers which MQTT lacks.
const (
	priorityProperty = "JMSPriority"
	typeProperty     = "JMSType"
	groupProperty    = "JMSXGroupID"
)

// binaryIDPrefix starts a correlation id that is not text, as in the JMS mapping of AMQP.
const binaryIDPrefix = "ID:AMQP_BINARY:"

var errNotUTF8 = codec.Errorf(codec.BadPayloadFormat, "the payload is marked as UTF-8 but is not")

// native is what MQTT keeps in Message.Native: a byte of flags, the publisher if they say so, and
// then the user properties.
type native struct {
	qos    uint8
	retain bool
	// publisher is the client id, given only if that client has a no-local filter.
	publisher []byte
	// user is the encoded user properties, given only if Message.Properties cannot reproduce them.
	user []byte
}

const (
	nativeQoS       = 3
	nativeRetain    = 4
	nativePublisher = 8
)

// nativeOf reads m's Native. Other protocols have no QoS, so the subscriber's decides.
func nativeOf(m *message.Message) native {
	if m.Origin != message.MQTT || len(m.Native) == 0 {
		return native{qos: 2}
	}
	flags := m.Native[0]
	n := native{qos: flags & nativeQoS, retain: flags&nativeRetain != 0, user: m.Native[1:]}
	if flags&nativePublisher != 0 && len(n.user) >= 2 {
		end := min(2+int(binary.BigEndian.Uint16(n.user)), len(n.user))
		n.publisher, n.user = n.user[2:end], n.user[end:]
	}
	return n
}

// draft turns a PUBLISH into a message, in memory that it reuses for the next.
type draft struct {
	message.Message
	names, native []byte
}

func (d *draft) reset() {
	d.Reset()
	d.names, d.native = reusable(d.names), reusable(d.native)
}

// fill makes the message, which points into p. Its lifetime counts from now, in Unix milliseconds.
func (d *draft) fill(p *codec.Publish, publisher string, now func() int64) error {
	d.Origin, d.Priority, d.Persistent, d.Body = message.MQTT, message.DefaultPriority, p.QoS > 0, p.Payload
	d.names, d.Destination = appendDestination(d.names, p.Topic)
	d.native = append(d.native, p.QoS)
	if p.Retain {
		d.native[0] |= nativeRetain
	}
	if publisher != "" {
		d.native[0] |= nativePublisher
		d.native = append(binary.BigEndian.AppendUint16(d.native, uint16(len(publisher))), publisher...)
	}
	if p.Properties.Size > 0 {
		if err := d.fillHeaders(&p.Properties, now); err != nil {
			return err
		}
		d.fillProperties(p.Properties.User)
	}
	d.Native = d.native
	return nil
}

func (d *draft) fillHeaders(p *codec.Properties, now func() int64) error {
	if p.Number(codec.PayloadFormat, 0) == 1 {
		if d.Kind = message.TextBody; !utf8.Valid(d.Body) {
			return errNotUTF8
		}
	}
	if p.Has(codec.MessageExpiry) { // A second at least, so that subscribers who are waiting get it.
		d.Expiration = now() + 1000*int64(max(p.Number(codec.MessageExpiry, 0), 1))
	}
	if p.Has(codec.ResponseTopic) {
		if err := checkTopic(p.Text(codec.ResponseTopic)); err != nil {
			return codec.Errorf(codec.ProtocolError, "response topic: %v", err)
		}
		d.names, d.ReplyTo = appendDestination(d.names, p.Text(codec.ResponseTopic))
	}
	if p.Has(codec.CorrelationData) {
		d.CorrelationID = correlationID(p.Text(codec.CorrelationData))
	}
	d.ContentType = p.Text(codec.ContentType)
	return nil
}

// fillProperties gives other protocols the first property of each name.
func (d *draft) fillProperties(pairs []codec.Pair) {
	for _, pair := range pairs {
		if _, repeated := d.Properties.Get(pair.Name); !repeated && pair.Name != "" && !d.setHeader(pair) {
			d.Properties = append(d.Properties, message.Property{Name: pair.Name, Value: message.String(pair.Value)})
		}
	}
	if len(d.Properties) < len(pairs) {
		for _, pair := range pairs {
			d.native = codec.AppendUser(d.native, pair.Name, pair.Value)
		}
	}
}

func (d *draft) setHeader(pair codec.Pair) bool {
	switch pair.Name {
	case priorityProperty:
		priority, err := strconv.ParseInt(pair.Value, 10, 64)
		if err != nil {
			return false
		}
		d.Priority = message.ClampPriority(priority)
	case typeProperty:
		d.Type = pair.Value
	case groupProperty:
		d.GroupID = pair.Value
	case message.UserIDProperty: // Other protocols would take it for the broker's word.
	default:
		return false
	}
	return true
}

func correlationID(data string) string {
	if data != "" && codec.ValidString(data) && !strings.HasPrefix(data, binaryIDPrefix) {
		return data
	}
	return binaryIDPrefix + strings.ToUpper(hex.EncodeToString([]byte(data)))
}

func correlationData(id string) string {
	if digits, ok := strings.CutPrefix(id, binaryIDPrefix); ok {
		if data, err := hex.DecodeString(digits); err == nil {
			return string(data)
		}
	}
	return id
}

func nowMillis() int64 { return time.Now().UnixMilli() }

// propertyWriter encodes a message's properties, and remembers the first that MQTT cannot carry.
type propertyWriter struct {
	data []byte
	err  error
}

func (w *propertyWriter) check(name string, fits bool) bool {
	if !fits && w.err == nil {
		w.err = codec.Errorf(codec.ImplementationError, "MQTT cannot carry %.100q: it must be UTF-8 of at most %d bytes, without U+0000",
			name, codec.MaxStringLength)
	}
	return fits
}

func (w *propertyWriter) text(name string, id codec.Property, text string) {
	if text != "" && w.check(name, codec.ValidString(text)) {
		w.data = codec.AppendText(w.data, id, text)
	}
}

func (w *propertyWriter) user(name, value string) {
	if w.check(name, codec.ValidString(name) && codec.ValidString(value)) {
		w.data = codec.AppendUser(w.data, name, value)
	}
}

// appendProperties appends the MQTT 5 properties of m.
func appendProperties(dst []byte, m *message.Message, contentType string) ([]byte, error) {
	w := propertyWriter{data: dst}
	if m.Kind == message.TextBody || m.Kind == message.MapBody || m.Kind == message.StreamBody {
		w.data = codec.AppendNumber(w.data, codec.PayloadFormat, 1)
	}
	if m.Expiration != 0 {
		seconds := (max(m.Expiration, 1)-nowMillis()-1)/1000 + 1
		w.data = codec.AppendNumber(w.data, codec.MessageExpiry, uint32(min(max(seconds, 1), math.MaxUint32)))
	}
	w.text("the content type", codec.ContentType, contentType)
	if !m.ReplyTo.IsZero() {
		w.text("the reply address", codec.ResponseTopic, string(appendTopic(nil, m.ReplyTo)))
	}
	if data := correlationData(m.CorrelationID); m.CorrelationID != "" && w.check("the correlation id", len(data) <= codec.MaxStringLength) {
		w.data = codec.AppendText(w.data, codec.CorrelationData, data)
	}
	if user := nativeOf(m).user; len(user) > 0 {
		return append(w.data, user...), w.err
	}
	w.userProperties(m)
	return w.data, w.err
}

func (w *propertyWriter) userProperties(m *message.Message) {
	for _, p := range m.Properties {
		w.user(p.Name, p.Value.String())
	}
	if m.Priority != message.DefaultPriority {
		w.user(priorityProperty, strconv.Itoa(int(m.Priority)))
	}
	if m.Type != "" {
		w.user(typeProperty, m.Type)
	}
	if m.GroupID != "" {
		w.user(groupProperty, m.GroupID)
	}
}
