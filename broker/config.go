package broker

import (
	"log/slog"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
)

// Config is a broker's settings. Only the leader's count: what they decide travels in records,
// so nodes with different settings still agree. Start from DefaultConfig.
type Config struct {
	Limits   Limits
	Policies []Policy
	// Access decides who may do what. With none, everybody may do everything.
	Access *access.Control
	Logger *slog.Logger
	// AwaitCheckpoints makes confirmations wait also for a Checkpoint that covers them to be confirmed.
	AwaitCheckpoints bool
}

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
}

// DefaultConfig returns the settings of a broker that was given none.
func DefaultConfig() Config {
	return Config{Limits: Limits{
		MaxMessageSize:      64 << 20,
		MaxDestinations:     100_000,
		MaxConsumers:        20_000,
		MaxPrefetch:         65_535,
		MaxTransactions:     1_000,
		MaxTransactionSize:  1 << 30,
		MaxTransactionSteps: 100_000,
		MaxSubscriberBuffer: 32 << 20,
		MaxTopicMemory:      256 << 20,
		PageSize:            256,
		ResendWindow:        time.Hour,
		DuplicateIDs:        20_000,
	}}
}

// DeadLetterMode says where the messages that a destination gives up on go.
type DeadLetterMode string

// The places for dead letters.
const (
	DeadLetterShared     DeadLetterMode = "shared"     // to DeadLetterQueue
	DeadLetterIndividual DeadLetterMode = "individual" // to a queue named after the destination
	DeadLetterDiscard    DeadLetterMode = "discard"    // nowhere, though they are counted
)

// FullMode says what a producer meets at a limit.
type FullMode string

// What happens to a send at a limit.
const (
	WhenFullHold   FullMode = "hold" // until there is room, or for HoldTimeout and then refused
	WhenFullRefuse FullMode = "refuse"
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
}
