package bridge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// A link that is down for less than this is taken to be failing over.
	downGrace = 5 * time.Second
	// lagLimit is the wait in an outbox from which a bridge counts as lagging.
	lagLimit = time.Minute
	// recentError is for how long an error counts as present.
	recentError = 10 * time.Second
)

// Status lists the links, with those that are gone and still have messages waiting. It is empty unless this node leads.
func (n *Network) Status() []report.Bridge {
	list, _ := n.survey()
	return list
}

func (n *Network) survey() (list []report.Bridge, options map[string]Options) {
	t := n.current()
	if t == nil {
		return nil, nil
	}
	t.recordsMu.Lock()
	records := slices.Collect(maps.Values(t.records))
	t.recordsMu.Unlock()
	outboxes := t.broker.Outboxes()
	options = map[string]Options{}
	for _, r := range records {
		s := r.report()
		s.Outboxes = outboxes[s.Link]
		delete(outboxes, s.Link)
		r.mu.Lock()
		list, options[s.Link] = append(list, s), r.options
		r.mu.Unlock()
	}
	for link, waiting := range outboxes {
		list = append(list, report.Bridge{Name: link, Link: link, Sends: true, State: report.BridgeDown, Outboxes: waiting})
	}
	for i := range list {
		for _, o := range list[i].Outboxes {
			list[i].Waiting, list[i].Lag = list[i].Waiting+o.Messages, max(list[i].Lag, o.OldestAge)
		}
	}
	slices.SortFunc(list, func(a, b report.Bridge) int {
		return cmp.Or(cmp.Compare(a.Link, b.Link), cmp.Compare(a.Address, b.Address))
	})
	return list, options
}

func title(b *report.Bridge) string {
	if other := cmp.Or(b.Broker, b.Address); other != "" {
		return fmt.Sprintf("bridge %q with %s", b.Name, other)
	}
	return fmt.Sprintf("bridge %q", b.Name)
}

func adviceFor(b *report.Bridge) string {
	return fmt.Sprintf(`Check the other broker and the way to it. If it is gone for good, "ferry bridge reclaim %s" takes the waiting messages back.`, b.Link)
}

func because(b *report.Bridge) string {
	if b.LastError == "" {
		return ""
	}
	return ": " + b.LastError
}

// Problems returns what is wrong with the bridges.
func (n *Network) Problems() (problems []report.Problem) {
	for _, b := range n.Status() {
		lag := time.Duration(b.Lag) * time.Second
		switch {
		case b.State != report.BridgeUp && time.Since(b.Since) > downGrace:
			p := report.Problem{Condition: "bridge-down", Severity: report.Warning, Advice: adviceFor(&b)}
			if p.Text = fmt.Sprintf("The %s is down%s.", title(&b), because(&b)); b.Waiting > 0 {
				p.Text += fmt.Sprintf(" Messages waiting for it: %d.", b.Waiting)
			} else if !b.Dialled {
				p.Severity, p.Advice = report.Notice, "It is for the other broker to dial again. This is forgotten after an hour."
			}
			problems = append(problems, p)
		case b.State == report.BridgeUp && (lag > lagLimit || time.Since(b.LastErrorAt) < recentError && b.LastErrorAt.After(b.Since)):
			problems = append(problems, report.Problem{
				Condition: "bridge-lagging", Severity: report.Warning,
				Text:   fmt.Sprintf("The %s is not passing everything on, and is %v behind%s.", title(&b), lag, because(&b)),
				Advice: "Look at the limits and the rights of the bridge's user on the broker that receives.",
			})
		}
	}
	return problems
}

// Explain returns what the bridges have to do with the messages of a destination.
// Their errors may name other destinations, and are told only if asked for.
func (n *Network) Explain(d message.Destination, withErrors bool) (reasons []report.Reason) {
	name := d.String()
	if d.Kind == message.Topic {
		name = broker.TopicsOutbox
	}
	list, options := n.survey()
	for _, b := range list {
		var waiting int64
		if i := slices.IndexFunc(b.Outboxes, func(o report.Outbox) bool { return o.Name == name }); i >= 0 {
			waiting = b.Outboxes[i].Messages
		}
		o := options[b.Link]
		if !withErrors {
			b.LastError, b.LastErrorAt = "", time.Time{}
		}
		switch {
		case b.State != report.BridgeUp && (waiting > 0 || o.permits(d) && b.Address != ""):
			reasons = append(reasons, report.Reason{Cause: report.Bridged, Advice: adviceFor(&b), Text: fmt.Sprintf(
				"The %s is down%s. Messages in its outbox: %d.", title(&b), because(&b), waiting)})
		case waiting > 0:
			reasons = append(reasons, report.Reason{Cause: report.Bridged, Text: fmt.Sprintf(
				"The other broker has yet to store what is in the outbox of the %s: %d messages, %.0f s behind.%s", title(&b), waiting, b.Lag, lastError(&b))})
		case b.State == report.BridgeUp && b.Sends && !o.permits(d):
			reasons = append(reasons, report.Reason{Cause: report.Bridged, Text: fmt.Sprintf(
				"The %s does not carry it.", title(&b)), Advice: "Its included and excluded destinations say so."})
		}
	}
	return reasons
}

func lastError(b *report.Bridge) string {
	if !b.LastErrorAt.After(b.Since) {
		return ""
	}
	return " The last error was: " + b.LastError + "."
}
