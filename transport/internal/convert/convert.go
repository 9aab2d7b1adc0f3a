// Package convert turns the body of a message into a form that another protocol can carry.
package convert

import (
	"cmp"
	"fmt"

	"github.com/ferrymq/ferry/fsm/message"
	amqp "github.com/ferrymq/ferry/transport/internal/amqp/codec"
	openwire "github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	jsonType       = "application/json"
	javaObjectType = "application/x-java-serialized-object"
)

// Body returns m's body in the neutral encoding of m.Kind, whatever its origin. A body that has
// to be converted may grow to limit bytes. The result may share memory with m.
func Body(m *message.Message, limit int) ([]byte, error) {
	if !m.NativeBody {
		return m.Body, nil
	}
	switch m.Origin {
	case message.OpenWire:
		return openwire.NeutralBody(m, limit)
	case message.AMQP:
		return amqp.NeutralBody(m, limit)
	default:
		return nil, fmt.Errorf("a body stored by %s cannot be converted", m.Origin)
	}
}

// Flat returns m's body and content type for protocols that carry only bytes. A map becomes a
// JSON object and a stream a JSON array. The content type is empty if the sender gave none.
func Flat(m *message.Message, limit int) (body []byte, contentType string, err error) {
	if body, err = flatBody(m, limit); err != nil {
		return nil, "", err
	}
	return body, flatType(m), nil
}

func isStructured(kind message.BodyKind) bool {
	return kind == message.MapBody || kind == message.StreamBody
}

func flatBody(m *message.Message, limit int) ([]byte, error) {
	body, err := Body(m, limit)
	if err != nil || !isStructured(m.Kind) {
		return body, err
	}
	if body, err = toJSON(m.Kind, body, limit); err != nil {
		return nil, fmt.Errorf("the %s body cannot become JSON: %w", m.Kind, err)
	}
	return body, nil
}

func flatType(m *message.Message) string {
	switch {
	case isStructured(m.Kind):
		return jsonType
	case m.Kind == message.ObjectBody:
		return cmp.Or(m.ContentType, javaObjectType)
	default:
		return m.ContentType
	}
}
