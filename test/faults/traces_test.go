//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	// keepHistory outlasts every jump of a clock.
	keepHistory = "--history=36500d"
	tracedEvery = 50
)

// tracedQueues are those whose messages all end with an acknowledgement.
var tracedQueues = []string{"backlog", "work", "left", "right", "misc", "orders", "invoices", "cold"}

// awaitHistories waits until each node has its own copy again, as an operator does before replacing the next node.
func (r *run) awaitHistories() {
	r.Helper()
	r.eventually(func() error {
		for _, n := range r.nodes {
			status, err := n.status()
			if err != nil {
				return err
			}
			for _, m := range status.Members {
				if m.ID == status.ID && m.History != "" {
					return fmt.Errorf("the history of %s is %s", n.Name, m.History)
				}
			}
		}
		return nil
	})
}

// checkTraces holds what the cluster says happened to its messages against what its clients did.
// Each round leaves some node its history, so nothing may be lacking.
func (r *run) checkTraces() {
	for _, n := range r.nodes {
		n.setClock(0) // An answer covers nothing beyond the leader's time.
	}
	events, checked := r.history.Events(), 0
	for _, queue := range tracedQueues {
		left, covers := r.departures(queue)
		tried, done := acknowledgements(events, queue)
		seen := map[history.ID]bool{}
		for i, line := range left {
			body := line.Binary
			if line.Body != nil {
				body = []byte(*line.Body)
			}
			id := traffic.Identify(body)
			if seen[id] || !tried[id] {
				r.Errorf("the history of %s has %v leave twice, or with no client acknowledging it", queue, id)
			}
			if seen[id] = true; i%tracedEvery == 0 {
				r.checkStory(queue, id, line.MessageID)
			}
		}
		checked += len(left)
		for id := range done {
			if !seen[id] {
				r.Errorf("%v was acknowledged in %s, but the history lacks that, and covers %+v", id, queue, covers)
				break
			}
		}
	}
	r.Logf("the history was compared with the clients' on %d messages", checked)
}

// future lies behind every event, whatever the clock of the leader that stamped it.
func future() time.Time { return time.Now().AddDate(30, 0, 0) }

func (r *run) departures(queue string) (lines []api.Line, covers report.Coverage) {
	var out bytes.Buffer
	r.eventually(func() error {
		out.Reset()
		end, err := r.admin.Export(r.Context(), report.Search{Destination: queue, Until: future()}, true, &out)
		if err != nil {
			return err
		}
		if covers = *end.Covers; covers.From.IsZero() || len(covers.Gaps) > 0 {
			return fmt.Errorf("the history of %s covers only %+v", queue, covers)
		}
		return nil
	})
	for in := json.NewDecoder(&out); in.More(); {
		var line api.Line
		r.must(in.Decode(&line))
		lines = append(lines, line)
	}
	return lines, covers
}

// acknowledgements returns the messages that a queue's consumer tried to acknowledge, and those for which that was confirmed.
func acknowledgements(events []history.Event, queue string) (tried, done map[history.ID]bool) {
	tried, done = map[history.ID]bool{}, map[history.ID]bool{}
	inTx := map[string][]history.ID{}
	for _, e := range events {
		switch {
		case e.Kind == history.Committed:
			for _, id := range inTx[e.Tx] {
				done[id] = true
			}
		case e.Queue != queue:
		case e.Kind == history.Acking:
			tried[e.Message], inTx[e.Tx] = true, append(inTx[e.Tx], e.Message)
		case e.Kind == history.Acked:
			done[e.Message] = true
		}
	}
	return tried, done
}

func (r *run) checkStory(queue string, id history.ID, messageID string) {
	var trace report.Trace
	r.eventually(func() (err error) {
		trace, err = r.admin.Trace(r.Context(), report.Search{Destination: queue, MessageID: messageID})
		return err
	})
	var told []report.Happening
	for _, story := range trace.Stories {
		for _, step := range story.Steps {
			if step.What != report.DeliveryFailed && step.What != report.WasDuplicate && (step.By != nil || step.What == report.WasStored) {
				told = append(told, step.What)
			}
		}
	}
	if !slices.Equal(told, []report.Happening{report.WasSent, report.WasStored, report.WasAcknowledged}) {
		r.Errorf("the trace of %v in %s is %+v", id, queue, trace.Stories)
	}
}
