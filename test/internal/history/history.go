// Package history records what the clients of a cluster did and saw, and checks that against ferry's guarantees.
//
// It knows nothing of the broker. It assumes that a queue has one consumer at a time, unless their
// events name a Connection, and that the queues were drained before the history ended.
package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// ID names a message. A stream's messages are sent in the order of their numbers.
type ID struct {
	Stream string `json:"stream"`
	Number int    `json:"number"`
}

func (id ID) String() string { return fmt.Sprintf("%s#%d", id.Stream, id.Number) }

// Kind says what happened.
type Kind string

// A client records an attempt before it makes it, and an answer after it has read it.
const (
	Sending      Kind = "sending"       // Message, Queues, Priority, Sum, perhaps Tx, Group or Unordered; once, however often it is resent
	Confirmed    Kind = "confirmed"     // Message
	Attaching    Kind = "attaching"     // Queue, to which a consumer makes a new connection
	Delivered    Kind = "delivered"     // Queue, Message, Sum, Redelivered
	Acking       Kind = "acking"        // Queue, Message, perhaps Tx
	Acked        Kind = "acked"         // Queue, Message
	Preparing    Kind = "preparing"     // Tx
	Committing   Kind = "committing"    // Tx
	Committed    Kind = "committed"     // Tx
	Handling     Kind = "handling"      // Queue, Message, which the consumer's application now has
	DeadLettered Kind = "dead-lettered" // Queue, Message, found among the dead letters
	Stranded     Kind = "stranded"      // Queue, Text: it still has messages in flight, long after its consumer fell idle
	Overdue      Kind = "overdue"       // Text: a consumer has not got a message that is waiting for it
	Digest       Kind = "digest"        // Node, Index, Sum
	Note         Kind = "note"          // Text, for the reader
)

// Event is one step of a history. A durable subscription counts as a queue.
type Event struct {
	Time        time.Time `json:"time"`
	Kind        Kind      `json:"kind"`
	Message     ID        `json:"message,omitzero"`
	Queue       string    `json:"queue,omitempty"`
	Queues      []string  `json:"queues,omitempty"`
	Priority    int       `json:"priority,omitempty"`
	Sum         string    `json:"sum,omitempty"`
	Redelivered bool      `json:"redelivered,omitempty"`
	Unordered   bool      `json:"unordered,omitempty"`  // its place in the queue follows from a clock
	Group       string    `json:"group,omitempty"`      // all its messages are of one stream and priority
	Connection  string    `json:"connection,omitempty"` // of one of a queue's several consumers
	Tx          string    `json:"tx,omitempty"`
	Node        string    `json:"node,omitempty"`
	Index       uint64    `json:"index,omitempty"`
	Text        string    `json:"text,omitempty"`
}

// Recorder puts the events of many clients in one order. Its zero value is ready for use.
type Recorder struct {
	// Watch, if it is set before the first event, is told of each.
	Watch func(Event)

	mu     sync.Mutex
	events []Event
}

// Record adds an event.
func (r *Recorder) Record(e Event) {
	r.mu.Lock()
	e.Time = time.Now()
	r.events = append(r.events, e)
	r.mu.Unlock()
	if r.Watch != nil {
		r.Watch(e)
	}
}

// Events returns the history so far.
func (r *Recorder) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.events)
}

// Save writes the history so far to a file, with one event in JSON on each line.
func (r *Recorder) Save(path string) error {
	var lines bytes.Buffer
	for _, e := range r.Events() {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return err
		}
	}
	return os.WriteFile(path, lines.Bytes(), 0o600)
}
