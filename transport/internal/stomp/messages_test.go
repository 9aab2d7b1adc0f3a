package stomp_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
)

func TestHeadersReachTheConsumer(t *testing.T) {
	c := stomptest.Dial(t, start(t)).Subscribe("/queue/a")
	kept := []string{
		"correlation-id:c", "type:", "content-type:text/csv", "reply-to:/topic/r,/queue/s", "persistent:true", "timestamp:17",
		"expires:99999999999999", "JMSXGroupID:g", "JMSXGroupSeq:3", `na\cme:a\r\n\\ `,
	}
	c.Send("queue://a", "x", append(kept, "priority:12", "correlation-id:second", "message-id:forged", "redelivered:true",
		"JMSXUserID:root", "ferry-producer:ID\\cp", "ferry-sequence:5")...)
	m := c.Receive("x")[0]
	wantHeaders(t, m, kept...)
	wantHeaders(t, m, "destination:/queue/a", "priority:9", `message-id:ID\cp\c5`,
		"receipt", "redelivered", "JMSXUserID", "ferry-producer", "ferry-sequence")

	c.Send("a", "y", "reply-to:mailto\\cann")
	wantHeaders(t, c.Receive("y")[0], `reply-to:mailto\cann`, "priority:4", "expires:0", "persistent")
}

func TestContentLengthTellsBytesFromText(t *testing.T) {
	c := stomptest.Dial(t, start(t)).Subscribe("a")
	large := strings.Repeat("0123456789abcdef", 200_000)
	for _, k := range [][]string{
		{"text", "content-length"},
		{"bytes", "content-length:5", "content-length:5"},
		{"\xff", "content-length:1"},
		{"a\x00b", "content-length:3", "content-length:3", "amq-msg-type:text"},
		{large, "content-length"},
		{large, "content-length:3200000", "content-length:3200000"},
	} {
		c.Send("a", k[0], k[2:]...)
		wantHeaders(t, c.Receive(k[0])[0], k[1])
	}
}

func TestVersionTenHasNoEscapes(t *testing.T) {
	address := start(t)
	old := stomptest.Dial(t, address, "accept-version:1.0").Subscribe("/topic/a")
	current := stomptest.Dial(t, address).Subscribe("/topic/a")
	old.Send("/topic/a", "1", `path:C:\new`)
	wantHeaders(t, old.Receive("1")[0], `path:C:\new`)
	wantHeaders(t, current.Receive("1")[0], `path:C\c\\new`)
	current.Send("/topic/a", "2", `note:a\nforged\cb`)
	wantHeaders(t, old.Receive("2")[0], `note:a\nforged:b`, "forged")
}

func TestResendIsStoredOnce(t *testing.T) {
	address := start(t)
	for _, sequence := range []string{"1", "2", "1", "2", "3"} {
		stomptest.Dial(t, address).Send("a", sequence, "ferry-producer:p", "ferry-sequence:"+sequence)
	}
	stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "1", "2", "3")
}

func TestResendIsConfirmedThoughItsOriginalFilledTheQueue(t *testing.T) {
	address := start(t, func(c *broker.Config) {
		c.Policies = []broker.Policy{{Match: message.ParseDestination("a"), MaxMessages: 1, WhenFull: broker.WhenFullRefuse}}
	})
	for range 2 {
		stomptest.Dial(t, address).Send("a", "x", "ferry-producer:p", "ferry-sequence:1")
	}
	stomptest.Dial(t, address).Refused("limit", "SEND", "y", "destination:a", "ferry-producer:p", "ferry-sequence:2")
}

func TestMessagesOfOtherProtocols(t *testing.T) {
	t.Parallel()
	b := solo.Start(t).Broker
	address := stomptest.Serve(t, b, nil).Addresses()[0]
	queue := message.ParseDestination("a")
	properties := message.Properties{{Name: "size", Value: message.String("10")}, {Name: "destination", Value: message.Int(1)}}
	session := b.Internal("")
	for _, m := range []*message.Message{
		{Destination: queue, Properties: properties, Origin: message.OpenWire, Kind: message.MapBody, Body: []byte{0xff}},
		{Destination: queue, Properties: properties, Origin: message.OpenWire, Kind: message.MapBody,
			ID: "odd\n\x00id ", Body: message.AppendProperties(nil, properties[:1])},
	} {
		if err := session.Send(m, broker.SendOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := session.Sync(context.Background()); err != nil {
		t.Fatal(err)
	}
	c := stomptest.Dial(t, address, "accept-version:1.0").Subscribe("a", "selector:size > 9", "ferry-limit:1")
	m := c.Receive(`{"size":"10"}`)[0]
	wantHeaders(t, m, "content-type:application/json", "destination:/queue/a")
	c.Settle("ACK", m)
}

func TestScheduledJobIDDoesNotCancelADelay(t *testing.T) {
	c := stomptest.Dial(t, start(t)).Subscribe("a")
	c.Send("a", "later", "AMQ_SCHEDULED_DELAY:3600000", "scheduledJobId:forwarded")
	c.ReceiveOnly("a")
}

func TestNonPersistentMessagesAreDeadLetteredToo(t *testing.T) {
	address := start(t)
	c := stomptest.Dial(t, address).Subscribe("a")
	dead := stomptest.Dial(t, address).Subscribe("ActiveMQ.DLQ")
	c.Send("a", "refused", "persistent:false")
	c.Settle("NACK", c.Receive("refused")[0])
	wantHeaders(t, dead.Receive("refused")[0], "original-destination:/queue/a", "dlqDeliveryFailureCause:the consumer sent a STOMP NACK")
	c.Send("b", "stale", "persistent:false", "expires:1")
	wantHeaders(t, dead.Receive("stale")[0], "original-destination:/queue/b", "originalExpiration:1")
}

func TestTemporaryNamesArePrivate(t *testing.T) {
	address := start(t)
	for _, name := range []string{"/temp-queue/replies", "/temp-topic/replies"} {
		server := stomptest.Dial(t, address).Subscribe("requests")
		ann, bob := stomptest.Dial(t, address).Subscribe(name), stomptest.Dial(t, address).Subscribe(name)
		ann.Send("requests", "ann", "reply-to:"+name)
		bob.Send("requests", "bob", "reply-to:"+name)
		requests := server.Receive("ann", "bob")
		for _, request := range requests {
			server.Send(request.Headers["reply-to"]+",/queue/audit", "to "+request.Body)
			server.Settle("ACK", request)
		}
		wantHeaders(t, ann.Receive("to ann")[0], "destination:"+name)
		bob.Receive("to bob")
		ann.Call("DISCONNECT")
		stomptest.Dial(t, address).Refused("another connection", "SUBSCRIBE", "", "id:1", "destination:"+requests[1].Headers["reply-to"])
		server.Refused("temp-", "SEND", "", "destination:"+requests[0].Headers["reply-to"])
		server.Call("DISCONNECT")
	}
}

func TestDestinationOptions(t *testing.T) {
	address := start(t)
	stomptest.Dial(t, address).Subscribe("/queue/a")
	c := stomptest.Dial(t, address).Subscribe("/queue/a?consumer.priority=5")
	for range 3 {
		c.Send("/queue/a", "x")
		c.Receive("x")
	}
}

func TestReceiptsDoNotWaitBehindAHeldSendOrHalfAFrame(t *testing.T) {
	address := start(t, func(c *broker.Config) {
		c.Policies = []broker.Policy{{Match: message.ParseDestination("full"), MaxMessages: 2, HoldTimeout: time.Hour}}
	})
	send := func(body string) string { return stomptest.Encode("SEND", body, "destination:full", "receipt:"+body) }
	c := stomptest.Dial(t, address)
	c.Raw(send("a") + send("b") + send("c") + send("d") + "SEND\ndest")
	wantReceipts := func(ids ...string) {
		for _, id := range ids {
			wantHeaders(t, c.Expect("RECEIPT"), "receipt-id:"+id)
		}
	}
	wantReceipts("a", "b")
	stomptest.Dial(t, address).Subscribe("full", "ack:auto").Receive("a", "b", "c", "d")
	wantReceipts("c", "d")
	c.Raw("ination:other\nreceipt:e\n\n\x00" + stomptest.Encode("SEND", "", "receipt:f"))
	wantReceipts("e")
	wantHeaders(t, c.Expect("ERROR"), "receipt-id:f")
}
