package rest

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

const maxConvertedSize = 256 << 20

var (
	headerName = regexp.MustCompile(`^[\w.$-]+$`)
	// A sender must not steer a receiver's browser or proxy through a property. Most such headers have a hyphen.
	steeringHeader = regexp.MustCompile(`(?i)^(connection|date|expires|link|location|nel|pragma|refresh|server|trailer|upgrade|vary|id|destination|` +
		`(accept|access|alt|cache|clear|content|cross|keep|origin|permissions|proxy|referrer|report|reporting|retry|set|strict|transfer|www|x-accel|x-content|x-frame)-.*|x-sendfile)$`)
)

func writeMessage(w http.ResponseWriter, a arrival, r *Request, budget *memory.Budget) error {
	m := a.message
	body, err := convert.Converter{Budget: budget, Limit: maxConvertedSize}.FlatOrStored(m, a.large)
	if err != nil {
		return fmt.Errorf("the body of the message %.200s cannot be converted: %w", m.MessageID(), err)
	}
	defer body.Release()
	start, err := body.Start(1)
	if err != nil {
		return err
	}
	header := w.Header()
	for _, p := range m.Properties {
		if headerName.MatchString(p.Name) && !steeringHeader.MatchString(p.Name) {
			header[p.Name] = []string{oneLine(p.Value.String())}
		}
	}
	for name, value := range map[string]string{
		"destination": m.Destination.String(), "id": m.MessageID(),
		"JMSCorrelationID": m.CorrelationID, "JMSReplyTo": m.ReplyTo.String(), "JMSType": m.Type,
	} {
		if value != "" {
			header[name] = []string{oneLine(value)}
		}
	}
	header.Set("Content-Type", contentType(m, start, r))
	return body.Stream(budget, w)
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// contentType is never the sender's: a browser must not render what a client wrote.
func contentType(m *message.Message, body []byte, r *Request) string {
	switch {
	case r.flag("xml"), !r.flag("json") && m.Kind == message.TextBody && bytes.HasPrefix(body, []byte("<")):
		return "application/xml; charset=utf-8"
	case r.flag("json"), m.Kind == message.MapBody, m.Kind == message.StreamBody:
		return "application/json"
	case m.Kind == message.TextBody:
		return "text/plain; charset=utf-8"
	default:
		return "application/octet-stream"
	}
}
