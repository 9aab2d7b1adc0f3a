package api

import (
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

// Query narrows a listing. All its fields are optional, but browsing needs a Destination.
type Query struct {
	// Destination is a name or, except for browsing, a pattern.
	Destination string
	Selector    string
	// After is the Next of the page before.
	After string
	Limit int
	// These are as in report.Listing, and not for browsing.
	Search, Sort string
	State        report.Health
	Offset       int
	// Group narrows a browse to some dead letters.
	report.Group
}

func (q Query) values() url.Values {
	values := url.Values{}
	for name, value := range map[string]string{
		"destination": q.Destination, "selector": q.Selector, "after": q.After,
		"search": q.Search, "sort": q.Sort, "state": string(q.State), "origin": q.Origin, "reason": q.Reason,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, n := range map[string]int{"limit": q.Limit, "offset": q.Offset} {
		if n != 0 {
			values.Set(name, strconv.Itoa(n))
		}
	}
	return values
}

// Destinations lists queues, topics and durable subscriptions.
func (c *Client) Destinations(ctx context.Context, q Query) (List[report.Destination], error) {
	return get[List[report.Destination]](ctx, c, "destinations", q.values())
}

// Subscriptions lists durable subscriptions.
func (c *Client) Subscriptions(ctx context.Context, q Query) (List[report.Subscription], error) {
	return get[List[report.Subscription]](ctx, c, "subscriptions", q.values())
}

// Consumers lists consumers.
func (c *Client) Consumers(ctx context.Context, q Query) (List[report.Consumer], error) {
	return get[List[report.Consumer]](ctx, c, "consumers", q.values())
}

// Connections lists client connections.
func (c *Client) Connections(ctx context.Context, q Query) (List[report.Connection], error) {
	return get[List[report.Connection]](ctx, c, "connections", q.values())
}

// Branches lists prepared XA branches.
func (c *Client) Branches(ctx context.Context, q Query) (List[report.Branch], error) {
	return get[List[report.Branch]](ctx, c, "xa", q.values())
}

// Browse lists messages in the order of delivery. A node searches for a bounded time,
// so a page may be short, or empty, and still have a Next.
func (c *Client) Browse(ctx context.Context, q Query) (List[Message], error) {
	return get[List[Message]](ctx, c, "messages", q.values())
}

// Scheduled is Browse for the messages that are not yet due.
func (c *Client) Scheduled(ctx context.Context, q Query) (List[Message], error) {
	return get[List[Message]](ctx, c, "scheduled", q.values())
}

// DeadLetters counts a queue's dead letters by where they failed and why, the largest group first.
func (c *Client) DeadLetters(ctx context.Context, q Query) (List[report.DeadLetters], error) {
	return get[List[report.DeadLetters]](ctx, c, "deadletters", q.values())
}

// Chart returns the depth and rates of a destination or, with no name, of the whole broker, over the span that ends now.
func (c *Client) Chart(ctx context.Context, destination string, span time.Duration) (report.Chart, error) {
	return get[report.Chart](ctx, c, "chart", url.Values{"destination": {destination}, "span": {span.String()}})
}

// Message returns one message, with more of its body than a browse gives.
func (c *Client) Message(ctx context.Context, destination, id string) (Message, error) {
	return get[Message](ctx, c, "message", url.Values{"destination": {destination}, "id": {id}})
}

// Body writes one message's whole body to w.
func (c *Client) Body(ctx context.Context, destination, id string, w io.Writer) error {
	return c.download(ctx, "messages/body", url.Values{"destination": {destination}, "id": {id}}, w)
}

// Why says why a destination's messages wait.
func (c *Client) Why(ctx context.Context, destination string) (report.Explanation, error) {
	return get[report.Explanation](ctx, c, "why", Query{Destination: destination}.values())
}

// Send stores a message.
func (c *Client) Send(ctx context.Context, m Send) (Sent, error) {
	return post[Sent](ctx, c, "messages", m)
}

// Change carries out an action, telling progress, which may be nil, as it goes.
// After an error it returns how far the work is known to have come.
func (c *Client) Change(ctx context.Context, action Action, change Change, progress func(report.Progress)) (report.Progress, error) {
	var last report.Progress
	body, err := c.open(ctx, call{method: http.MethodPost, path: string(action), body: change, accept: ProgressType})
	if err != nil {
		return last, err
	}
	defer func() { _ = body.Close() }()
	for steps := json.NewDecoder(body); ; {
		var step Step
		if err := steps.Decode(&step); err != nil {
			return last, fmt.Errorf("the connection broke before the work had finished: %w", err)
		}
		switch last = step.Progress; {
		case step.Error != "":
			return last, &Error{Status: http.StatusOK, Text: step.Error}
		case step.Finished:
			return last, nil
		case progress != nil:
			progress(last)
		}
	}
}

// Pause stops deliveries from a queue or durable subscription.
func (c *Client) Pause(ctx context.Context, destination string) error {
	return c.do(ctx, call{method: http.MethodPost, path: "pause", body: Target{destination}})
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, destination string) error {
	return c.do(ctx, call{method: http.MethodPost, path: "resume", body: Target{destination}})
}

// Remove deletes a queue or durable subscription with its messages.
func (c *Client) Remove(ctx context.Context, destination string) error {
	return c.do(ctx, call{method: http.MethodDelete, path: "destinations", query: Query{Destination: destination}.values()})
}

// RemoveAll is Remove for many names and patterns. It leaves what it cannot remove, and says why.
func (c *Client) RemoveAll(ctx context.Context, removal report.Removal) (report.Removed, error) {
	return post[report.Removed](ctx, c, "remove", removal)
}

// Assign makes a durable subscription, and the MQTT session that it may be part of, another user's.
func (c *Client) Assign(ctx context.Context, destination, user string) error {
	return c.do(ctx, call{method: http.MethodPost, path: "assign", body: Assignment{destination, user}})
}

// Disconnect closes a client's connection.
func (c *Client) Disconnect(ctx context.Context, id string) error {
	return c.do(ctx, call{method: http.MethodDelete, path: "connections/" + url.PathEscape(id)})
}

// Commit commits a prepared XA branch.
func (c *Client) Commit(ctx context.Context, xid string) error {
	return c.do(ctx, call{method: http.MethodPost, path: "xa/commit", body: Branch{xid}})
}

// Rollback rolls a prepared XA branch back.
func (c *Client) Rollback(ctx context.Context, xid string) error {
	return c.do(ctx, call{method: http.MethodPost, path: "xa/rollback", body: Branch{xid}})
}
