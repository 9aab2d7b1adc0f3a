package admin

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/admin/internal/readable"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

// addMessage writes a message as an api.Line. Large text and bytes go a piece at a time.
func (s *stream) addMessage(stored *report.Stored, bodies convert.Converter) error {
	unfit := func(err error) error {
		return fmt.Errorf("the message %.200s cannot be written as JSON: %w", stored.Message.MessageID(), err)
	}
	body, err := bodies.Neutral(stored.Message, stored.Large)
	if err != nil {
		return unfit(err)
	}
	defer body.Release()
	m := *stored.Message
	m.Body, m.NativeBody = body.Bytes, false
	if body.Large != nil && (m.Kind == message.MapBody || m.Kind == message.StreamBody) {
		whole, err := bodies.Apply(&m, body.Large, func(m *message.Message, _ int) ([]byte, error) {
			line, err := api.LineOf(m, stored.Deliveries)
			if err != nil {
				return nil, err
			}
			return jsonLine(line)
		})
		if err != nil {
			return unfit(err)
		}
		defer whole.Release()
		return s.write(false, func() error { return whole.Stream(bodies.Budget, s.answer) })
	}
	line, err := api.LineOf(&m, stored.Deliveries)
	switch {
	case err != nil:
		return err
	case body.Large == nil:
		return s.add(line)
	default:
		return s.addAround(line, body, m.Kind != message.ObjectBody && convert.IsUTF8(nil, body.Large), bodies.Budget)
	}
}

// addAround writes a line that has no body with this one as its last field.
func (s *stream) addAround(line api.Line, body convert.Payload, isText bool, budget *memory.Budget) error {
	head, err := jsonLine(line)
	if err != nil {
		return err
	}
	field, write := "bodyBase64", func() error {
		encoder := base64.NewEncoder(base64.StdEncoding, s.answer)
		if err := body.Stream(budget, encoder); err != nil {
			return err
		}
		return encoder.Close()
	}
	if isText {
		field, write = "body", func() error { return writeEscaped(s.answer, body.Large) }
	}
	return s.write(false, func() error {
		if _, err := fmt.Fprintf(s.answer, `%s,%q:"`, bytes.TrimSuffix(head, []byte("}\n")), field); err != nil {
			return err
		}
		if err := write(); err != nil {
			return err
		}
		_, err := io.WriteString(s.answer, "\"}\n")
		return err
	})
}

// writeEscaped writes UTF-8 as the inside of a JSON string.
func writeEscaped(w io.Writer, text *memory.Body) error {
	buffer := make([]byte, memory.PieceSize+1) // The last byte shows whether a character is cut.
	for offset := 0; offset < text.Size(); {
		piece := buffer[:min(len(buffer), text.Size()-offset)]
		if err := text.Read(piece, offset); err != nil {
			return err
		}
		whole, _ := readable.Start(piece, memory.PieceSize)
		quoted, err := jsonLine(whole)
		if err != nil || whole == "" {
			return fmt.Errorf("the text is not UTF-8 after byte %d", offset)
		}
		if _, err := w.Write(quoted[1 : len(quoted)-len("\"\n")]); err != nil {
			return err
		}
		offset += len(whole)
	}
	return nil
}

func jsonLine(value any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}
