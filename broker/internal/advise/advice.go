package advise

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/fsm/message"
)

// advice is one advisory. Its message is made when the first listener has space for it.
type advice struct {
	kind       advisory.Kinds
	topic      message.Destination
	payload    advisory.Payload
	properties message.Properties
	copyOf     *message.Message // is published in place of the payload
	visibleTo  func(*caller.Caller) bool

	size, weight int
	message      *message.Message
	shared       *live.Message
}

// about returns an advisory for those who may know of a destination, as the admin API would tell them.
func about(kind advisory.Kinds, d message.Destination, owner string) *advice {
	return &advice{kind: kind, topic: kind.Topic(d), visibleTo: func(c *caller.Caller) bool {
		if d.Kind.IsTemporary() {
			return kind&(advisory.TempQueues|advisory.TempTopics) != 0 || c.ActsFor(owner) || c.User.MayWatch()
		}
		return !slices.ContainsFunc(d.Parts(), func(part message.Destination) bool { return !c.User.MaySee(part) })
	}}
}

func (item *advice) with(name string, value message.Value) *advice {
	item.properties.Set(name, value)
	return item
}

// concerning shows an advisory to one user, and to those who may watch the cluster.
func concerning(user string) func(*caller.Caller) bool {
	return func(to *caller.Caller) bool { return to.ActsFor(user) || to.User.MayWatch() }
}

func leaderAdvice() *advice {
	return &advice{kind: advisory.NewLeader, topic: advisory.NewLeader.Topic(message.Destination{}), visibleTo: func(*caller.Caller) bool { return true }}
}

func connectionAdvice(c *caller.Caller, ended bool) *advice {
	item := &advice{kind: advisory.Connections, topic: advisory.Connections.Topic(message.Destination{}), visibleTo: concerning(c.UserName())}
	if ended {
		item.payload.Removed = &advisory.Removed{Connection: c.Name()}
	} else {
		item.payload.Connection = &advisory.Connection{ID: c.Name(), ClientID: c.ClientID, User: c.NamedUser(), Address: "tcp://" + c.RemoteAddress}
	}
	return item
}

func bridgeAdvice(b advisory.Bridge) *advice {
	item := &advice{
		kind: advisory.Bridges, topic: advisory.Bridges.Topic(message.Destination{}), payload: advisory.Payload{Bridge: &b},
		visibleTo: func(to *caller.Caller) bool { return to.User.MayWatch() },
	}
	if item.with("started", message.Bool(b.Started)); b.Started {
		item.with("createdByDuplex", message.Bool(b.Duplex)).with("remoteIp", message.String(b.Address))
	}
	return item
}

func destinationAdvice(d message.Destination, removed bool) *advice {
	item := about(advisory.About(d), d, "")
	item.payload.Destination = &advisory.Destination{Destination: advisory.Name(d), Removed: removed}
	return item
}

func (a *Advisor) producerAdvice(p *session.Producer, ended bool) *advice {
	item, count := about(advisory.Producers, p.Destination, p.Session.UserName()), 0
	for _, d := range p.Destination.Parts() {
		count += a.Sessions.ProducerCount(d)
	}
	if p.Destination.IsZero() {
		item.visibleTo, count = concerning(p.Session.UserName()), 0
	}
	if ended {
		item.payload.Removed = &advisory.Removed{Producer: p.ID}
	} else {
		item.payload.Producer = &advisory.Producer{ID: p.ID, Destination: advisory.Name(p.Destination)}
	}
	return item.with("producerCount", message.Int(int32(count)))
}

// sendAdvice is for a notice that has its message at hand.
func (a *Advisor) sendAdvice(n *notice.Notice) *advice {
	by, limited := n.Subject.(*caller.Caller)
	if !limited {
		return messageAdvice(n, n.About, n.Message, n.Owner)
	}
	item := about(n.Kind, n.About, by.UserName())
	if n.Kind == advisory.Full {
		used := a.Topics.Memory()
		if q := a.Catalog.Named(n.About); q != nil {
			used = q.Messages().Bytes()
		}
		return item.with("usageName", message.String(n.About.String())).with("usageCount", message.Long(used))
	}
	id := cmp.Or(n.Message.Producer, by.Name()+":-1:1")
	item.payload.Producer = &advisory.Producer{ID: id, Destination: advisory.Name(n.About)}
	return item.with("producerId", message.String(id))
}

// messageAdvice tells of a message's content, and so is for those who may read it. It keeps m.
func messageAdvice(n *notice.Notice, d message.Destination, m *message.Message, owner string) *advice {
	if !n.WithBody {
		m.Body = nil
	}
	item := &advice{kind: n.Kind, topic: n.Kind.Topic(d), size: len(m.Body), visibleTo: func(c *caller.Caller) bool {
		return c.Require(access.Read, d) == nil && (!d.Kind.IsTemporary() || c.ActsFor(owner))
	}}
	if n.Kind == advisory.NoConsumer {
		m.OriginalDestination, item.copyOf = d, m
		return item
	}
	// The misspellings are ActiveMQ's.
	item.with("orignalMessageId", message.String(m.MessageID())).with("orignalDestination", message.String(d.String()))
	if c, ok := n.Consumer.(*consume.Consumer); ok {
		item.with("consumerId", message.String(c.ID()))
	}
	if n.Kind == advisory.Discarded {
		item.with("discardedCount", message.Int(int32(n.Count)))
	}
	if n.Cause != "" {
		item.with("cause", message.String(n.Cause))
	}
	item.payload.Message = m
	return item
}
