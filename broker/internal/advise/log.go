package advise

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

func (a *Advisor) log(event settings.Events, by *caller.Caller, what string, ended bool, details ...any) {
	if a.Settings.Plugins().Log&event == 0 {
		return
	}
	if ended {
		what += " closed"
	} else {
		what += " opened"
	}
	a.Term.Logger.Info(what, append(details, "client", by.String(), "user", by.NamedUser())...)
}

func (a *Advisor) logConnection(s *session.Session, ended bool) {
	a.log(settings.LogConnections, s.Caller, "a connection", ended)
}

func (a *Advisor) logProducer(p *session.Producer, ended bool) {
	a.log(settings.LogProducers, p.Session.Caller, "a producer", ended, "destination", p.Destination.String())
}

func (a *Advisor) logConsumer(c *consume.Consumer, info announced, ended bool) {
	if info.kind != advisory.Consumers {
		return
	}
	a.log(settings.LogConsumers, c.Receiver.Caller, "a consumer", ended, "destination", message.Destination(info.Destination).String(), "selector", info.Selector)
}
