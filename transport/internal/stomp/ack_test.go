package stomp_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/stomptest"
)

func fill(c *stomptest.Conn, queue, letters string) []string {
	bodies := strings.Split(letters, "")
	for _, body := range bodies {
		c.Send(queue, body)
	}
	return bodies
}

func TestAcknowledgementModes(t *testing.T) {
	address := start(t)
	for _, version := range versions {
		for mode, left := range map[string]string{"client": "f", "client-individual": "adf"} {
			queue := version + mode
			c := stomptest.Dial(t, address, "accept-version:"+version).Subscribe(queue, "ack:"+mode)
			messages := c.Receive(fill(c, queue, "abcdef")...)
			var acks string
			for _, i := range []int{1, 2, 4} {
				acks += stomptest.Encode("ACK", "", c.Naming(messages[i])...)
			}
			c.Raw(acks + stomptest.Encode("DISCONNECT", "", "receipt:bye"))
			c.Expect("RECEIPT")
			again := stomptest.Dial(t, address).Subscribe(queue).ReceiveOnly(queue, strings.Split(left, "")...)
			wantHeaders(t, again[0], "redelivered:true", "JMSXDeliveryCount:2")
		}
	}
}

func TestAckWithoutAReceiptOpensTheWindowAtOnce(t *testing.T) {
	c := stomptest.Dial(t, start(t)).Subscribe("a", "activemq.prefetchSize:0")
	for _, body := range fill(c, "a", "abc") {
		c.Post("ACK", "", c.Naming(c.Receive(body)[0])...)
	}
}

func TestNackUnderClientAckCoversEarlierMessages(t *testing.T) {
	address := start(t)
	dead := stomptest.Dial(t, address).Subscribe("ActiveMQ.DLQ")
	for _, version := range versions[1:] {
		c := stomptest.Dial(t, address, "accept-version:"+version).Subscribe(version, "ack:client")
		c.Settle("NACK", c.Receive(fill(c, version, "abc")...)[1])
		c.Call("DISCONNECT")
		dead.Receive("a", "b")
		stomptest.Dial(t, address).Subscribe(version).ReceiveOnly(version, "c")
	}
}

func TestAbortedAckCanBeRepeatedAndACommittedOneCannot(t *testing.T) {
	address := start(t)
	for _, version := range versions {
		for _, mode := range []string{"client", "client-individual"} {
			queue := version + mode
			c := stomptest.Dial(t, address, "accept-version:"+version).Subscribe(queue, "ack:"+mode, "activemq.prefetchSize:1")
			fill(c, queue, "ab")
			first := c.Receive("a")[0]
			c.Call("BEGIN", "transaction:t")
			c.Settle("ACK", first, "transaction:t")
			c.Receive("b")
			c.Call("ABORT", "transaction:t")
			c.Call("BEGIN", "transaction:t")
			c.Settle("ACK", first, "transaction:t")
			c.Call("COMMIT", "transaction:t")
			c.Refused("not waiting", "ACK", "", c.Naming(first)...)
			c.Call("DISCONNECT")
			stomptest.Dial(t, address).Subscribe(queue).ReceiveOnly(queue, "b")
		}
	}
}

func TestNeedlessAcknowledgementsKeepTheConnection(t *testing.T) {
	address := start(t)
	for _, version := range versions {
		for _, mode := range []string{"auto", "client"} {
			queue := version + mode
			c := stomptest.Dial(t, address, "accept-version:"+version).Subscribe(queue, "ack:"+mode)
			messages := c.Receive(fill(c, queue, "ab")...)
			c.Post("ACK", "", append(c.Naming(messages[1]), "content-length:7")...)
			c.Post("ACK", "", c.Naming(messages[0])...)
			c.Refused("not waiting", "ACK", "", c.Naming(messages[0])...)
			c.Call("DISCONNECT")
			stomptest.Dial(t, address).Subscribe(queue).ReceiveOnly(queue)
		}
	}
}

func TestAckFromAnEarlierConnectionSettlesNothing(t *testing.T) {
	address := start(t)
	earlier, later := stomptest.Dial(t, address).Subscribe("a"), stomptest.Dial(t, address).Subscribe("b")
	stale := earlier.Receive(fill(earlier, "a", "a")...)[0]
	later.Receive(fill(later, "b", "b")...)
	later.Refused("ack header", "ACK", "", later.Naming(stale)...)
	later.Call("DISCONNECT")
	stomptest.Dial(t, address).Subscribe("b").ReceiveOnly("b", "b")
}

func TestOneMessageIDInTwoQueuesIsAcknowledgedTwice(t *testing.T) {
	address := start(t)
	c := stomptest.Dial(t, address, "accept-version:1.1").Subscribe("/queue/q.*")
	c.Send("/queue/q.a,/queue/q.b", "x")
	for _, m := range c.Receive("x", "x") {
		c.Settle("ACK", m)
	}
	c.Call("DISCONNECT")
	stomptest.Dial(t, address).Subscribe("q.a").ReceiveOnly("q.a")
	stomptest.Dial(t, address).Subscribe("q.b").ReceiveOnly("q.b")
}

func TestAutoAckLeavesTheBacklogToOthersIfItsClientDoesNotRead(t *testing.T) {
	const backlog, size, mostLost = 1000, 16 << 10, 100
	address := start(t)
	producer := stomptest.Dial(t, address)
	for i := range backlog {
		producer.Post("SEND", strings.Repeat("x", size), "destination:a", "n:"+strconv.Itoa(i))
	}
	producer.Call("DISCONNECT")
	stuck := stomptest.Dial(t, address).Subscribe("a", "ack:auto", "activemq.prefetchSize:1")
	stuck.Expect("MESSAGE")

	// The other consumer takes one message at a time too, so the stuck one has every chance.
	other := stomptest.Dial(t, address).Subscribe("a", "activemq.prefetchSize:1")
	other.Send("a", "the end", "priority:0")
	count := 0
	for m := other.Expect("MESSAGE"); m.Body != "the end"; m = other.Expect("MESSAGE") {
		other.Post("ACK", "", other.Naming(m)...)
		count++
	}
	if count < backlog-mostLost {
		t.Fatalf("a client that read one message consumed %d", backlog-count)
	}
}

func TestReturningDurableSubscriberSeesTheRedeliveredFlag(t *testing.T) {
	address := start(t)
	for round, flag := range []string{"redelivered", "redelivered:true"} {
		c := stomptest.Dial(t, address, "client-id:c").Subscribe("/topic/a", "activemq.subscriptionName:d")
		if round == 0 {
			c.Send("/topic/a", "x")
		}
		wantHeaders(t, c.Receive("x")[0], flag)
		c.Call("DISCONNECT")
	}
}

func TestBrowserAcknowledgesWithoutConsuming(t *testing.T) {
	address := start(t)
	fill(stomptest.Dial(t, address), "a", "abc")
	c := stomptest.Dial(t, address, "accept-version:1.1").Subscribe("a", "browser:true", "activemq.prefetchSize:1")
	for _, body := range []string{"a", "b", "c", ""} {
		c.Settle("ACK", c.Receive(body)[0])
	}
	wantHeaders(t, stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "a", "b", "c")[0], "redelivered")
}

func TestLimitLeavesLaterMessagesUntouched(t *testing.T) {
	address := start(t)
	c := stomptest.Dial(t, address).Subscribe("a", "ferry-limit:3", "activemq.prefetchSize:2")
	for _, body := range fill(c, "a", "abcde")[:3] {
		c.Settle("ACK", c.Receive(body)[0])
	}
	wantHeaders(t, stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "d", "e")[0], "redelivered")
}

func TestAckAfterUnsubscribeIsHarmlessButNeverConfirmed(t *testing.T) {
	c := stomptest.Dial(t, start(t))
	c.Call("SUBSCRIBE", "id:late", "destination:a", "ack:client")
	m := c.Receive(fill(c, "a", "a")...)[0]
	c.Call("UNSUBSCRIBE", "id:late")
	c.Post("ACK", "", c.Naming(m)...)
	wantHeaders(t, c.Subscribe("a").Receive("a")[0], "redelivered:true")
	c.Refused("open subscription", "ACK", "", c.Naming(m)...)
}
