// Package api holds the JSON bodies of the admin API, and a client for it.
package api

import (
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

// ProgressType is the media type that asks long work for a Step on each line as it goes.
const ProgressType = "application/x-ndjson"

// Error is a refusal by a node.
type Error struct {
	Status int    `json:"-"`
	Text   string `json:"error"`
}

func (e *Error) Error() string { return e.Text }

// Status is the cluster as its leader sees it or, without one, as the node that was asked does.
type Status struct {
	cluster.Status
	FailoverURL string      `json:"failoverUrl"`
	SQL         *report.SQL `json:"sql,omitempty"`
	// Problems has all that is wrong, as far as the user may know of it, gravest first.
	Problems []report.Problem `json:"problems"`
	Panels   []report.Panel   `json:"panels,omitempty"`
	Viewer   Viewer           `json:"viewer"`
}

// Viewer is the user who asked.
type Viewer struct {
	Name string `json:"name"`
	// Operates says that the user may act on the whole cluster, and Watches that it may see all its figures.
	Operates bool `json:"operates"`
	Watches  bool `json:"watches"`
	// These say that the user may send to some destination, and that it may change some.
	Sends       bool `json:"sends"`
	Administers bool `json:"administers"`
}

// Digest is a checksum of one node's state. Replicas at the same index have the same sum.
type Digest struct {
	Name  string `json:"name"`
	Index uint64 `json:"index"`
	Sum   string `json:"sum"`
}

// Check says whether a node can be restarted without stopping the cluster.
type Check struct {
	Safe   bool   `json:"safe"`
	Reason string `json:"reason,omitempty"`
}

// Failover asks the leader to hand over.
type Failover struct {
	// To names the next leader. Without it the leader chooses.
	To string `json:"to,omitempty"`
}

// Leader names a leader.
type Leader struct {
	Name string `json:"leader"`
}

// List is one page of a listing. Next, if set, is the "after" parameter that gets the next.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
	// Total counts the rows of all pages. Messages are not counted.
	Total int `json:"total,omitempty"`
}

// Destinations is a page of destinations, with the totals of all that the user may see.
type Destinations struct {
	List[report.Destination]
	Totals report.Counts `json:"totals"`
	// Traffic is given only to a user who may watch the cluster.
	Traffic *report.Traffic `json:"traffic,omitempty"`
}

// Target names the destination of an action.
type Target struct {
	Destination string `json:"destination"`
}

// Assignment hands a durable subscription to a user.
type Assignment struct {
	Destination string `json:"destination"`
	User        string `json:"user"`
}

// Branch names the XA branch of an action.
type Branch struct {
	XID string `json:"xid"`
}

// Action is something done to a selection of messages. Its value is its path under /api/v1/.
type Action string

// The actions.
const (
	Move   Action = "move"
	Delete Action = "delete"
	Purge  Action = "purge"
	Replay Action = "replay"
	Cancel Action = "scheduled/cancel"
)

// Change is the request for an Action.
type Change struct {
	report.Selection
	// To is the queue that Move fills.
	To string `json:"to,omitempty"`
	// All lets Cancel go ahead without ids or a selector.
	All bool `json:"all,omitempty"`
}

// Step reports on an Action. The last one has Finished or Error set.
type Step struct {
	report.Progress
	Finished bool   `json:"finished"`
	Error    string `json:"error,omitempty"`
}

// Content is the part of a message that a sender sets and a browser sees.
type Content struct {
	Destination   string         `json:"destination"`
	CorrelationID string         `json:"correlationId,omitempty"`
	Type          string         `json:"type,omitempty"`
	ContentType   string         `json:"contentType,omitempty"`
	ReplyTo       string         `json:"replyTo,omitempty"`
	Group         string         `json:"group,omitempty"`
	Expiration    time.Time      `json:"expiration,omitzero"`
	Properties    map[string]any `json:"properties,omitempty"`
	// Body holds text, and Binary anything else.
	Body   string `json:"body"`
	Binary []byte `json:"bodyBase64,omitempty"`
}

// Send is a message to send.
type Send struct {
	Content
	// Priority is 4 if it is left out.
	Priority *int64 `json:"priority,omitempty"`
	// DuplicateID makes it safe to send again after a lost answer: of the messages that have it, one is stored.
	DuplicateID string `json:"duplicateId,omitempty"`
}

// Sent confirms that a message is stored.
type Sent struct {
	MessageID string `json:"messageId"`
	// Created names the queue that the send has made.
	Created string `json:"created,omitempty"`
}

// Message is a stored message.
type Message struct {
	// ID names it in a Selection, and MessageID is the id that consumers see.
	ID                  string       `json:"id"`
	MessageID           string       `json:"messageId"`
	State               report.State `json:"state"`
	Priority            uint8        `json:"priority"`
	Deliveries          int          `json:"deliveries"`
	Timestamp           time.Time    `json:"timestamp"`
	Due                 time.Time    `json:"due,omitzero"`
	OriginalDestination string       `json:"originalDestination,omitempty"`
	BodyKind            string       `json:"bodyKind"`
	BodySize            int64        `json:"bodySize"`
	// Truncated says that only the start of the body is given.
	Truncated bool `json:"truncated,omitempty"`
	// Compression names what the body has been freed of, such as "gzip".
	Compression string `json:"compression,omitempty"`
	// LaidOut is a JSON or XML body with one item a line. Only a single message has it.
	LaidOut       string            `json:"laidOut,omitempty"`
	PropertyTypes map[string]string `json:"propertyTypes,omitempty"`
	Content
}
