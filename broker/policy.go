package broker

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

var defaultPolicy = Policy{
	WhenFull:           WhenFullHold,
	HoldTimeout:        10 * time.Second,
	RedeliveryBackOff:  1,
	MaxRedeliveryDelay: 24 * time.Hour,
	DeadLetter:         DeadLetterShared,
	DeadLetterQueue:    "ActiveMQ.DLQ",
}

// policies is in order of precedence.
type policies []Policy

func newPolicies(given []Policy) policies {
	sorted := slices.Clone(given)
	slices.Reverse(sorted) // of two equal patterns, the later wins
	slices.SortStableFunc(sorted, func(a, b Policy) int { return slices.Compare(specificity(b.Match), specificity(a.Match)) })
	return sorted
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

// resolve merges the policies that cover d.
func (all policies) resolve(d message.Destination) *Policy {
	var merged *Policy
	for i := range all {
		if all[i].Match.Covers(d) {
			if merged == nil {
				merged = new(Policy)
			}
			merged.fillFrom(&all[i])
		}
	}
	if merged == nil {
		return &defaultPolicy
	}
	merged.fillFrom(&defaultPolicy)
	return merged
}

func (p *Policy) fillFrom(wider *Policy) {
	*p = Policy{
		MaxMessages:        cmp.Or(p.MaxMessages, wider.MaxMessages),
		MaxBytes:           cmp.Or(p.MaxBytes, wider.MaxBytes),
		WhenFull:           cmp.Or(p.WhenFull, wider.WhenFull),
		HoldTimeout:        cmp.Or(p.HoldTimeout, wider.HoldTimeout),
		MaxDeliveries:      cmp.Or(p.MaxDeliveries, wider.MaxDeliveries),
		RedeliveryDelay:    cmp.Or(p.RedeliveryDelay, wider.RedeliveryDelay),
		RedeliveryBackOff:  cmp.Or(p.RedeliveryBackOff, wider.RedeliveryBackOff),
		MaxRedeliveryDelay: cmp.Or(p.MaxRedeliveryDelay, wider.MaxRedeliveryDelay),
		DeadLetter:         cmp.Or(p.DeadLetter, wider.DeadLetter),
		DeadLetterQueue:    cmp.Or(p.DeadLetterQueue, wider.DeadLetterQueue),
		DeadLetterPrefix:   cmp.Or(p.DeadLetterPrefix, wider.DeadLetterPrefix),
		Ageing:             cmp.Or(p.Ageing, wider.Ageing),
	}
}

// redeliveryDelay returns the wait after a message's nth failed delivery.
func (p *Policy) redeliveryDelay(failures int) time.Duration {
	if p.RedeliveryDelay <= 0 {
		return 0
	}
	delay := float64(p.RedeliveryDelay) * math.Pow(max(p.RedeliveryBackOff, 1), float64(failures-1))
	return time.Duration(min(delay, float64(max(p.MaxRedeliveryDelay, 0))))
}

// deadLetterQueue returns where the dead letters of origin go.
func (p *Policy) deadLetterQueue(origin message.Destination) message.Destination {
	name := p.DeadLetterQueue
	if p.DeadLetter == DeadLetterIndividual && !origin.Kind.IsTemporary() {
		prefix := "ActiveMQ.DLQ.Queue."
		if origin.Kind == message.Topic {
			prefix = "ActiveMQ.DLQ.Topic."
		}
		name = cmp.Or(p.DeadLetterPrefix, prefix) + withoutWildcards.Replace(origin.Name)
	}
	return message.Destination{Kind: message.Queue, Name: name}
}

// A subscription's pattern must not turn the name of its dead letter queue into one.
var withoutWildcards = strings.NewReplacer("*", "_", ">", "_")
