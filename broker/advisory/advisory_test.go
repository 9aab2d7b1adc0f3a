package advisory

import (
	"reflect"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func TestTopicsAreNamedAsInActiveMQ(t *testing.T) {
	for _, c := range []struct {
		kind        Kinds
		about, want string
	}{
		{Connections, "", "Connection"},
		{About(message.ParseDestination("temp-topic://x")), "temp-topic://x", "TempTopic"},
		{Consumers, "a,b", "Consumer.Queue.a&sbquo;b"},
		{Consumers, "temp-queue://x", "Consumer.Queue.x"},
		{Consumed, "temp-queue://x", "MessageConsumed.TempQueue.x"},
		{VirtualConsumers, "topic://a", "VirtualDestination.Consumer.Topic.a"},
		{ForwardFailed, "a", "NetworkBridge.ForwardFailure"},
		{NewLeader, "", "MasterBroker"},
		{Full, "topic://a.b", "FULL.Topic.a.b"},
	} {
		topic := c.kind.Topic(message.ParseDestination(c.about))
		if topic.Name != Prefix+c.want || HeardBy(topic.Name)&c.kind == 0 {
			t.Errorf("about %q: got %s, heard as %b", c.about, topic, HeardBy(topic.Name))
		}
	}
}

func TestOnlyPatternsThatNameActiveMQHearAdvisories(t *testing.T) {
	for pattern, hears := range map[string]bool{">": false, "*.>": false, "ActiveMQ.DLQ": false, "ActiveMQ.>": true, "ActiveMQ.Advisory.*.Queue.a": true} {
		if got := HeardBy(pattern)&Consumers != 0; got != hears {
			t.Errorf("%s: hears = %v", pattern, got)
		}
	}
}

func TestAPayloadSurvivesStoring(t *testing.T) {
	want := &Payload{Consumer: &Consumer{ID: "c:1:2", Destination: Name(message.ParseDestination("a.>")), Network: Network{BrokerPath: []string{"b"}}}}
	var m message.Message
	want.Attach(&m)
	if got := Of(m.Clone()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if m.Origin = message.STOMP; Of(&m) != nil {
		t.Error("a client's message passes for an advisory")
	}
}
