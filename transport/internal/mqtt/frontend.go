package mqtt

import (
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// failoverGrace is the least time that a client of the last leader has to reach the new one,
// before its connection counts as lost.
const failoverGrace = 10 * time.Second

// frontend is what the MQTT connections of one term share.
type frontend struct {
	broker   *broker.Broker
	sessions *broker.StoredSessions
}

func newFrontend(b *broker.Broker, grace time.Duration) frontend {
	return frontend{b, b.StoredSessions(broker.SessionRules{
		Grace: grace, LastCrowded: serve.LastCrowded, Retains: retains, Reserved: reservedIn,
	})}
}
