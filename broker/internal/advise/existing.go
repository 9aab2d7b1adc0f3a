package advise

import (
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// replay tells of all that exists of some kinds.
func (a *Advisor) replay(kinds advisory.Kinds, tell func(*advice)) {
	if kinds&(advisory.Queues|advisory.TempQueues|advisory.TempTopics) != 0 {
		for _, q := range a.Catalog.All() {
			if q.Role == fsm.Plain && kinds&advisory.About(q.Destination) != 0 {
				tell(destinationAdvice(q.Destination, false))
			}
		}
	}
	if kinds&advisory.Topics != 0 {
		for topic := range a.topics {
			tell(destinationAdvice(topic, false))
		}
	}
	if kinds&advisory.Bridges != 0 {
		for _, b := range a.bridges {
			tell(bridgeAdvice(b))
		}
	}
	if kinds&advisory.NewLeader != 0 {
		tell(leaderAdvice())
	}
	if kinds&consumerKinds != 0 {
		counts := map[message.Destination]int{}
		for c, all := range a.consumers {
			for _, info := range all {
				if kinds&info.kind != 0 {
					tell(a.consumerAdvice(c, info, false, counts))
				}
			}
		}
	}
	if kinds&(advisory.Connections|advisory.Producers) != 0 {
		for _, s := range a.Sessions.All() {
			tell(connectionAdvice(s.Caller, false))
			for _, p := range s.Producers() {
				if !advisory.IsTopic(p.Destination) {
					tell(a.producerAdvice(p, false))
				}
			}
		}
	}
}

func (a *Advisor) queueChanged(q *dispatch.Queue, dropped bool) {
	switch {
	case q.Role == fsm.Plain:
		a.publish(destinationAdvice(q.Destination, dropped))
	case q.Role == fsm.Subscription && dropped && !strings.HasPrefix(q.Owner, caller.BridgePrefix):
		a.unsubscribed(&q.Declaration)
	}
}

func (a *Advisor) keepTopics(wanted bool) {
	if !wanted {
		a.topics = nil
	} else if a.topics == nil {
		a.topics = a.KnownTopics()
	}
}

// topicsUsed announces those of the destinations that are topics, the first time.
// Past the limit on destinations it announces no more, since nothing else bounds how many topics there are.
func (a *Advisor) topicsUsed(destinations ...message.Destination) {
	for _, d := range destinations {
		_, known := a.topics[d]
		if a.topics != nil && !known && d.Kind == message.Topic && !d.IsPattern() && !advisory.IsTopic(d) && len(a.topics) < a.Settings.Limits().MaxDestinations {
			a.topics[d] = struct{}{}
			a.publish(destinationAdvice(d, false))
		}
	}
}
