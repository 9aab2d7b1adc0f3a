package activemq

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

const (
	maxBrowsed     = 400 // ActiveMQ's maxBrowsePageSize
	maxBrowsedText = 32 << 20
)

// work is an operation on some of a queue's messages. Its first argument picks them, and its last may be a limit.
type work struct {
	do      func(destinationView, report.Selection, jolokia.Arguments) (report.Progress, error)
	pick    func(argument string) (selector string)
	limited bool
	result  func(changed int64) any // without it, the result is their number
}

func byID(id string) string         { return "JMSMessageID = '" + strings.ReplaceAll(id, "'", "''") + "'" }
func bySelector(text string) string { return text }
func nothing(int64) any             { return nil }
func whether(changed int64) any     { return changed > 0 }

func (w work) run(d destinationView, a jolokia.Arguments) (_ any, err error) {
	selection := report.Selection{Destination: d.Name}
	if w.pick != nil {
		selection.Selector = w.pick(a.Text(0))
	}
	if w.limited { // To ActiveMQ too, a limit below one is none.
		if selection.Limit, err = a.Number(len(a) - 1); err != nil {
			return nil, err
		}
	}
	progress, err := w.do(d, selection, a)
	if w.result != nil {
		return w.result(progress.Changed), err
	}
	return progress.Changed, err
}

func remove(d destinationView, selection report.Selection, _ jolokia.Arguments) (report.Progress, error) {
	return d.Admin.Delete(d.Context, selection, nil)
}

func move(d destinationView, selection report.Selection, a jolokia.Arguments) (report.Progress, error) {
	return d.Admin.Move(d.Context, selection, a.Text(1), nil)
}

func replay(d destinationView, selection report.Selection, _ jolokia.Arguments) (report.Progress, error) {
	return d.Admin.Replay(d.Context, selection, nil)
}

// duplicate sends each selected message anew, up to as many as the queue had.
func duplicate(d destinationView, selection report.Selection, a jolokia.Arguments) (done report.Progress, err error) {
	most := d.Messages
	if selection.Limit > 0 {
		most = min(most, selection.Limit)
	}
	for ask := (report.Browse{Destination: d.Name, Selector: selection.Selector}); done.Changed < most; {
		var ids []string
		ask.Limit = int(min(most-done.Changed, maxBrowsed))
		ask.After, err = d.Admin.Browse(d.Context, ask, func(s *report.Stored) { ids = append(ids, s.ID) })
		for i := 0; i < len(ids) && err == nil; i++ {
			if err = d.sendCopy(ids[i], a.Text(1)); err == nil {
				done.Changed++
			} else if broker.CodeOf(err) == broker.NotFound { // It has been consumed meanwhile.
				err = nil
			}
		}
		if err != nil || ask.After == "" {
			break
		}
	}
	return done, err
}

func (d destinationView) sendCopy(id, to string) error {
	m, err := d.Admin.Message(d.Name, id)
	if err != nil {
		return err
	}
	// With its sender's identity the copy would be taken for a resend.
	m.ID, m.Producer, m.Sequence, m.Destination = "", "", 0, message.ParseDestination(to)
	m.Properties.Delete(message.DuplicateID)
	return d.Admin.Send(d.Context, m)
}

func (d destinationView) send(given any, body string) (any, error) {
	headers, isMap := given.(map[string]any)
	if text, ok := given.(string); ok { // as in a URL
		isMap = json.Unmarshal([]byte(text), &headers) == nil
	}
	if given != nil && !isMap {
		return nil, jolokia.Invalid("the headers must be a JSON object")
	}
	m := &message.Message{
		Destination: message.ParseDestination(d.Name), Priority: message.DefaultPriority, Persistent: true, Kind: message.TextBody, Body: []byte(body),
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := SetHeader(m, name, jolokia.Arguments{headers[name]}.Text(0)); err != nil {
			return nil, jolokia.Invalid("%v", err)
		}
	}
	err := d.Admin.Send(d.Context, m)
	return m.MessageID(), err
}
