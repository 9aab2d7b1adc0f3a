package stomp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/stomptest"
)

func holdAt(messages int64, timeout time.Duration) func(*broker.Config) {
	return func(c *broker.Config) {
		c.Policies = []broker.Policy{{Match: message.ParseDestination("full"), MaxMessages: messages, HoldTimeout: timeout}}
	}
}

func TestAnAckBehindAHeldSendMakesItsRoom(t *testing.T) {
	c := stomptest.Dial(t, start(t, holdAt(1, time.Hour))).Subscribe("full")
	first := c.Receive(fill(c, "full", "a")...)[0]
	c.Call("BEGIN", "transaction:t")
	c.Post("SEND", "b", "destination:full", "transaction:t", "receipt:send")
	c.Post("COMMIT", "", "transaction:t", "receipt:commit")
	c.Post("ACK", "", append(c.Naming(first), "receipt:ack")...)
	var receipts []string
	for range 4 {
		if f := c.Next(); f.Command == "RECEIPT" {
			receipts = append(receipts, f.Headers["receipt-id"])
		} else if f.Body != "b" {
			t.Fatalf("got %+v", f)
		}
	}
	if got := strings.Join(receipts, " "); got != "send commit ack" {
		t.Fatalf("the receipts came as %s", got)
	}
}

func TestAnAckDoesNotOvertakeAnAbortThatIsHeld(t *testing.T) {
	address := start(t, holdAt(1, 100*time.Millisecond))
	c := stomptest.Dial(t, address).Subscribe("work")
	c.Send("full", "a")
	work := c.Naming(c.Receive(fill(c, "work", "j")...)[0])
	c.Post("BEGIN", "", "transaction:first")
	c.Post("ACK", "", append(work, "transaction:first")...)
	c.Post("SEND", "b", "destination:full", "transaction:first", "receipt:send")
	c.Post("ABORT", "", "transaction:first")
	c.Post("BEGIN", "", "transaction:second")
	c.Post("ACK", "", append(work, "transaction:second")...)
	c.Post("COMMIT", "", "transaction:second", "receipt:commit")
	wantHeaders(t, c.Expect("ERROR"), "receipt-id:send")
	wantHeaders(t, c.Expect("RECEIPT"), "receipt-id:commit")
	c.Call("DISCONNECT")
	stomptest.Dial(t, address).Subscribe("work").ReceiveOnly("work")
}

func TestAHeldSendThatIsRefusedEndsTheConnectionOnlyIfNoReceiptNamesIt(t *testing.T) {
	address := start(t, holdAt(1, time.Millisecond))
	c := stomptest.Dial(t, address)
	c.Send("full", "a")
	c.Refused("limit of 1 messages", "SEND", "b", "destination:full")
	c.Raw(stomptest.Encode("SEND", "c", "destination:full") + stomptest.Encode("SEND", "d", "destination:other", "receipt:r"))
	wantHeaders(t, c.Fails("limit of 1 messages"), "receipt-id")
	stomptest.Dial(t, address).Subscribe("other").ReceiveOnly("other")
}

func TestARefusedFrameFailsAlone(t *testing.T) {
	address := start(t, func(c *broker.Config) { c.Limits.MaxMessageSize = 10 })
	c := stomptest.Dial(t, address, "client-id:c").Subscribe("/topic/a", "activemq.subscriptionName:d")
	c.Refused("consumer", "UNSUBSCRIBE", "", "activemq.subscriptionName:d")
	c.Refused("selector", "SUBSCRIBE", "", "id:2", "destination:b", "selector:a b")
	c.Refused("limit of 10", "SEND", strings.Repeat("x", 300_000), "destination:b")
	c.Refused("limit of 10", "SEND", strings.Repeat("\x00", 300_000), "destination:b", "content-length:300000")
	c.Post("SEND", "reply", "destination:/remote-temp-queue/ID:gone:1")
	c.Expect("ERROR")
	c.Send("/topic/a", "still", "persistent:1")
	wantHeaders(t, c.Receive("still")[0], "persistent")
}

func TestARefusedStepFailsItsTransaction(t *testing.T) {
	c := stomptest.Dial(t, start(t)).Subscribe("a")
	for _, step := range [][]string{{"SEND", "destination:a", "priority:high"}, {"ACK", "id:7-stale-1"}} {
		c.Call("BEGIN", "transaction:t")
		c.Send("a", "half", "transaction:t")
		c.Refused("", step[0], "", append(step[1:], "transaction:t")...)
		c.Refused("rolled back", "COMMIT", "", "transaction:t")
	}
	c.ReceiveOnly("a")
}

func TestEachFrameEndsWithALineFeed(t *testing.T) {
	c := stomptest.Open(t, start(t))
	c.Raw(stomptest.Encode("CONNECT", "") + stomptest.Encode("SEND", "x", "destination:a", "receipt:1") +
		stomptest.Encode("ACK", "", "receipt:2") + stomptest.Encode("DISCONNECT", "", "receipt:3"))
	output, err := io.ReadAll(c)
	if n := strings.Count(string(output), "\x00\n"); err != nil || n != 4 {
		t.Fatalf("%d frames end so in %q: %v", n, output, err)
	}
}
