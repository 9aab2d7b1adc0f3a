// Package policy says which limits and which rules apply to a destination.
package policy

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// Limits bounds what clients can make a broker hold. Sizes are in bytes.
type Limits struct {
	MaxMessageSize      int   // a message's body
	MaxStoreSize        int64 // all waiting messages together; 0 leaves only the disk's own limit
	MaxDestinations     int   // queues, durable subscriptions and temporary destinations
	MaxConsumers        int   // on one connection
	MaxPrefetch         int   // a larger prefetch is lowered to this
	MaxTransactions     int   // open on one connection
	MaxTransactionSize  int64 // of the messages that one transaction sends
	MaxTransactionSteps int   // sends and acknowledgements in one transaction
	MaxSubscriberBuffer int   // topic messages waiting in memory for one live subscriber
	MaxTopicMemory      int64 // the same for all live subscribers together
	PageSize            int   // messages read from the journal at a time

	// ResendWindow is how long a silent producer's sequence numbers are remembered.
	ResendWindow time.Duration
	// DuplicateIDs is how many _AMQ_DUPL_ID values each destination remembers.
	DuplicateIDs int

	// History is the Policy.History of destinations whose policies give none.
	History time.Duration
	// MaxHistorySize bounds the history on each node's disk.
	MaxHistorySize int64
}

// Settings is the limits, policies, routing and plug-ins in force. It needs no lock.
type Settings struct{ current atomic.Pointer[edition] }

type edition struct {
	limits   Limits
	policies []Policy // in order of precedence
	routing  *routing.Table
	plugins  settings.Plugins
	uses
}

// Replace puts other settings in force. It keeps the memory of policies.
func (s *Settings) Replace(limits Limits, policies []Policy, table *routing.Table, plugins settings.Plugins) {
	slices.Reverse(policies) // of two equal patterns, the later wins
	slices.SortStableFunc(policies, func(a, b Policy) int { return slices.Compare(specificity(b.Match), specificity(a.Match)) })
	s.current.Store(&edition{limits, policies, table, plugins, usesOf(policies)})
}

// Limits returns the limits, which must not be changed.
func (s *Settings) Limits() *Limits { return &s.current.Load().limits }

// Routing returns the routing.
func (s *Settings) Routing() *routing.Table { return s.current.Load().routing }

// Plugins returns the plug-ins' settings, which must not be changed.
func (s *Settings) Plugins() *settings.Plugins { return &s.current.Load().plugins }

// For merges the policies that cover d. The result must not be changed.
func (s *Settings) For(d message.Destination) *Policy {
	var merged *Policy
	if names := s.Plugins().DiscardDeadLettersOf; names != nil && names.MatchString(d.Name) {
		merged = &Policy{DeadLetter: Discard}
	}
	for all, i := s.current.Load().policies, 0; i < len(all); i++ {
		if covers(all[i].Match, d) {
			if merged == nil {
				merged = new(Policy)
			}
			merged.fillFrom(&all[i])
		}
	}
	if merged == nil {
		return &Default
	}
	merged.fillFrom(&Default)
	return merged
}

// specificity ranks a pattern's segments from the left: a name beats *, and * beats >.
func specificity(pattern message.Destination) (ranks []int) {
	for segment := range strings.SplitSeq(pattern.Name, ".") {
		switch segment {
		case ">":
			return append(ranks, 0)
		case "*":
			ranks = append(ranks, 1)
		default:
			ranks = append(ranks, 2)
		}
	}
	return append(ranks, 2)
}
