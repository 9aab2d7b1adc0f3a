package admin

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func (s *Server) historyEndpoints() map[string]endpoint {
	return map[string]endpoint{
		"GET trace":          trace,
		"GET tail":           tail,
		"GET audit":          listActs,
		"GET export":         s.export,
		"GET retained":       listRetained,
		"POST rewind":        s.rewind,
		"POST import":        s.importLines,
		"POST history/erase": s.erase,
		"DELETE retained":    s.deleteRetained,
	}
}

// moment reads a parameter that is a time in RFC 3339, a date in UTC, or how long ago that is.
func (r *request) moment(name string) (time.Time, error) {
	text := r.parameter(name)
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().UTC().AddDate(0, 0, -int(days)), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil && name == "until" {
		return day.AddDate(0, 0, 1).Add(-time.Millisecond), nil
	} else if err == nil {
		return day, nil
	}
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // which a query turns the + of a zone into
	if err != nil {
		return t, refuse(http.StatusBadRequest, `%s: %.60q is neither a time such as "2025-03-14T09:30:00Z" nor a span such as "90m"`, name, text)
	}
	return t, nil
}

func (r *request) truth(name string) (bool, error) {
	if r.parameter(name) == "" {
		return false, nil
	}
	truth, err := strconv.ParseBool(r.parameter(name))
	if err != nil {
		return false, refuse(http.StatusBadRequest, "%s: %.60q is neither true nor false", name, r.parameter(name))
	}
	return truth, nil
}

func (r *request) search() (s report.Search, err error) {
	s = report.Search{
		Destination: r.parameter("destination"), MessageID: r.parameter("messageId"),
		CorrelationID: r.parameter("correlationId"), Selector: r.parameter("selector"),
	}
	if s.Limit, err = r.limit(0, maxListLength); err != nil {
		return s, err
	}
	if s.Since, err = r.moment("since"); err != nil {
		return s, err
	}
	s.Until, err = r.moment("until")
	return s, err
}

// auditedSearch words what a request picked.
func auditedSearch(s *report.Search) []any {
	details := []any{"destination", s.Destination}
	for _, pair := range [][2]string{{"id", s.MessageID}, {"correlation_id", s.CorrelationID}, {"selector", s.Selector}} {
		if pair[1] != "" {
			details = append(details, pair[0], fmt.Sprintf("%.*s", maxAuditedText, pair[1]))
		}
	}
	if !s.Since.IsZero() {
		details = append(details, "since", s.Since.UTC().Format(time.RFC3339))
	}
	return details
}

func trace(r *request) (any, error) {
	s, err := r.search()
	if err != nil {
		return nil, err
	}
	return r.admin.History().Trace(r.Context(), s)
}

func tail(r *request) (any, error) {
	s, err := r.search()
	if err != nil {
		return nil, err
	}
	lines := openStream(r)
	defer lines.stop()
	return nil, r.admin.History().Tail(r.Context(), s, func(p *report.Passing) error {
		line := api.Passing{Time: p.Time, Destination: p.Place, Missed: p.Missed}
		if p.Stored.Message != nil {
			line.Message = new(preview(&p.Stored))
		}
		return lines.send(line)
	})
}

func (s *Server) rewind(r *request) (any, error) {
	ask := report.Rewind{Adapt: r.withoutOwnEncoding}
	if err := r.decode(&ask); err != nil {
		return nil, err
	}
	var lines *stream
	var told time.Time
	tell := func(progress report.Rewound) {
		if lines != nil && time.Since(told) >= progressInterval {
			_, told = lines.send(api.RewindStep{Rewound: progress}), time.Now() // A failure ends the request's context.
		}
	}
	if strings.Contains(r.Header.Get("Accept"), api.ProgressType) {
		lines = openStream(r)
	}
	result, err := r.admin.History().Rewind(r.Context(), ask, tell)
	if !ask.DryRun && (err == nil || result.Messages > 0) {
		s.audit(r, "rewind", append(auditedSearch(&ask.Search), "to", ask.To, "messages", result.Messages)...)
	}
	last := api.RewindStep{Rewound: result, Finished: err == nil, Error: errorText(err)}
	switch {
	case lines != nil:
		return lines.close(last, err)
	case err != nil && result.Messages > 0:
		writeJSON(r.answer, statusOf(err), last)
		return nil, nil
	default:
		return last, err
	}
}

// withoutOwnEncoding lets an AMQP message take a new id and properties: its consumers would otherwise get the sender's very bytes.
func (r *request) withoutOwnEncoding(m *message.Message, large *memory.Body) (*memory.Body, error) {
	if m.Origin != message.AMQP {
		return large.Retain(), nil
	}
	body, err := r.bodies(maxConvertedSize).Neutral(m, large)
	m.Body, m.Origin, m.Native, m.NativeBody = body.Bytes, message.Neutral, nil, false
	return body.Large, err
}

func (s *Server) erase(r *request) (any, error) {
	var ask api.Erase
	if err := r.decode(&ask); err != nil {
		return nil, err
	}
	result, err := r.admin.History().Erase(r.Context(), ask.Search, ask.DryRun)
	if err == nil && !ask.DryRun {
		// Not what picked them, which may be the very thing to erase.
		s.audit(r, "erase", "destination", ask.Destination, "messages", result.Messages)
	}
	return result, err
}

func listRetained(r *request) (any, error) {
	limit, err := r.limit(defaultPageLength, maxPageLength)
	if err != nil {
		return nil, err
	}
	list := api.List[api.Message]{Items: []api.Message{}}
	ask := report.Browse{Destination: r.parameter("destination"), After: r.parameter("after"), Limit: limit}
	if ask.Destination == "" {
		ask.Destination = ">"
	}
	list.Next, err = r.admin.History().Retained(r.Context(), ask, func(stored *report.Stored) {
		list.Items = append(list.Items, preview(stored))
	})
	return list, err
}

func (s *Server) deleteRetained(r *request) (any, error) {
	dryRun, err := r.truth("dryRun")
	if err != nil {
		return nil, err
	}
	deleted, err := r.admin.History().DeleteRetained(r.Context(), r.parameter("destination"), dryRun)
	if deleted > 0 && !dryRun {
		s.audit(r, "delete retained", "destination", r.parameter("destination"), "messages", deleted)
	}
	return api.Deleted{Deleted: deleted}, err
}
