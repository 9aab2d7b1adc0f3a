package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/report"
)

// RewindStep reports on a rewind. The last one has Finished or Error set.
type RewindStep struct {
	report.Rewound
	Finished bool   `json:"finished"`
	Error    string `json:"error,omitempty"`
}

// Erase asks for messages to be erased from the history.
type Erase struct {
	report.Search
	DryRun bool `json:"dryRun,omitempty"`
}

// Passing is a line of a tail: a message, the number that were missed, or else a sign of life.
type Passing struct {
	Time        time.Time `json:"time,omitzero"`
	Destination string    `json:"destination,omitempty"`
	Message     *Message  `json:"message,omitempty"`
	Missed      int64     `json:"missed,omitempty"`
}

// ExportEnd is the last line of an export, which shows that it is whole.
type ExportEnd struct {
	Exported int64 `json:"exported"`
	// Covers is set for an export from the history.
	Covers *report.Coverage `json:"covers,omitempty"`
	Error  string           `json:"error,omitempty"`
}

// Import is a part of a file of messages. One with no lines asks how far the import has come.
type Import struct {
	// Key names the file, and First is how many of its messages come before these.
	Key   string `json:"key"`
	First int64  `json:"first"`
	Lines []Line `json:"lines,omitempty"`
	// KeepIDs sends the messages under their old ids.
	KeepIDs bool `json:"keepIds,omitempty"`
	// Destinations and Largest, the size of a body, have the import refused at once if some of it would be.
	Destinations []string `json:"destinations,omitempty"`
	Largest      int      `json:"largest,omitempty"`
}

// Imported says how many of a file's messages have been sent in all.
type Imported struct {
	Sent int64 `json:"sent"`
}

// Deleted counts what a request deleted or, in a dry run, would have.
type Deleted struct {
	Deleted int64 `json:"deleted"`
}

func valuesOf(texts map[string]string, since, until time.Time, limit int) url.Values {
	values := url.Values{}
	for name, t := range map[string]time.Time{"since": since, "until": until} {
		if !t.IsZero() {
			texts[name] = t.Format(time.RFC3339Nano)
		}
	}
	if limit != 0 {
		texts["limit"] = strconv.Itoa(limit)
	}
	for name, text := range texts {
		if text != "" {
			values.Set(name, text)
		}
	}
	return values
}

func searchValues(s report.Search) url.Values {
	return valuesOf(map[string]string{
		"destination": s.Destination, "messageId": s.MessageID, "correlationId": s.CorrelationID, "selector": s.Selector,
	}, s.Since, s.Until, s.Limit)
}

// Trace tells the stories of the messages that a search picks.
func (c *Client) Trace(ctx context.Context, s report.Search) (report.Trace, error) {
	return get[report.Trace](ctx, c, "trace", searchValues(s))
}

// Erase removes messages from the history of every node.
func (c *Client) Erase(ctx context.Context, ask Erase) (report.Erasure, error) {
	return post[report.Erasure](ctx, c, "history/erase", ask)
}

// Audit lists who did, or was refused, what.
func (c *Client) Audit(ctx context.Context, q report.AuditQuery) (report.Audit, error) {
	texts := map[string]string{"user": q.User, "destination": q.Destination}
	if q.RefusedOnly {
		texts["refused"] = "true"
	}
	return get[report.Audit](ctx, c, "audit", valuesOf(texts, q.Since, q.Until, q.Limit))
}

// Import sends a part of a file, unless that has been sent.
func (c *Client) Import(ctx context.Context, part Import) (Imported, error) {
	return post[Imported](ctx, c, "import", part)
}

// Retained lists the retained messages of the topics that a pattern covers.
func (c *Client) Retained(ctx context.Context, q Query) (List[Message], error) {
	return get[List[Message]](ctx, c, "retained", q.values())
}

// DeleteRetained deletes the retained messages of the topics that a pattern covers.
func (c *Client) DeleteRetained(ctx context.Context, pattern string, dryRun bool) (Deleted, error) {
	query := url.Values{"destination": {pattern}, "dryRun": {strconv.FormatBool(dryRun)}}
	return fetch[Deleted](ctx, c, call{method: http.MethodDelete, path: "retained", query: query})
}

// lines calls visit with each line of a streamed answer that is not blank, until that returns false. The answer must not end before.
func (c *Client) lines(ctx context.Context, call call, visit func(line []byte) (more bool, err error)) error {
	call.accept = ProgressType
	body, err := c.open(ctx, call)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for in, more := bufio.NewReader(body), true; more; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("the connection broke before the end: %w", err)
		}
		if len(line) == 1 {
			continue
		}
		if more, err = visit(line); err != nil {
			return err
		}
	}
	return nil
}

// Rewind puts messages back, telling progress as it goes. After an error it returns how far the work is known to have come.
func (c *Client) Rewind(ctx context.Context, ask report.Rewind, progress func(report.Rewound)) (last report.Rewound, err error) {
	err = c.lines(ctx, call{method: http.MethodPost, path: "rewind", body: ask}, func(line []byte) (bool, error) {
		var step RewindStep
		if err := json.Unmarshal(line, &step); err != nil {
			return false, err
		}
		if last = step.Rewound; step.Error != "" {
			return false, &Error{Status: http.StatusOK, Text: step.Error}
		}
		progress(last)
		return !step.Finished, nil
	})
	return last, err
}

// Tail calls see for what passes a destination, until ctx ends, see fails or the leader changes.
func (c *Client) Tail(ctx context.Context, s report.Search, see func(Passing) error) error {
	return c.lines(ctx, call{method: http.MethodGet, path: "tail", query: searchValues(s)}, func(line []byte) (bool, error) {
		var p Passing
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&p); err != nil {
			return false, err
		}
		return true, see(p)
	})
}

// Export writes to w a Line for each message that a search picks, of those that wait or of those that have left.
func (c *Client) Export(ctx context.Context, s report.Search, left bool, w io.Writer) (end ExportEnd, err error) {
	query := searchValues(s)
	query.Set("history", strconv.FormatBool(left))
	err = c.lines(ctx, call{method: http.MethodGet, path: "export", query: query}, func(line []byte) (bool, error) {
		if !bytes.HasPrefix(line, []byte(`{"exported":`)) {
			_, err := w.Write(line)
			return true, err
		}
		if err := json.Unmarshal(line, &end); err != nil || end.Error == "" {
			return false, err
		}
		return false, &Error{Status: http.StatusOK, Text: end.Error}
	})
	return end, err
}
