package settings

import (
	"reflect"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
)

// Optional is a setting of a policy whose zero can be given on purpose, to override a wider policy.
type Optional[T comparable] struct {
	Value T
	Given bool
}

// Given returns a setting that is set.
func Given[T comparable](value T) Optional[T] { return Optional[T]{value, true} }

// Handling is the part of a policy that says how a destination treats its consumers and its messages.
// docs/configuration.md explains each setting. All fields are Optional, so it is comparable.
type Handling struct {
	// These replace the prefetch of a consumer that asks for ActiveMQ's default.
	Prefetch, DurablePrefetch, BrowserPrefetch Optional[int]

	Exclusive               Optional[bool]
	IgnorePriority          Optional[bool]
	IgnoreConsumerPriority  Optional[bool]
	FillConsumersInOrder    Optional[bool]
	ConsumersBeforeDispatch Optional[int]
	TimeBeforeDispatch      Optional[time.Duration]

	LaterRedeliveryDelay Optional[time.Duration]
	RedeliveryJitter     Optional[int] // in percent

	DiscardExpired, DiscardNonPersistent, DiscardRefused Optional[bool]
	// NoDeadLetterPrefix is an empty prefix, which the policy's own field takes for none given.
	NoDeadLetterPrefix      Optional[bool]
	DeadLetterSuffix        Optional[string]
	DeadLetterPerSubscriber Optional[bool]
	DeadLetterPerTopic      Optional[bool]
	DeadLetterToTopic       Optional[bool]
	DeadLetterLive          Optional[bool]
	DeadLetterTTL           Optional[time.Duration]

	// A topic keeps its recent messages for retroactive consumers, within all the bounds that are not zero.
	Retroactive     Optional[bool]
	RecoverMessages Optional[int]
	RecoverBytes    Optional[int64]
	RecoverTime     Optional[time.Duration]

	// A live subscriber loses messages past the limit, which is fixed or a percentage of its prefetch.
	PendingLimit        Optional[int] // negative is none
	PendingLimitPercent Optional[int]
	EvictLowestPriority Optional[bool]
	// StalledSubscriberTimeout is how long one without a limit may take nothing from its full buffer.
	StalledSubscriberTimeout Optional[time.Duration]

	SlowConsumerTimeout Optional[time.Duration]
	SlowConsumerWhen    Optional[Slowness]
	AbortSlowConnection Optional[bool]

	RemoveIdleAfter    Optional[time.Duration]
	RemoveOfflineAfter Optional[time.Duration]

	Advisories   Optional[advisory.Kinds]
	AdvisoryBody Optional[bool]
}

// Slowness says when a consumer that acknowledges nothing counts as slow.
type Slowness string

// The choices of Slowness. The empty one is SlowWhenFull.
const (
	SlowWhenFull    Slowness = "full"    // while its prefetch is used up
	SlowWhenHolding Slowness = "holding" // while it has any message
	SlowAlways      Slowness = "always"  // even while there is nothing for it
)

// FillFrom takes the settings that h is not given from a wider policy.
func (h *Handling) FillFrom(wider *Handling) {
	if *wider == (Handling{}) {
		return
	}
	own, other := reflect.ValueOf(h).Elem(), reflect.ValueOf(wider).Elem()
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(other.Field(i))
		}
	}
}

// Recovers reports whether a topic keeps its recent messages.
func (h *Handling) Recovers() bool {
	return h.RecoverMessages.Value > 0 || h.RecoverBytes.Value > 0 || h.RecoverTime.Value > 0
}

// ActiveMQ's clients ask for these unless told otherwise, so a policy takes them for no wish at all.
const (
	UsualQueuePrefetch   = 1000
	UsualTopicPrefetch   = 32767
	UsualDurablePrefetch = 100
	UsualBrowserPrefetch = 500
)

// Advises reports whether a kind of advisory is published. Most are only where the policy lists them.
func (h *Handling) Advises(kind advisory.Kinds) bool {
	return kind < advisory.Delivered || h.Advisories.Value&kind != 0
}
