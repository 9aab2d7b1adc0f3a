// Package advise publishes ActiveMQ's advisories, and logs what the settings ask to be logged. It turns the
// notices that the other parts post into messages, for the listeners whose user may know of their subject.
package advise

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// Origin is how the broker names itself in each advisory.
type Origin struct{ ID, Name, URL string }

// Advisor knows who listens, and what they have been told exists.
type Advisor struct {
	*operate.Parts
	origin func() Origin

	listeners map[*consume.Consumer]*listener
	behind    map[*listener]struct{} // those with a backlog
	resume    commit.Alarm
	// heard is the kinds that are published. Those that are only logged are wanted too.
	heard advisory.Kinds

	// consumers and topics are kept only while their kind is wanted.
	consumers map[*consume.Consumer][]announced
	topics    map[message.Destination]struct{}
	bridges   map[string]advisory.Bridge
	unread    unread
}

// New returns a term's Advisor.
func New(parts *operate.Parts, origin func() Origin) *Advisor {
	return &Advisor{
		Parts: parts, origin: origin,
		listeners: map[*consume.Consumer]*listener{}, behind: map[*listener]struct{}{}, bridges: map[string]advisory.Bridge{},
	}
}

// Reconfigure works out which notices are wanted, after a change of the settings or of the listeners.
func (a *Advisor) Reconfigure() {
	plugins, heard := a.Settings.Plugins(), advisory.Kinds(0)
	for _, l := range a.listeners {
		heard |= l.kinds
	}
	for _, f := range a.Settings.Routing().Settings().Forwards {
		if f.From.Kind == message.Topic {
			heard |= advisory.HeardBy(f.From.Name)
		}
	}
	if a.heard = heard; plugins.NoAdvisories {
		a.heard = 0
	}
	wanted := a.heard
	for kind, event := range map[advisory.Kinds]settings.Events{
		advisory.Connections: settings.LogConnections, advisory.Consumers: settings.LogConsumers, advisory.Producers: settings.LogProducers,
	} {
		if plugins.Log&event != 0 {
			wanted |= kind
		}
	}
	a.Term.Notices.Wanted = wanted
	a.keepConsumers(wanted&consumerKinds != 0)
	a.keepTopics(wanted&advisory.Topics != 0)
}

// TookOver announces a new leader. No client is connected yet, so it is for forwards and for retroactive listeners.
func (a *Advisor) TookOver() {
	a.Reconfigure()
	a.publish(leaderAdvice())
}

// Run publishes what has been posted, and reports whether there was anything.
func (a *Advisor) Run() bool {
	posted := a.Term.Notices.Take()
	if len(posted) == 0 || a.Term.Ended() {
		return false
	}
	for i := range posted {
		a.handle(&posted[i])
	}
	a.catchUp()
	return true
}

func (a *Advisor) handle(n *notice.Notice) {
	switch subject := n.Subject.(type) {
	case *session.Session:
		a.logConnection(subject, n.Ended)
		a.publish(connectionAdvice(subject.Caller, n.Ended))
	case *session.Producer:
		a.topicsUsed(n.About.Parts()...)
		a.logProducer(subject, n.Ended)
		if !advisory.IsTopic(n.About) {
			a.publish(a.producerAdvice(subject, n.Ended))
		}
	case *consume.Consumer:
		if n.Kind == advisory.SlowConsumer {
			a.slow(subject)
		} else {
			a.consumerChanged(subject)
		}
	case *dispatch.Queue:
		if n.Ref.ID != 0 {
			a.readLater(n, subject)
		} else {
			a.queueChanged(subject, n.Ended)
		}
	default:
		if n.Kind == advisory.Topics {
			a.topicsUsed(n.About)
		} else {
			a.publish(a.sendAdvice(n))
		}
	}
}

// Bridge announces that a bridge has started or stopped.
func (a *Advisor) Bridge(b advisory.Bridge) {
	key := b.ID + " " + b.Address // several bridges may lead to one broker
	if delete(a.bridges, key); b.Started {
		a.bridges[key] = b
	}
	a.publish(bridgeAdvice(b))
	a.catchUp()
}
