// Package report holds what a broker tells its operators, and what they ask of it.
//
// Destinations are written as queue://name or topic://name. A durable subscription is
// subscription://CLIENT-ID/NAME, or subscription:///NAME if it is shared.
package report

import (
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

// Counts are the figures of one destination, or the sum of several.
type Counts struct {
	// Messages includes those in flight, but not those that are scheduled.
	Messages   int64                          `json:"messages"`
	ByPriority [message.MaxPriority + 1]int64 `json:"byPriority"`
	Bytes      int64                          `json:"bytes"`
	InFlight   int64                          `json:"inFlight"`
	Scheduled  int64                          `json:"scheduled"`
	Consumers  int                            `json:"consumers"`
	// OldestAge is in seconds.
	OldestAge float64 `json:"oldestAgeSeconds"`

	// These count from when the present leader took over.
	Enqueued     uint64 `json:"enqueued"`
	Dequeued     uint64 `json:"dequeued"`
	Expired      uint64 `json:"expired"`
	DeadLettered uint64 `json:"deadLettered"`
	Deliveries   uint64 `json:"deliveries"`

	// These are messages a second over the last few seconds. A message is out once it is gone for good.
	InRate  float64 `json:"inRate"`
	OutRate float64 `json:"outRate"`
}

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	c.Messages += other.Messages
	for priority, n := range other.ByPriority {
		c.ByPriority[priority] += n
	}
	c.Bytes += other.Bytes
	c.InFlight += other.InFlight
	c.Scheduled += other.Scheduled
	c.Consumers += other.Consumers
	c.OldestAge = max(c.OldestAge, other.OldestAge)
	c.Enqueued += other.Enqueued
	c.Dequeued += other.Dequeued
	c.Expired += other.Expired
	c.DeadLettered += other.DeadLettered
	c.Deliveries += other.Deliveries
	c.InRate += other.InRate
	c.OutRate += other.OutRate
}

// Destination is a queue, a topic or a durable subscription.
type Destination struct {
	Name   string `json:"destination"`
	Paused bool   `json:"paused"`
	State  Health `json:"state"`
	Counts
}

// Subscription is a durable subscription.
type Subscription struct {
	Destination
	ClientID string   `json:"clientId"`
	Topics   []string `json:"topics"`
	Selector string   `json:"selector"`
	// User made it, or was handed it.
	User string `json:"user"`
}

// Client says who is at the other end of a connection.
type Client struct {
	Protocol string `json:"protocol"`
	Address  string `json:"address"`
	User     string `json:"user"`
	ClientID string `json:"clientId"`
}

// Connection is a client's connection.
type Connection struct {
	ID string `json:"id"`
	Client
	Since          time.Time `json:"since"`
	Consumers      int       `json:"consumers"`
	Transactions   int       `json:"transactions"`
	Unacknowledged int       `json:"unacknowledged"`
}

// Consumer is a subscriber or a browser.
type Consumer struct {
	ID          string `json:"id"`
	Connection  string `json:"connection"`
	Destination string `json:"destination"`
	Client
	Selector  string `json:"selector"`
	Exclusive bool   `json:"exclusive"`
	Browser   bool   `json:"browser"`
	// Prefetch is zero where the client grants credit instead.
	Prefetch int `json:"prefetch"`
	// Unacknowledged includes what it has acknowledged in a transaction that is still open.
	Unacknowledged int    `json:"unacknowledged"`
	Delivered      uint64 `json:"delivered"`
	State          Health `json:"state"`
	// Silent is for how many seconds it has held messages and acknowledged none.
	Silent float64 `json:"silentSeconds"`
}

// Branch is a prepared XA branch.
type Branch struct {
	XID              string `json:"xid"`
	User             string `json:"user"`
	Sends            int    `json:"sends"`
	Acknowledgements int    `json:"acknowledgements"`
	// Holds lists the destinations whose messages it keeps from other consumers.
	Holds   []string `json:"holds"`
	SendsTo []string `json:"sendsTo"`
	// Since is when it was prepared or, if it is Inherited from an earlier leader, when this one took over.
	Since     time.Time `json:"since"`
	Inherited bool      `json:"inherited"`
}

// Cause names a kind of Reason.
type Cause string

// The causes. All but the first two keep messages or their producers waiting.
const (
	Empty          Cause = "empty"
	Flowing        Cause = "flowing"
	Paused         Cause = "paused"
	NoConsumer     Cause = "no-consumer"
	PrefetchFull   Cause = "prefetch-full"
	NoCredit       Cause = "no-credit"
	NotReading     Cause = "not-reading"
	Unacknowledged Cause = "unacknowledged"
	Exclusive      Cause = "exclusive"
	NoMatch        Cause = "no-selector-matches"
	GroupHeld      Cause = "group-held"
	Delayed        Cause = "redelivery-delay"
	Looping        Cause = "redelivery-loop"
	InTransaction  Cause = "in-transaction"
	Scheduled      Cause = "scheduled"
	AtLimit        Cause = "at-limit"
)

// Reason is one thing that keeps messages waiting, in plain words.
type Reason struct {
	Cause  Cause  `json:"cause"`
	Text   string `json:"text"`
	Advice string `json:"advice,omitempty"`
}

// Explanation says why a destination's messages wait.
type Explanation struct {
	Destination
	Reasons []Reason `json:"reasons"`
	May     Rights   `json:"may"`
}

// Rights are those that the user who asked has to a destination.
type Rights struct {
	Read  bool `json:"read"`
	Write bool `json:"write"`
	Admin bool `json:"admin"`
}

// Selection picks messages of one destination. A message must meet all that it gives.
type Selection struct {
	Destination string   `json:"destination"`
	IDs         []string `json:"ids,omitempty"`
	Selector    string   `json:"selector,omitempty"`
	// Limit stops the work after that many messages were changed.
	Limit int64 `json:"limit,omitempty"`
	Group
	// Through, from the Progress of a dry run, leaves alone the messages that have come since.
	Through string `json:"through,omitempty"`
	// DryRun changes nothing, and counts as changed what would be.
	DryRun bool `json:"dryRun,omitempty"`
}

// Progress is how far the work on a Selection has come. All that it counts is committed.
type Progress struct {
	Total    int64 `json:"total"`
	Examined int64 `json:"examined"`
	Changed  int64 `json:"changed"`
	// Skipped counts the selected messages that were left alone, by the reason.
	Skipped map[string]int64 `json:"skipped,omitempty"`
	// Through stands for the newest message that the work covers.
	Through string `json:"through,omitempty"`
	// Scheduled counts the scheduled messages, which a purge leaves.
	Scheduled int64 `json:"scheduled,omitempty"`
	// Created names the queue that a move has made.
	Created string `json:"created,omitempty"`
}

// State is what a stored message is waiting for.
type State string

// The states of a stored message.
const (
	StateWaiting   State = "waiting"
	StateInFlight  State = "in flight" // a consumer or a transaction holds it
	StateDelayed   State = "delayed"   // until its next redelivery
	StateScheduled State = "scheduled"
)

// Browse asks for a page of messages, in the order of delivery. Scheduled ones come in the order in which they are due.
type Browse struct {
	Destination, Selector string
	// After is the ID of the message behind which the page starts.
	After     string
	Limit     int
	Scheduled bool
	Group
}

// Stored is a message in a queue.
type Stored struct {
	ID         string
	State      State
	Deliveries int
	// Due is set for one that is scheduled or delayed.
	Due time.Time
	// Message may have only the start of its body, which has BodySize bytes in all.
	Message  *message.Message
	BodySize int64
	// Large, if set, is the whole body, and Message has none.
	Large *memory.Body
}

// Totals are the figures of a whole broker. Its counters include destinations that are gone.
type Totals struct {
	Counts
	Connections map[message.Protocol]int
	Branches    int
	Traffic
}

// Traffic counts what clients did under the present leader, with topics too.
type Traffic struct {
	Sent      uint64 `json:"sent"`
	Refused   uint64 `json:"refused"` // at a limit
	Delivered uint64 `json:"delivered"`
	// Duplicates are sends that were confirmed and not stored, because they had been before.
	Duplicates uint64 `json:"duplicates"`
}
