package broker_test

import (
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

func withRouting(r settings.Routing) func(*broker.Config) {
	return func(c *broker.Config) { c.Routing = r }
}

func forwarding(from string, keep settings.Keep, to ...string) settings.Forward {
	f := settings.Forward{From: message.ParseDestination(from), Keep: keep}
	for _, name := range to {
		f.To = append(f.To, settings.Target{Destination: message.ParseDestination(name)})
	}
	return f
}

func TestAWildcardConsumerQueueCollectsBesideAnExactOne(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.consume("Consumer.app.VirtualTopic.eng.>", 0).Close(0)
	c.consume("Consumer.app.VirtualTopic.eng.build", 0).Close(0)
	c.send("topic://VirtualTopic.eng.build", "a")
	n.Restart()
	connect(t, n).send("topic://VirtualTopic.eng.new", "b")
	holds(t, n, "Consumer.app.VirtualTopic.eng.>", "a b")
	holds(t, n, "Consumer.app.VirtualTopic.eng.build", "a")
}

func TestAQueueThatNoConsumerNamedGivesItsWildcardConsumerOneCopy(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("Consumer.app.VirtualTopic.eng.build", "old")
	c.consume("Consumer.app.VirtualTopic.eng.>", 0).Close(0)
	c.send("topic://VirtualTopic.eng.build", "new")
	holds(t, n, "Consumer.app.VirtualTopic.eng.>", "old new")
}

func TestCopiesAreStoredOnceWhateverLeadsToThem(t *testing.T) {
	n := start(t, withRouting(settings.Routing{
		Declared: []message.Destination{message.ParseDestination("Consumer.A.VirtualTopic.Mirror.d")},
		Mirrors:  []settings.Mirror{{Queues: ">", Prefix: settings.DefaultMirrorPrefix}},
		Forwards: []settings.Forward{forwarding("a", "", "b", "c"), forwarding("b", settings.KeepAlways, "d"), forwarding("c", "", "d")},
	}))
	c := connect(t, n)
	c.send("a", "x", sentBy("p", 1))
	n.Restart()
	connect(t, n).send("a", "x", sentBy("p", 1))
	for name, bodies := range map[string]string{"a": "", "b": "x", "c": "", "d": "x", "Consumer.A.VirtualTopic.Mirror.d": "x"} {
		holds(t, n, name, bodies)
	}
}

func TestAFullTargetKeepsOutEveryCopy(t *testing.T) {
	n := start(t, withPolicy("small", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullRefuse}),
		withRouting(settings.Routing{Forwards: []settings.Forward{forwarding("in", "", "large", "small")}}))
	c := connect(t, n)
	c.send("in", "a")
	wantCode(t, c.Send(compose("in", "b"), broker.SendOptions{}), broker.LimitReached, "small")
	holds(t, n, "large", "a")
}

func TestRememberedSelectorsOutliveTheirConsumerAndTheLeader(t *testing.T) {
	n := start(t, withRouting(settings.Routing{VirtualTopics: []settings.VirtualTopic{{Topics: ">", Prefix: "VT.*.", SelectorAware: true, RememberSelectors: true}}}))
	c := connect(t, n)
	consumer, err := c.Subscribe(broker.Subscription{Destination: message.ParseDestination("VT.a.paint"), Selector: "colour = 'red'"})
	must(t, err)
	consumer.Close(0)
	c.sync()
	n.Restart()
	c = connect(t, n)
	c.send("topic://paint", "blue", property("colour", "blue"))
	c.send("topic://paint", "red", property("colour", "red"))
	holds(t, n, "VT.a.paint", "red")
}

func TestNewRoutingReachesQueuesThatExist(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("in.t.for.ann", "direct")
	n.Config.Routing.VirtualTopics = []settings.VirtualTopic{{Topics: "t", Prefix: "in.", Postfix: ".for.*"}}
	n.Broker.Reconfigure(n.Config)
	c.send("topic://t", "published")
	holds(t, n, "in.t.for.ann", "direct published")
}
