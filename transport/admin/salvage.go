package admin

import (
	"encoding/json"
	"io"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// Salvage writes an api.Line for each message that only the superseded node in dir holds, and returns their count.
func Salvage(dir string, out io.Writer) (count int, err error) {
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	err = cluster.Export(dir, func(s *cluster.Stranded) error {
		if s.Queue.Destination.Kind.IsTemporary() {
			return nil // It ended with its connection.
		}
		stored, err := broker.DescribeStranded(s)
		if err != nil {
			return err
		}
		line, err := salvagedLine(stored, &s.Queue)
		if err != nil {
			return err
		}
		count++
		return lines.Encode(line)
	})
	return count, err
}

// salvagedLine gives the message a duplicate id, so that it is stored once though several subscriptions held it, or the file is edited.
func salvagedLine(stored *report.Stored, queue *fsm.Declaration) (api.Line, error) {
	m := stored.Message
	if id, _ := m.Properties.Get(message.DuplicateID); id.String() == "" {
		m.Properties.Set(message.DuplicateID, message.String("salvaged-"+stored.ID))
	}
	line, err := api.LineOf(m, stored.Deliveries)
	line.Due.Time, line.DropDuplicate = stored.Due.UTC(), true
	if queue.Role == fsm.Subscription {
		line.Subscription = queue.Owner + ":" + queue.Name
	}
	return line, err
}
