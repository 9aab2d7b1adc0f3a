package settings

import (
	"regexp"
	"time"
)

// Plugins are the settings for the whole broker that ActiveMQ has plug-ins or switches for.
type Plugins struct {
	NoAdvisories bool
	// VirtualConsumers announces a consumer, to listeners and bridges, under the names that feed its own too.
	VirtualConsumers bool
	// AnonymousProducers announces the producers that name no destination.
	AnonymousProducers bool
	NoStatistics       bool
	// NoScheduler delivers scheduled messages at once.
	NoScheduler bool

	// PopulateUserID names the sender in each message.
	PopulateUserID   bool
	ForcePersistence Persistence

	// Timestamp replaces each message's time with the broker's, and moves its expiry along.
	Timestamp bool
	// FutureOnly leaves a message alone if that would make it expire sooner.
	FutureOnly         bool
	DefaultTTL, MaxTTL time.Duration

	// DiscardDeadLettersOf discards the dead letters of the destinations whose whole name it matches.
	DiscardDeadLettersOf *regexp.Regexp

	Log Events
}

// Persistence is a delivery mode to force on every message. The empty one leaves the sender's.
type Persistence string

// The choices of Persistence.
const (
	Persistent    Persistence = "persistent"
	NonPersistent Persistence = "non-persistent"
)

// Events is a set of things that clients do.
type Events uint8

// The events that can be logged.
const (
	LogConnections Events = 1 << iota
	LogConsumers
	LogProducers
	LogMessages
	LogTransactions
)
