package broker

import (
	"log/slog"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// Config is a broker's settings. Only the leader's count: what they decide travels in records,
// so nodes with different settings still agree. Start from DefaultConfig.
type Config struct {
	// Name is what clients and other brokers know the cluster by, whichever node leads.
	Name     string
	Limits   Limits
	Policies []Policy
	Routing  settings.Routing
	Plugins  settings.Plugins
	// Access decides who may do what. With none, everybody may do everything.
	Access *access.Control
	Logger *slog.Logger
	// TieClientIDs keeps a client id that has durable subscriptions, and those, for the user who made them.
	TieClientIDs bool
	// Memory is the node's budget. With none, only the Limits bound memory.
	Memory *memory.Budget
	// AwaitCheckpoints makes confirmations wait also for a Checkpoint that covers them to be confirmed.
	AwaitCheckpoints bool
}

// Limits bounds what clients can make a broker hold. Sizes are in bytes.
type Limits policy.Limits

const defaultName = "ferry"

// DefaultConfig returns the settings of a broker that was given none.
func DefaultConfig() Config {
	return Config{Name: defaultName, Limits: Limits{
		MaxMessageSize:      64 << 20,
		MaxDestinations:     100_000,
		MaxConsumers:        20_000,
		MaxPrefetch:         65_535,
		MaxTransactions:     1_000,
		MaxTransactionSize:  1 << 30,
		MaxTransactionSteps: 10_000_000,
		MaxSubscriberBuffer: 32 << 20,
		MaxTopicMemory:      256 << 20,
		PageSize:            256,
		ResendWindow:        time.Hour,
		DuplicateIDs:        20_000,
		MaxHistorySize:      10 << 30,
	}}
}

// DeadLetterMode says where the messages that a destination gives up on go.
type DeadLetterMode string

// The places for dead letters.
const (
	DeadLetterShared     DeadLetterMode = policy.Shared     // to DeadLetterQueue
	DeadLetterIndividual DeadLetterMode = policy.Individual // to a queue named after the destination
	DeadLetterDiscard    DeadLetterMode = policy.Discard    // nowhere, though they are counted
)

// FullMode says what a producer meets at a limit.
type FullMode string

// What happens to a send at a limit.
const (
	WhenFullHold   FullMode = policy.Hold // until there is room, or for HoldTimeout and then refused
	WhenFullRefuse FullMode = policy.Refuse
)

// Policy sets the rules for the destinations that Match covers. A topic's policy applies to each
// of its durable subscriptions. Where several match, each setting comes from the most specific
// policy that has it; a zero value is not set.
type Policy struct {
	Match message.Destination

	MaxMessages int64 // negative lifts a wider policy's limit
	MaxBytes    int64 // likewise
	WhenFull    FullMode
	HoldTimeout time.Duration

	// MaxDeliveries dead-letters a message after that many failed deliveries. Without it a message
	// that its consumer refuses is dead-lettered at once, and one that comes back otherwise never is.
	MaxDeliveries      int
	RedeliveryDelay    time.Duration // before the first redelivery
	RedeliveryBackOff  float64       // multiplies the delay each further time
	MaxRedeliveryDelay time.Duration

	DeadLetter       DeadLetterMode
	DeadLetterQueue  string // ActiveMQ.DLQ by default
	DeadLetterPrefix string // ActiveMQ.DLQ.Queue. or ActiveMQ.DLQ.Topic. by default

	// Ageing makes a message count as one priority higher for each such span that it has waited.
	Ageing time.Duration

	// History keeps the story and body of a message for that long after it has left. Negative lifts a wider policy's.
	History time.Duration

	settings.Handling
}

func (c *Config) putInForce(inForce *policy.Settings) {
	policies := make([]policy.Policy, len(c.Policies))
	for i, p := range c.Policies {
		policies[i] = policy.Policy{
			Match: p.Match, MaxMessages: p.MaxMessages, MaxBytes: p.MaxBytes, WhenFull: string(p.WhenFull), HoldTimeout: p.HoldTimeout,
			MaxDeliveries: p.MaxDeliveries, RedeliveryDelay: p.RedeliveryDelay, RedeliveryBackOff: p.RedeliveryBackOff, MaxRedeliveryDelay: p.MaxRedeliveryDelay,
			DeadLetter: string(p.DeadLetter), DeadLetterQueue: p.DeadLetterQueue, DeadLetterPrefix: p.DeadLetterPrefix,
			Ageing: p.Ageing, History: p.History, Handling: p.Handling,
		}
	}
	inForce.Replace(policy.Limits(c.Limits), policies, routing.NewTable(c.Routing), c.Plugins)
}
