package codec

import (
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

const javaObjectType = "application/x-java-serialized-object"

// decodeBody divides data into Native and Body. Where the body is one run of bytes or text, the
// division falls just before that run, which is then the neutral body with no conversion.
func (s *sections) decodeBody(m *message.Message, data []byte, hints jmsHints) {
	v, at := s.first, s.bodyStart
	m.Kind = s.bodyKind(m.ContentType, hints.body)
	if isDescribedSection(v) {
		m.Kind, m.NativeBody = message.BytesBody, true
	} else if !s.several && (v.isBinary() || v.isText() || v.isNull()) {
		at = len(data) - len(v.data)
	} else {
		m.NativeBody = true
	}
	m.Native, m.Body = data[:at], data[at:]
}

// isDescribedSection reports whether the body is a value of the application's own type. No other
// protocol has a form for that, so they get the bytes of the section.
func isDescribedSection(v value) bool {
	if v.descriptor != valueSection {
		return false
	}
	_, rest, err := cutData(v.raw[1], v.raw[2:]) // the section's own descriptor
	return err == nil && rest[0] == codeDescribed
}

func (s *sections) bodyKind(contentType string, hint Optional[message.BodyKind]) message.BodyKind {
	switch v := s.first; {
	case v.isNull() || v.descriptor == footerSection:
		if hint.Set && (hint.Value == message.TextBody || hint.Value == message.BytesBody) {
			return hint.Value
		}
		return message.NoBody
	case v.isMap():
		return message.MapBody
	case v.isList() || v.isArray():
		return message.StreamBody
	case !v.isBinary():
		return message.TextBody
	case contentType == javaObjectType:
		return message.ObjectBody
	case !s.several && hint != Some(message.BytesBody) && isTextType(contentType) && utf8.Valid(v.data):
		return message.TextBody
	default:
		return message.BytesBody
	}
}

// isTextType reports whether a content type promises UTF-8 text.
func isTextType(contentType string) bool {
	media := contentType
	if strings.Contains(contentType, ";") {
		var parameters map[string]string
		media, parameters, _ = mime.ParseMediaType(contentType)
		switch strings.ToLower(parameters["charset"]) {
		case "", "utf-8", "utf8", "us-ascii":
		default:
			return false
		}
	}
	return strings.HasPrefix(media, "text/") || media == "application/json" || media == "application/xml" ||
		strings.HasSuffix(media, "+json") || strings.HasSuffix(media, "+xml")
}

// NeutralBody converts a body that was stored as AMQP sections to the neutral encoding of m.Kind.
// The result may take up to limit bytes.
func NeutralBody(m *message.Message, limit int) (body []byte, err error) {
	c := newConverter(limit)
	var stream []message.Value
	for rest := m.Body; len(rest) > 0 && c.err == nil; {
		var v value
		if v, rest, err = cut(rest); err != nil {
			return nil, err
		}
		switch {
		case m.Kind == message.BytesBody && isDescribedSection(v):
			body = v.raw
		case v.descriptor == footerSection || v.isNull():
		case v.isMap():
			body = message.AppendProperties(nil, c.entries(v, 0))
		case v.isList() || v.isArray():
			stream = c.elements(stream, v, 0)
		case v.isBinary() || v.isText():
			body = append(body, v.data...)
		default:
			body = []byte(v.scalar().String())
		}
	}
	if m.Kind == message.StreamBody {
		body = message.AppendValues(nil, stream)
	}
	if c.err == nil && len(body) > limit {
		c.err = errTooLarge
	}
	if c.err != nil {
		return nil, fmt.Errorf("the AMQP %s body cannot be converted: %w", m.Kind, c.err)
	}
	return body, nil
}

// appendBody appends the body section for a neutral body. Bytes and text are not copied: they are the tail.
func appendBody(dst []byte, kind message.BodyKind, body []byte) (head, tail []byte, err error) {
	switch {
	case kind == message.NoBody:
		return append(appendDescriptor(dst, valueSection), codeNull), nil, nil
	case kind == message.TextBody && utf8.Valid(body):
		return appendSize(appendDescriptor(dst, valueSection), codeString8, len(body)), body, nil
	case kind == message.MapBody:
		var entries message.Properties
		if entries, err = message.DecodeProperties(body); err == nil || len(body) == 0 {
			head, err = appendMap(appendDescriptor(dst, valueSection), entries, 0)
		}
		return head, nil, err
	case kind == message.StreamBody:
		var values []message.Value
		if values, err = message.DecodeValues(body); err == nil || len(body) == 0 {
			head, err = appendList(appendDescriptor(dst, sequenceSection), values, 0)
		}
		return head, nil, err
	default:
		return appendSize(appendDescriptor(dst, dataSection), codeBinary8, len(body)), body, nil
	}
}
