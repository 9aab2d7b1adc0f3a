package report

import "time"

// Removal asks for destinations to be removed with their messages.
type Removal struct {
	// Destinations are names or patterns. A pattern of topics stands for the durable subscriptions that lie wholly within it.
	Destinations []string `json:"destinations"`
	// DryRun changes nothing, and tells what would be done.
	DryRun bool `json:"dryRun,omitempty"`
	// Through, from a dry run, keeps each destination that has been sent a message since.
	Through string `json:"through,omitempty"`
}

// Removed is the outcome of a Removal.
type Removed struct {
	Items   []RemovedItem `json:"items"`
	Through string        `json:"through"`
}

// RemovedItem is one destination of a Removal, with what it held.
type RemovedItem struct {
	Destination string `json:"destination"`
	Messages    int64  `json:"messages"`
	Scheduled   int64  `json:"scheduled"`
	// Refusal says why it stays, if it does.
	Refusal string `json:"refusal,omitempty"`
}

// Group names the dead letters that failed in one place for one reason. Numbers in the reason do not count.
type Group struct {
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// DeadLetters is a Group with its size. Where the reasons of its messages differ, a # stands for each number.
type DeadLetters struct {
	Group
	Messages int64     `json:"messages"`
	Newest   time.Time `json:"newest"`
}
