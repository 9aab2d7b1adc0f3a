package consume

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Options says what a consumer takes, and how.
type Options struct {
	// Destination is a name, a pattern or a composite. If it is zero, Filters says which topics.
	Destination message.Destination
	// Filters feed one consumer. A message that matches several comes once.
	Filters  []fsm.Filter
	Selector string
	// NoLocal leaves out what this connection, or for a durable subscription its client id, publishes.
	NoLocal bool

	// Durable names a subscription of the session's client id. One that exists
	// with other topics or another selector is replaced, unless Resume is set.
	Durable string
	// Resume attaches to the durable subscription as it is.
	Resume bool
	// Shared makes the durable name global, and lets consumers compete for its messages.
	Shared bool
	// Transient removes the durable subscription with its last consumer.
	Transient bool

	// Exclusive gives one consumer all of a queue while it is there.
	Exclusive bool
	// Browse shows a queue's messages and takes none.
	Browse bool
	// Priority fills a consumer before those with a lower one.
	Priority int
	// Prefetch is the most deliveries that may be unsettled. With zero they flow only by Grant.
	Prefetch int
	// PendingLimit, if positive, lowers the pending limit of a live subscriber's policy. As in ActiveMQ,
	// it lets no message be lost where the policy has no such limit.
	PendingLimit int
	// AutoAck settles each delivery after the Flush that wrote it.
	AutoAck bool
	// KeepUnsettled lets a live topic subscriber have a message again that it returns as Released
	// or Failed, as far as the limits on topic memory allow. Otherwise such a message is gone.
	KeepUnsettled bool
	// LimitsDeliveries says that the client may give up on a message by its count of deliveries.
	// Suspects then come one at a time even where no policy has MaxDeliveries.
	LimitsDeliveries bool
	// Retroactive first brings the topics' retained messages, and those that their policy keeps.
	Retroactive bool
	// ID and Network are what advisories say of a consumer that has an id of ActiveMQ's form.
	ID      string
	Network advisory.Network
	// Aborted is called on the pump when a policy has closed the consumer for being slow. Without it the connection is closed.
	Aborted func() error
	// Context comes back in each Delivery.
	Context any
}

// Request is Options that have been parsed, and checked against a caller's rights.
type Request struct {
	options  Options
	selector *selector.Selector
	named    []message.Destination // queues and temporary destinations
	patterns []message.Destination // of queues
	filters  []fsm.Filter
}

// NewRequest does the part of subscribing that needs no lock. It keeps none of the memory of o.
func NewRequest(by *caller.Caller, o Options) (*Request, error) {
	o.Destination, o.Filters = o.Destination.Clone(), cloneFilters(o.Filters)
	o.Selector, o.Durable = strings.Clone(strings.TrimSpace(o.Selector)), strings.Clone(o.Durable)
	o.ID = strings.Clone(o.ID)
	parsed, err := selector.Parse(o.Selector)
	if err != nil {
		return nil, refusal.BadSelector.Errorf("%v", err)
	}
	r := &Request{options: o, selector: parsed, filters: o.Filters}
	var parts []message.Destination
	if !o.Destination.IsZero() {
		if parts, err = routing.AppendParts(nil, o.Destination); err != nil {
			return nil, err
		}
	}
	for _, d := range parts {
		if err := by.CheckRead(d); err != nil {
			return nil, err
		}
		switch {
		case d.Kind == message.Topic:
			r.filters = append(r.filters, fsm.Filter{Pattern: d.Name, NoLocal: o.NoLocal})
		case d.IsPattern():
			r.patterns = append(r.patterns, d)
		default:
			r.named = append(r.named, d)
		}
	}
	return r, checkFilters(by, r.filters)
}

// CheckedFilters returns a copy of filters for SetFilters, if the caller may subscribe to them. It needs no lock.
func CheckedFilters(by *caller.Caller, filters []fsm.Filter) ([]fsm.Filter, error) {
	return cloneFilters(filters), checkFilters(by, filters)
}

func cloneFilters(filters []fsm.Filter) []fsm.Filter {
	filters = slices.Clone(filters)
	for i, f := range filters {
		filters[i].Pattern, filters[i].Extra = strings.Clone(f.Pattern), strings.Clone(f.Extra)
	}
	return filters
}

func checkFilters(by *caller.Caller, filters []fsm.Filter) error {
	if size := commit.DeclarationSize(&fsm.Declaration{Filters: filters}); size > commit.MaxDeclarationSize {
		return refusal.LimitReached.Errorf("%d bytes of topic filters are over the limit of %d", size, commit.MaxDeclarationSize)
	}
	for _, f := range filters {
		if err := routing.CheckPattern(routing.Topic(f.Pattern)); err != nil {
			return err
		}
	}
	return by.RequireFilters(filters)
}
