package stomp

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// endOfBrowseID is the message-id of the empty MESSAGE that ends a browse.
const endOfBrowseID = "0"

var heartBeat = []byte{'\n'}

// sink is the pump's state: it writes what the broker has for the client.
type sink struct {
	conn         *serve.Conn
	output       *serve.Writer
	session      *broker.Session
	version      version
	destinations *destinations
	converter    convert.Converter

	beatAfter time.Duration // of silence; zero for never
	beat      *time.Timer
	wrote     bool   // in this round
	messageID []byte // reused
}

func newSink(c *connection, heartBeat time.Duration, maxMessageSize int) *sink {
	return &sink{
		conn:         c.conn,
		output:       serve.NewWriter(c.conn),
		session:      c.session,
		version:      c.version,
		destinations: &c.destinations,
		converter:    convert.Converter{Budget: c.conn.Memory, Limit: maxMessageSize},
		beatAfter:    heartBeat - heartBeat/10, // Early enough to arrive within the interval.
	}
}

func (s *sink) pump() {
	defer s.conn.Interrupt()
	if s.beatAfter > 0 {
		// Only a write winds the timer up again, so beats do not pile up for a client that does not read.
		s.beat = time.AfterFunc(s.beatAfter, func() { s.session.Reply(heartBeat) })
		defer s.beat.Stop()
	}
	err := s.session.Pump(s)
	if code := broker.CodeOf(err); code != 0 && code != broker.Unavailable {
		s.conn.Logger.Warn("closing a STOMP connection", "error", err)
		if s.Reply(s.version.errorFrame(err.Error())) == nil {
			_ = s.Flush() // The connection is closed either way.
		}
	}
}

func (s *sink) Reply(frame []byte) error {
	return s.endFrame(append(s.output.Buffer(), frame...))
}

func (s *sink) Flush() error {
	err := s.output.Flush()
	if s.wrote && s.beat != nil {
		s.beat.Reset(s.beatAfter)
	}
	s.wrote = false
	return err
}

// endFrame takes the output with one more frame. Many WebSocket clients expect one frame to a message.
func (s *sink) endFrame(output []byte) error {
	s.wrote = true
	err := s.output.Keep(trimEnd(output, s.conn))
	if s.conn.WebSocket {
		return s.output.Flush()
	}
	return err
}

func (s *sink) Deliver(d *broker.Delivery) error {
	sub := d.Context.(*subscription)
	if d.Message == nil {
		return s.endBrowse(sub)
	}
	body, contentType, err := s.payload(d.Message, d.Large, sub)
	defer body.Release()
	var text convert.Text
	if err == nil && body.Large != nil && (d.Message.Kind == message.TextBody || s.conn.WebSocket) {
		text, err = convert.Survey(body.Large)
	}
	if convert.OutOfReach(err) {
		return err
	} else if err != nil {
		reject(d, sub, err)
		return nil
	}
	dst := append(s.output.Buffer(), "MESSAGE\n"...)
	dst = s.appendDeliveryHeaders(dst, d, sub)
	dst = s.appendMessageHeaders(dst, d.Message, contentType)
	dst = s.appendProperties(dst, d.Message, contentType)
	if text.NUL || needsLength(d.Message, body.Bytes) {
		dst = appendNumber(dst, "content-length", int64(body.Size()))
	}
	dst = append(dst, '\n')
	s.wrote = true
	switch {
	case s.conn.WebSocket && body.Large != nil:
		return s.streamMessage(dst, body, text.UTF8 && utf8.Valid(dst))
	case s.conn.WebSocket:
		return s.endFrame(append(append(dst, body.Bytes...), frameEnd...))
	}
	_ = s.output.Keep(dst) // A Writer keeps its first error for the next call to return.
	if err := body.Stream(s.conn.Memory, s.output); err != nil {
		return err
	}
	return s.output.Keep(append(s.output.Buffer(), frameEnd...))
}

// streamMessage writes a frame with a large body as one WebSocket message.
func (s *sink) streamMessage(head []byte, body convert.Payload, text bool) error {
	w, err := s.conn.NextMessage(text)
	if err != nil {
		return err
	}
	_, err = w.Write(head)
	s.output.Release()
	if err == nil {
		err = body.Stream(s.conn.Memory, w)
	}
	if err == nil {
		_, err = w.Write([]byte{0})
	}
	if err != nil {
		return err
	}
	return w.Close()
}

// reject dead-letters a message that cannot be put into STOMP. A browser only passes over it.
func reject(d *broker.Delivery, sub *subscription, cause error) {
	// These fail only if the subscription has just been closed, which took the message back.
	if sub.browser {
		_ = d.Consumer.Ack(broker.One(d.Tag), nil)
	} else {
		_ = d.Consumer.Return(broker.One(d.Tag), broker.Rejected, "cannot be converted for STOMP: "+cause.Error(), nil)
	}
	sub.quota.advance(d.Consumer, 1, 1)
}

// needsLength leaves content-length off plain text, as ActiveMQ does: that is how clients tell text from bytes.
func needsLength(m *message.Message, body []byte) bool {
	if m.Kind != message.TextBody {
		return true
	}
	_, kindIsNamed := m.Properties.Get(bodyKindHeader)
	return kindIsNamed || bytes.IndexByte(body, 0) >= 0
}

func (s *sink) endBrowse(sub *subscription) error {
	dst := append(s.output.Buffer(), "MESSAGE\nbrowser:end\nmessage-id:"+endOfBrowseID+"\n"...)
	dst = append(dst, sub.header...)
	dst = s.destinations.appendHeader(dst, s.version, "destination", sub.destination)
	return s.endFrame(append(dst, "\n"+frameEnd...))
}

// appendDeliveryHeaders also notes the delivery, for the ACK that will name it.
func (s *sink) appendDeliveryHeaders(dst []byte, d *broker.Delivery, sub *subscription) []byte {
	s.messageID = d.Message.AppendMessageID(s.messageID[:0])
	dst = append(dst, sub.header...)
	idStart := len(dst) + len("message-id:")
	dst = s.version.appendHeader(dst, "message-id", view(s.messageID))
	switch {
	case sub.mode == ackAuto:
	case s.version == v12:
		dst = append(append(dst, "ack:"...), sub.ackPrefix...)
		dst = append(strconv.AppendUint(dst, uint64(d.Tag), 10), '\n')
		sub.lastTag.Store(uint64(d.Tag))
	default:
		sub.unsettled.add(s.echoedKey(dst[idStart:len(dst)-1]), d.Tag)
	}
	if d.Deliveries > 0 {
		dst = appendNumber(append(dst, "redelivered:true\n"...), "JMSXDeliveryCount", int64(d.Deliveries)+1)
	}
	return dst
}

// echoedKey returns the key of a message id as it will come back, which is not quite the id
// where it holds something that this version cannot write.
func (s *sink) echoedKey(written []byte) messageKey {
	if s.version == v10 {
		return keyOf(view(bytes.Trim(written, " \t")))
	}
	s.messageID = unescape(append(s.messageID[:0], written...), s.version)
	return keyOf(view(s.messageID))
}

func (s *sink) appendMessageHeaders(dst []byte, m *message.Message, contentType string) []byte {
	v := s.version
	dst = s.destinations.appendHeader(dst, v, "destination", m.Destination)
	dst = appendNumber(dst, "priority", int64(m.Priority))
	dst = appendNumber(dst, "timestamp", m.Timestamp)
	dst = appendNumber(dst, "expires", m.Expiration)
	if m.Persistent {
		dst = append(dst, "persistent:true\n"...)
	}
	dst = s.destinations.appendHeader(dst, v, "reply-to", m.ReplyTo)
	dst = s.destinations.appendHeader(dst, v, "original-destination", m.OriginalDestination)
	dst = v.appendOptional(dst, "correlation-id", m.CorrelationID)
	dst = v.appendOptional(dst, "type", m.Type)
	dst = v.appendOptional(dst, "content-type", contentType)
	dst = v.appendOptional(dst, "JMSXUserID", m.UserID)
	dst = v.appendOptional(dst, "JMSXGroupID", m.GroupID)
	if m.GroupSequence != 0 {
		dst = appendNumber(dst, "JMSXGroupSeq", int64(m.GroupSequence))
	}
	return dst
}

func (s *sink) appendProperties(dst []byte, m *message.Message, contentType string) []byte {
	for i := range m.Properties {
		if p := &m.Properties[i]; !isShadowed(p.Name, m, contentType) {
			dst = s.version.appendProperty(dst, p.Name, p.Value.String())
		}
	}
	return dst
}

// isShadowed reports whether a property of that name would be taken for one of STOMP's own headers.
// It is left out, since many clients let the last of a repeated header win.
func isShadowed(name string, m *message.Message, contentType string) bool {
	switch name {
	case "", "subscription", "message-id", "ack", "redelivered", "JMSXDeliveryCount", "JMSXUserID",
		"destination", "priority", "timestamp", "expires", "persistent", "content-length":
		return true
	case "reply-to":
		return !m.ReplyTo.IsZero()
	case "original-destination":
		return !m.OriginalDestination.IsZero()
	case "correlation-id":
		return m.CorrelationID != ""
	case "type":
		return m.Type != ""
	case "content-type":
		return contentType != ""
	case "JMSXGroupID":
		return m.GroupID != ""
	case "JMSXGroupSeq":
		return m.GroupSequence != 0
	}
	return false
}
