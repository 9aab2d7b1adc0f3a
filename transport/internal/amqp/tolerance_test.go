package amqp_test

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

func TestASenderThatAsksForDelayedDeliveryIsOfferedIt(t *testing.T) {
	s := start(t)
	reply := s.plainPeer().attach(codec.Attach{Target: &codec.Terminus{Address: "q"}, Desired: []string{"OTHER", "DELAYED_DELIVERY"}})
	s.equal("offered", reply.Offered, []string{"DELAYED_DELIVERY"})
}

func TestASettledReplyToARequesterThatHasGoneKeepsTheRelay(t *testing.T) {
	s := start(t)
	relay := s.sender(s.session(), "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()})
	for _, to := range []string{"temp-queue://ID:gone:1", "q"} {
		reply := text("reply")
		reply.Properties = &amqp.MessageProperties{To: &to}
		s.must(relay.Send(t.Context(), reply, nil))
	}
	s.take(s.receiver(s.session(), "q", nil), "reply")
}

func TestABodyOfADescribedTypeIsBytesToOtherProtocols(t *testing.T) {
	const section = "\x00\x53\x77" + "\x00\xa3\x03app" + "\xa1\x02hi"
	var m message.Message
	if err := codec.DecodeMessage(&m, []byte(section), 0, 100); err != nil {
		t.Fatal(err)
	}
	if body, err := codec.NeutralBody(&m, 100); err != nil || m.Kind != message.BytesBody || string(body) != section {
		t.Fatalf("got %s %q, %v", m.Kind, body, err)
	}
}
