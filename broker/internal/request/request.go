// Package request answers what clients send to the broker's own destinations: statistics and scheduler management.
// It acts with the sender's rights, as the admin API would, and takes the lock itself.
package request

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// Prefix starts the names of all of the broker's own destinations.
	Prefix = "ActiveMQ.S"

	schedulerName         = "ActiveMQ.Scheduler.Management"
	statisticsBroker      = "ActiveMQ.Statistics.Broker"
	statisticsDestination = "ActiveMQ.Statistics.Destination"
	statisticsConsumers   = "ActiveMQ.Statistics.Subscription"
)

// Desk answers one connection's requests. They come one at a time.
type Desk struct {
	Operator *operate.Operator
	Session  *session.Session
	// Send sends an answer as it is, with the connection's rights. The body is large, if that is not nil.
	Send func(answer *message.Message, large *memory.Body) error
	// BrokerID and BrokerName are put in statistics.
	BrokerID, BrokerName string

	// browsed finds the jobs of the last browse by their ids, so that removing each of them is not a search of all.
	browsed map[string][]operate.Job
}

// Is reports whether a message is a request.
func Is(m *message.Message, plugins *settings.Plugins) bool {
	name := m.Destination.Name
	if strings.HasPrefix(name, schedulerName) {
		return !plugins.NoScheduler
	}
	return !plugins.NoStatistics && !m.ReplyTo.IsZero() &&
		(strings.HasPrefix(name, statisticsBroker) || strings.HasPrefix(name, statisticsDestination) || strings.HasPrefix(name, statisticsConsumers))
}

// Answer carries a request out.
func (d *Desk) Answer(m *message.Message) error {
	if err := cmp.Or(routing.CheckPattern(m.Destination), d.Session.Require(access.Write, m.Destination)); err != nil {
		return err
	}
	// The request is to see what its sender did before.
	if err := d.Session.Sync(d.Session.Context()); err != nil {
		return err
	}
	switch name := m.Destination.Name; {
	case strings.HasPrefix(name, schedulerName):
		return d.manageJobs(m)
	case strings.HasPrefix(name, statisticsDestination):
		return d.destinationStatistics(m)
	case strings.HasPrefix(name, statisticsConsumers):
		return d.consumerStatistics(m)
	default:
		return d.brokerStatistics(m)
	}
}

func has(m *message.Message, property string) bool {
	_, ok := m.Properties.Get(property)
	return ok
}
