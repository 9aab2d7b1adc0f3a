//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/internal/traces"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// keepHistory outlasts every jump of a clock.
const keepHistory = "--history=36500d"

// checkTraces holds what the cluster says happened to its messages against what its clients did.
// Each round leaves some node its history, so nothing may be lacking.
func (r *run) checkTraces() {
	for _, n := range r.nodes {
		n.setClock(0) // An answer covers nothing beyond the leader's time.
	}
	source := traces.Source{Departures: r.departures, Trace: r.admin.Trace, Patiently: r.eventually}
	compared, err := source.Check(r.Context(), r.history.Events())
	r.must(err)
	r.Logf("the history was compared with the clients' on %d messages", compared)
}

func (r *run) departures(queue string) (left []traces.Departure, covers report.Coverage, err error) {
	var out bytes.Buffer
	future := time.Now().AddDate(30, 0, 0) // behind every event, whatever the clock of the leader that stamped it
	end, err := r.admin.Export(r.Context(), report.Search{Destination: queue, Until: future}, true, &out)
	if err != nil {
		return nil, covers, err
	}
	for in := json.NewDecoder(&out); in.More(); {
		var line api.Line
		r.must(in.Decode(&line))
		body := line.Binary
		if line.Body != nil {
			body = []byte(*line.Body)
		}
		left = append(left, traces.Departure{ID: traffic.Identify(body), MessageID: line.MessageID})
	}
	return left, *end.Covers, nil
}
