//go:build linux

package growth

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/test/stomptest"
)

func subscribeFrame(destination string, id int, headers ...string) string {
	return stomptest.Encode("SUBSCRIBE", "", append(headers, "destination:"+destination, "id:"+strconv.Itoa(id))...)
}

func awaitReply(queue string, id int) string {
	return subscribeFrame(queue, id, fmt.Sprintf("selector:JMSCorrelationID = 'request-%d'", id))
}

func reply(queue string, id int) string {
	return sendFrame(queue, "reply", fmt.Sprint("correlation-id:request-", id))
}

func unsubscribeFrame(id int) string {
	return stomptest.Encode("UNSUBSCRIBE", "", "id:"+strconv.Itoa(id))
}

func (r *run) expectReplies(c *stomptest.Conn, n int) {
	for range n {
		if m := c.Expect("MESSAGE"); m.Headers["correlation-id"] != "request-"+m.Headers["subscription"] {
			r.Fatalf("a consumer got another's reply: %v", m.Headers)
		}
	}
}

func selectors(r *run, n int) {
	requester, server := r.dial(), r.dial()
	subscribe := func(queue string) { r.pour(requester, n, func(i int) string { return awaitReply(queue, i) }) }
	answer := func(queue string) { r.pour(server, n, func(i int) string { return reply(queue, n-1-i) }) }
	r.measure("consumers with a selector each, then replies", moreWork, func() {
		subscribe("/queue/first")
		answer("/queue/first")
		r.expectReplies(requester, n)
		r.pour(requester, n, unsubscribeFrame)
	})
	r.measure("replies, then consumers with a selector each", moreWork, func() {
		answer("/queue/second")
		subscribe("/queue/second")
		r.expectReplies(requester, n)
		r.pour(requester, n, unsubscribeFrame)
	})
}

func requestsOnADeepQueue(r *run, n int) {
	const queue = "/queue/replies"
	c := r.dial()
	r.pour(c, n, func(i int) string { return reply(queue, -1-i) })
	r.measure("a new selector for each request, deep queue", standingBy, func() {
		for i := range r.scaled(2000) {
			c.Raw(awaitReply(queue, i) + reply(queue, i))
			r.expectReplies(c, 1)
			c.Raw(unsubscribeFrame(i))
		}
	})
}

func vanishedProducers(r *run, n int) {
	send := func(first, n int) {
		c := r.dial()
		r.pour(c, n, func(i int) string {
			return sendFrame("/queue/work", "job", fmt.Sprintf("ferry-producer:ID-some-host-41234-1700000000000-1-%d-1-1", first+i), "ferry-sequence:1")
		})
		r.must(c.Close())
	}
	r.measure("producers that vanish", moreWork, func() { send(0, n) })
	// That is enough for a snapshot or two.
	c, body := r.dial(), strings.Repeat("x", 16<<10)
	r.measure("other sends beside them", standingBy, func() {
		r.pour(c, r.scaled(10_000), func(int) string { return sendFrame("/queue/bulk", body) })
	})
}

func wildcardConsumers(r *run, n int) {
	const consumers = 4
	messages, c := r.scaled(100_000), r.dial()
	r.pour(c, messages, func(i int) string { return sendFrame(fmt.Sprint("/queue/many.", i%n), "job") })
	r.measure("wildcard consumers drain many queues", standingBy, func() {
		for i := range consumers {
			c.Raw(subscribeFrame("/queue/many.>", i, "ack:client-individual", "activemq.prefetchSize:100"))
		}
		for range messages {
			c.Post("ACK", "", c.Naming(c.Expect("MESSAGE"))...)
		}
		r.pour(c, consumers, unsubscribeFrame)
	})
}

func fanOut(r *run, n int) {
	const topic = "/topic/news"
	c, messages := r.dial("client-id:absent"), r.scaled(500)
	durable := func(i int) string { return subscribeFrame(topic, i, fmt.Sprint("activemq.subscriptionName:s", i)) }
	r.pour(c, n, func(i int) string { return durable(i) + unsubscribeFrame(i) })
	r.measure("sends to absent durable subscribers", moreWork, func() {
		r.pour(c, messages, func(int) string { return sendFrame(topic, "x") })
	})
	c.Raw(durable(n - 1))
	for range messages {
		c.Expect("MESSAGE")
	}
}

func expiry(r *run, n int) {
	const window = 500 // ms
	c, random := r.dial(), rand.New(rand.NewPCG(1, 2))
	send := func(queue string, n int, from time.Time) {
		r.pour(c, n, func(int) string {
			return sendFrame(queue, "x", fmt.Sprint("expires:", from.UnixMilli()+random.Int64N(window)))
		})
	}
	// A trial says how long it will take to send them, which they have to outlast.
	began := time.Now()
	send("/queue/trial", n/10, began.Add(time.Hour))
	first := time.Now().Add(14*time.Since(began) + window*time.Millisecond)
	if send("/queue/expiring", n, first); time.Now().After(first) {
		r.Log("some messages expired before the measurement began")
	}
	time.Sleep(time.Until(first))
	r.measure("messages expire within 500 ms, in no order", moreWork, func() { r.awaitDepth("ActiveMQ.DLQ", n) })
}

func abandonedQueues(r *run, n int) {
	c := r.dial()
	abandon := func(prefix string, n int) {
		r.pour(c, n, func(i int) string { return subscribeFrame(fmt.Sprint(prefix, i), i) + unsubscribeFrame(i) })
	}
	r.measure("queues are used once and abandoned", moreWork, func() { abandon("/queue/old.", n) })
	r.measure("more queues are made beside them", standingBy, func() { abandon("/queue/new.", r.scaled(10_000)) })
	c.Send("/queue/later", "x", "AMQ_SCHEDULED_DELAY:60000")
	c.Subscribe("/temp-queue/replies")
}

func transaction(r *run, n int) {
	c := r.dial()
	r.measure("small sends in one transaction", moreWork, func() {
		c.Call("BEGIN", "transaction:t")
		r.pour(c, n, func(int) string { return sendFrame("/queue/batch", "small", "transaction:t") })
		c.Call("COMMIT", "transaction:t")
	})
	r.awaitDepth("batch", n)
}
