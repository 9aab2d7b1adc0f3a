package stomp

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

const (
	transformationHeader = "transformation"
	// transformationErrorHeader says why a message was passed on as it came, as in ActiveMQ.
	transformationErrorHeader = "transformation-error"

	// maxTransformed bounds a body that is parsed as a map, which takes parseCost times its size.
	maxTransformed = 4 << 20
	parseCost      = 8
)

// transformation is one of ActiveMQ's ways to write a JMS map, or an advisory, as text.
type transformation struct {
	name  string
	read  func(text []byte) ([]byte, error)
	write func(m *message.Message, limit int) ([]byte, error)
}

var (
	mapAsXML  = &transformation{"jms-map-xml", convert.MapFromXML, convert.MapToXML}
	mapAsJSON = &transformation{"jms-map-json", convert.MapFromJSON, convert.MapToJSON}

	advisoryAsXML  = &transformation{name: "jms-advisory-xml", write: convert.AdvisoryToXML}
	advisoryAsJSON = &transformation{name: "jms-advisory-json", write: convert.AdvisoryToJSON}
)

// transformationFor returns how a subscriber that names a transformation gets maps, or nil.
func transformationFor(name string) *transformation {
	switch name = strings.ToLower(strings.ReplaceAll(name, "_", "-")); {
	case !strings.HasPrefix(name, "jms-"):
		return nil
	case strings.HasSuffix(name, "-xml"):
		return mapAsXML
	case strings.HasSuffix(name, "-json"):
		return mapAsJSON
	}
	return nil
}

// transform makes a map of a message whose header asks for that. One that is no map stays text, and says why.
func (c *connection) transform(m *message.Message, f *frame) {
	name := f.get(transformationHeader)
	t := transformationFor(name)
	if t == nil || !strings.Contains(strings.ToLower(name), "map") {
		return
	}
	size := len(m.Body) + f.large.Size()
	err := refuse("a map may take %s, and this takes %s", memory.Size(maxTransformed), memory.Size(int64(size)))
	if size <= maxTransformed {
		err = c.conn.Memory.Work(int64(parseCost*size), func() (err error) {
			body := m.Body
			if f.large != nil {
				body, err = f.large.Bytes()
			}
			if err == nil {
				body, err = t.read(body)
			}
			if err == nil {
				f.large.Release()
				m.Kind, m.Body, f.large = message.MapBody, body, nil
			}
			return err
		})
	}
	if err != nil {
		m.Properties.Set(transformationErrorHeader, message.String(err.Error()))
	}
}

// payload returns a delivery's body as the subscription gets it.
func (s *sink) payload(m *message.Message, large *memory.Body, sub *subscription) (p convert.Payload, contentType string, err error) {
	if t := sub.transformationOf(m); t != nil {
		if p, err = s.converter.Apply(m, large, t.write); err == nil {
			m.Kind = message.TextBody
			m.Properties.Set(transformationHeader, message.String(t.name))
			return p, m.ContentType, nil
		}
		m.Properties.Delete(transformationHeader)
		m.Properties.Set(transformationErrorHeader, message.String(err.Error()))
	}
	return s.converter.Flat(m, large)
}

// transformationOf returns nil for a message that needs none. A map that was sent through
// a transformation comes out through it too, unless the subscription names another.
func (sub *subscription) transformationOf(m *message.Message) *transformation {
	switch {
	case m.Kind == message.MapBody:
		sentAs, _ := m.Properties.Get(transformationHeader)
		return cmp.Or(sub.transformation, transformationFor(sentAs.String()))
	case !advisory.Is(m):
		return nil
	case sub.transformation == mapAsXML:
		return advisoryAsXML
	default:
		return advisoryAsJSON
	}
}
