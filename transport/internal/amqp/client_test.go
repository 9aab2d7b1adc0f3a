package amqp_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

func TestAddresses(t *testing.T) {
	s := start(t)
	session := s.session()
	byPrefix := s.receiver(session, "topic://name", nil)
	byCapability := s.receiver(session, "name", &amqp.ReceiverOptions{SourceCapabilities: []string{"topic"}})
	s.must(s.sender(session, "name", &amqp.SenderOptions{TargetCapabilities: []string{"topic"}}).Send(s.ctx, text("published"), nil))
	s.take(byPrefix, "published")
	s.take(byCapability, "published")

	s.fill("queue://name", "queued")
	relay, relayed := s.sender(session, "", nil), text("relayed")
	s.refused(relay.Send(s.ctx, relayed, nil), amqp.ErrCondInvalidField, "'to'")
	relayed.Properties = &amqp.MessageProperties{To: new("name")}
	s.must(relay.Send(s.ctx, relayed, nil))
	s.holds("name", "queued", "relayed")
}

func TestLargeMessagesSpanFrames(t *testing.T) {
	s := start(t)
	body := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	_, session := s.dial(&amqp.ConnOptions{MaxFrameSize: 512})
	s.must(s.sender(session, "q", nil).Send(s.ctx, amqp.NewMessage(body), nil))
	m, err := s.receiver(session, "q", nil).Receive(s.ctx, nil)
	s.must(err)
	s.equal("the body is intact", bytes.Equal(m.GetData(), body), true)
}

func TestMessageOverALimit(t *testing.T) {
	s := start(t, func(c *broker.Config) { c.Limits.MaxMessageSize = 1000 })
	session := s.session()
	s.refused(s.sender(session, "q", nil).Send(s.ctx, amqp.NewMessage(make([]byte, 1001)), nil), amqp.ErrCondMessageSizeExceeded, "1000")

	large := strings.Repeat("x", 500)
	s.fill("q", large)
	_, err := s.receiver(session, "q", &amqp.ReceiverOptions{MaxMessageSize: 100}).Receive(s.ctx, nil)
	s.refused(err, amqp.ErrCondMessageSizeExceeded, "max-message-size")
	s.holds("q", large)
}

func TestOutcomes(t *testing.T) {
	s := start(t)
	s.fill("q", "again", "rejected", "undeliverable")
	conn, session := s.dial(nil)
	r := s.receiver(session, "q", &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr(), Credit: -1})
	take := func(body string, count uint32) *amqp.Message {
		s.must(r.IssueCredit(1))
		m := s.take(r, body)
		s.equal("delivery-count", m.Header.DeliveryCount, count)
		return m
	}
	s.must(r.ReleaseMessage(s.ctx, take("again", 0)))
	s.must(r.ModifyMessage(s.ctx, take("again", 0), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	s.must(r.AcceptMessage(s.ctx, take("again", 1)))
	s.must(r.RejectMessage(s.ctx, take("rejected", 0), &amqp.Error{Condition: "app:bad", Description: "no price"}))
	s.must(r.ModifyMessage(s.ctx, take("undeliverable", 0), &amqp.ModifyMessageOptions{UndeliverableHere: true}))
	s.must(conn.Close())
	s.holds("q")

	dead := s.receiver(s.session(), "ActiveMQ.DLQ", &amqp.ReceiverOptions{Credit: 2})
	cause, _ := s.take(dead, "rejected").ApplicationProperties[message.FailureCause].(string)
	s.equal(cause, strings.Contains(cause, "app:bad: no price"), true)
	s.take(dead, "undeliverable")
}

func TestSettleModes(t *testing.T) {
	s := start(t)
	conn, session := s.dial(nil)
	s.must(s.sender(session, "q", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()}).Send(s.ctx, text("settled"), nil))
	s.must(s.sender(session, "q", &amqp.SenderOptions{RequestedReceiverSettleMode: amqp.ReceiverSettleModeSecond.Ptr()}).Send(s.ctx, text("second"), nil))
	r := s.receiver(session, "q", &amqp.ReceiverOptions{RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr(), Credit: 5})
	s.take(r, "settled")
	s.take(r, "second")
	s.must(conn.Close())
	s.holds("q")
}

func TestUnsettledMessagesComeBack(t *testing.T) {
	s := start(t)
	s.fill("q", "a")
	session := s.session()
	r := s.receiver(session, "q", nil)
	s.take(r, "a")
	s.must(r.Close(s.ctx))
	s.equal("after a detach", s.take(s.receiver(session, "q", nil), "a").Header.DeliveryCount, uint32(1))
	s.must(session.Close(s.ctx))
	s.equal("after an end", s.take(s.receiver(s.session(), "q", nil), "a").Header.DeliveryCount, uint32(2))
}

func TestFilters(t *testing.T) {
	s := start(t)
	s.fill("q", "a", "b")
	session := s.session()
	r := s.receiver(session, "q", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{
		amqp.NewSelectorFilter("body = 'b'"), amqp.NewLinkFilter("unknown", 0x1234, "x"),
	}})
	s.take(r, "b")
	s.equal("the filter that applies", r.LinkSourceFilterValue("apache.org:selector-filter:string"), "body = 'b'")
	s.equal("the filter that does not", r.LinkSourceFilterValue("unknown"), nil)
	_, err := session.NewReceiver(s.ctx, "q", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("body =")}})
	s.refused(err, amqp.ErrCondInvalidField, "selector")

	r = s.receiver(session, "topic://t", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewLinkFilter("no-local", 0x468c00000003, "")}})
	s.must(s.sender(session, "topic://t", nil).Send(s.ctx, text("own"), nil))
	s.fill("topic://t", "other's")
	s.take(r, "other's")
}

func TestDynamicNodeGoesWithItsLink(t *testing.T) {
	s := start(t)
	r := s.receiver(s.session(), "", &amqp.ReceiverOptions{DynamicAddress: true})
	s.fill(r.Address(), "reply")
	s.take(r, "reply")
	other := s.session()
	_, err := other.NewReceiver(s.ctx, r.Address(), nil)
	s.equal("another connection is refused", err != nil, true)
	sender := s.sender(other, r.Address(), nil)
	s.must(r.Close(s.ctx))
	s.refused(sender.Send(s.ctx, text("late"), nil), amqp.ErrCondNotFound, "")
}

func TestScheduledDelivery(t *testing.T) {
	s := start(t)
	session := s.session()
	later, due := text("later"), time.Now().Add(300*time.Millisecond).Truncate(time.Millisecond)
	later.Annotations = amqp.Annotations{"x-opt-delivery-time": due.UnixMilli()}
	s.must(s.sender(session, "q", nil).Send(s.ctx, later, nil))
	got := s.take(s.receiver(session, "q", nil), "later")
	s.equal("it came early", time.Now().Before(due), false)
	s.equal("properties", got.ApplicationProperties, later.ApplicationProperties)
}

func TestAuthentication(t *testing.T) {
	s := start(t, func(c *broker.Config) {
		open := []message.Destination{message.ParseDestination("open")}
		account := access.Account{Name: "ann", PasswordHash: harness.Hash("secret"), Read: open, Write: open}
		c.Access = decoded(access.New(access.Config{Accounts: []access.Account{account}}))
	})
	for _, wrong := range []amqp.SASLType{amqp.SASLTypeAnonymous(), amqp.SASLTypePlain("ann", "wrong")} {
		_, err := amqp.Dial(s.ctx, "amqp://"+s.address, &amqp.ConnOptions{SASLType: wrong})
		s.equal("the login is refused", err != nil && strings.Contains(err.Error(), "auth failed"), true)
	}
	withoutSASL := s.socket()
	withoutSASL.write([]byte(codec.Header))
	withoutSASL.header(codec.SASLHeader)

	_, session := s.dial(&amqp.ConnOptions{SASLType: amqp.SASLTypePlain("ann", "secret")})
	_, err := session.NewSender(s.ctx, "closed", nil)
	s.refused(err, amqp.ErrCondUnauthorizedAccess, "closed")
	_, err = session.NewReceiver(s.ctx, "closed", nil)
	s.refused(err, amqp.ErrCondUnauthorizedAccess, "closed")
	relayed := &amqp.Message{Properties: &amqp.MessageProperties{To: new("closed")}}
	s.refused(s.sender(session, "", nil).Send(s.ctx, relayed, nil), amqp.ErrCondUnauthorizedAccess, "closed")
	s.must(s.sender(session, "open", nil).Send(s.ctx, text("a"), nil))
}

func TestFullQueueHoldsSendsButNotOutcomes(t *testing.T) {
	s := start(t, func(c *broker.Config) {
		c.Policies = []broker.Policy{{Match: message.ParseDestination("q"), MaxMessages: 1, WhenFull: broker.WhenFullHold, HoldTimeout: time.Hour}}
	})
	session := s.session()
	sender, bodies := s.sender(session, "q", nil), []string{"a", "b", "c", "d"}
	var receipts []amqp.SendReceipt
	for _, body := range bodies {
		receipt, err := sender.SendWithReceipt(s.ctx, text(body), nil)
		s.must(err)
		receipts = append(receipts, receipt)
	}
	receiver := s.receiver(session, "q", nil)
	for i, body := range bodies {
		s.must(receiver.AcceptMessage(s.ctx, s.take(receiver, body)))
		s.equal("outcome", decoded(receipts[i].Wait(s.ctx)), &amqp.StateAccepted{})
	}
}

func TestTopicMemoryIsFreedWithEachOutcome(t *testing.T) {
	s := start(t, func(c *broker.Config) { c.Limits.MaxSubscriberBuffer, c.Limits.MaxTopicMemory = 2000, 8000 })
	session := s.session()
	sender := s.sender(session, "topic://t", nil)
	for range 50 {
		r := s.receiver(session, "topic://t", nil)
		s.must(sender.Send(s.ctx, text("released"), nil))
		s.must(r.ReleaseMessage(s.ctx, s.take(r, "released")))
		s.must(r.AcceptMessage(s.ctx, s.take(r, "released")))
		s.must(sender.Send(s.ctx, text("abandoned"), nil))
		s.take(r, "abandoned")
		s.must(r.Close(s.ctx))
	}
}
