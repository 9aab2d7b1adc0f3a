package report

import (
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

// The properties of a message that was brought back.
const (
	// OriginalIDProperty is the id that a rewound or imported message had before.
	OriginalIDProperty = "ferryOriginalMessageId"
	// RewoundProperty is true on a message that a rewind made.
	RewoundProperty = "ferryRewound"
)

// Search picks messages in the history. A message must meet all that is set.
type Search struct {
	// Destination is a name or, for a trace or an erasure, a pattern.
	Destination   string    `json:"destination,omitempty"`
	MessageID     string    `json:"messageId,omitempty"`
	CorrelationID string    `json:"correlationId,omitempty"`
	Selector      string    `json:"selector,omitempty"`
	Since         time.Time `json:"since,omitzero"`
	Until         time.Time `json:"until,omitzero"`
	Limit         int       `json:"limit,omitempty"`
}

// Period is a span of time.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Coverage says what an answer from the history is complete for.
type Coverage struct {
	// Period is zero if nothing is recorded.
	Period `json:",omitzero"`
	// Gaps are the parts of it of which this node has no record.
	Gaps []Period `json:"gaps,omitempty"`
	// Note says in words what else limits the answer.
	Note string `json:"note,omitempty"`
}

// Trace is the stories of the messages that a Search found, oldest first.
type Trace struct {
	Stories []Story  `json:"stories"`
	Covers  Coverage `json:"covers"`
	// More says that the search stopped early, at the end of what it covers.
	More bool `json:"more,omitempty"`
}

// Story is what happened to one message.
type Story struct {
	MessageID     string `json:"messageId"`
	CorrelationID string `json:"correlationId,omitempty"`
	BodySize      int64  `json:"bodySize"`
	Steps         []Step `json:"steps"`
	// Omitted counts the steps that were left out of a very long story.
	Omitted int `json:"omitted,omitempty"`
}

// Happening names a kind of Step.
type Happening string

// The kinds of Step. The last four say where a message is now.
const (
	WasSent         Happening = "sent"
	WasStored       Happening = "stored"
	WasScheduled    Happening = "scheduled"
	FellDue         Happening = "fell-due"
	DeliveryFailed  Happening = "failed"
	WasAcknowledged Happening = "acknowledged"
	HasExpired      Happening = "expired"
	WasDeadLettered Happening = "dead-lettered"
	WasDiscarded    Happening = "discarded"
	WasDuplicate    Happening = "dropped-as-duplicate"
	WasMoved        Happening = "moved"
	WasDeleted      Happening = "deleted"
	WasRemoved      Happening = "removed"
	WasForwarded    Happening = "forwarded"
	WasRewound      Happening = "rewound"
	WasErased       Happening = "erased"
	IsWaiting       Happening = "waiting"
	IsInFlight      Happening = "in-flight"
	IsDue           Happening = "due-later"
	IsUnknown       Happening = "unknown"
)

// Step is one thing that happened to a message.
type Step struct {
	Time        time.Time `json:"time"`
	What        Happening `json:"what"`
	Destination string    `json:"destination"`
	// StoredID names the message within the destination, as browsing does.
	StoredID string  `json:"id,omitempty"`
	By       *Client `json:"by,omitempty"`
	To       string  `json:"to,omitempty"`
	Detail   string  `json:"detail,omitempty"`
	// Text says all that in a sentence.
	Text string `json:"text"`
}

// Rewind asks for the messages that left a queue or durable subscription to be put back.
type Rewind struct {
	Search
	// To is the queue that gets them. The default is where they were.
	To     string `json:"to,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Again includes the messages that an earlier rewind made.
	Again bool `json:"again,omitempty"`
	// Adapt readies each message for being sent anew, where that takes knowledge of its protocol.
	// If the body is not in the message it is large, before and after. What Adapt returns is released.
	Adapt func(m *message.Message, large *memory.Body) (*memory.Body, error) `json:"-"`
}

// Rewound is how far a Rewind has come. All that it counts is committed, unless it is a dry run.
type Rewound struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Ended counts them by how they had left.
	Ended map[Happening]int64 `json:"ended"`
	// AlreadyBack counts those that an earlier rewind put there, and Copies those that one made. Both are left alone.
	AlreadyBack int64 `json:"alreadyBack"`
	Copies      int64 `json:"copies"`
	// DeadLetters counts those that went to a dead letter queue, and so are for a replay to bring back.
	DeadLetters int64 `json:"deadLetters"`
	// Sample has the ids of the first few.
	Sample []string `json:"sample"`
	Covers Coverage `json:"covers"`
}

// Importing is a message that an import is to send.
type Importing struct {
	Message *message.Message
	// DropDuplicate heeds its _AMQ_DUPL_ID. Any other is stored even if the cluster has seen that.
	DropDuplicate bool
}

// Erasure is the outcome of erasing messages from the history.
type Erasure struct {
	Messages int64 `json:"messages"`
	// Waiting counts those of them that are still in a queue, and so will be recorded again when they leave.
	Waiting int64    `json:"waiting"`
	Covers  Coverage `json:"covers"`
}

// Act is something that somebody did, or was refused.
type Act struct {
	Time time.Time `json:"time"`
	By   Client    `json:"by"`
	// Action is a few words, such as "purge" or "log in".
	Action  string `json:"action"`
	Target  string `json:"target,omitempty"`
	Refused bool   `json:"refused"`
	Detail  string `json:"detail,omitempty"`
}

// AuditQuery picks acts. The newest Limit of those that meet all that is set are returned.
type AuditQuery struct {
	User, Destination string
	RefusedOnly       bool
	Since, Until      time.Time
	Limit             int
}

// Audit is a list of acts, oldest first.
type Audit struct {
	Acts   []Act    `json:"items"`
	Covers Coverage `json:"covers"`
	// Earlier counts the acts before these that the limit left out.
	Earlier int `json:"earlier,omitempty"`
}

// Passing is a message that a tail saw, or else the number that it had to miss.
type Passing struct {
	Time   time.Time
	Place  string
	Stored Stored
	Missed int64
}
