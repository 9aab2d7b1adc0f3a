package report

import "time"

// Bridged is the Cause of what a bridge has to do with a destination.
const Bridged Cause = "bridge"

// BridgeState says whether a bridge is connected.
type BridgeState string

// The states of a bridge.
const (
	BridgeConnecting BridgeState = "connecting"
	BridgeUp         BridgeState = "up"
	BridgeDown       BridgeState = "down"
)

// Bridge is a link to another broker.
type Bridge struct {
	Name string `json:"name"`
	// Link is unique, and is what the link's outboxes are kept under.
	Link    string `json:"link"`
	Address string `json:"address"`
	// Broker, BrokerID and Ferry describe the other end, once that has answered.
	Broker   string `json:"broker"`
	BrokerID string `json:"brokerId"`
	Ferry    bool   `json:"ferry"`
	// Dialled says that this cluster connects, and not the other broker.
	Dialled  bool        `json:"dialled"`
	Sends    bool        `json:"sends"`
	Receives bool        `json:"receives"`
	State    BridgeState `json:"state"`
	Since    time.Time   `json:"since,omitzero"`

	// Consumers counts those that the other broker has announced.
	Consumers int64 `json:"consumers"`
	// Waiting counts the messages in the outboxes, and Lag is how many seconds the oldest has been there.
	Waiting  int64    `json:"waiting"`
	Lag      float64  `json:"lagSeconds"`
	Outboxes []Outbox `json:"outboxes,omitempty"`
	// These count from when the present leader took over.
	Sent       int64 `json:"sent"`
	Received   int64 `json:"received"`
	Duplicates int64 `json:"duplicates"`

	LastError   string    `json:"lastError,omitempty"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`
}

// Outbox holds messages that another broker has yet to confirm.
type Outbox struct {
	// Name is the queue that they came from, or "topics".
	Name      string  `json:"name"`
	Messages  int64   `json:"messages"`
	OldestAge float64 `json:"oldestAgeSeconds"`
}

// Reclaimed says what became of the messages in the outboxes of a bridge that is gone.
type Reclaimed struct {
	// Returned went back to their queues. Discarded were for topics.
	Returned  int64 `json:"returned"`
	Discarded int64 `json:"discarded"`
}

// Direction says which way messages flow, as seen from here.
func (b *Bridge) Direction() string {
	switch {
	case b.Sends && b.Receives:
		return "both"
	case b.Sends:
		return "out"
	default:
		return "in"
	}
}
