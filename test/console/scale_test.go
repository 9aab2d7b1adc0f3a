//go:build external

package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

// large is a console on a cluster with 10,000 queues and 2,000 consumers.
type large struct {
	tab
	c      *harness.Cluster
	sender *stomptest.Conn
}

func TestEveryActionAndAFailoverOnALargeSite(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	s := large{c: c, sender: stomptest.Dial(t, c.Leader().Address)}
	fill(s.sender, "zz.invoices", 500)
	stomptest.Dial(t, c.Leader().Address, "client-id:billing").Subscribe("/queue/zz.invoices", "ack:client", "activemq.prefetchSize:20")
	populate(t, c)
	s.tab = open(t, "http://"+c.Leader().AdminAddress+"/")
	for _, step := range []func(){s.findInLists, s.takeOnlyWhatIsShown, s.readMessages, s.followSchedules, s.replayDeadLetters, s.removeMany, s.mendTheProblem, s.failOver} {
		step()
	}
}

func (s *large) findInLists() {
	s.click("//header", "Destinations")
	s.shows("1 to 50 of 10,001")
	s.click("//thead", "Messages")
	s.showsIn("//tbody/tr[1]", "queue://zz.invoices", "500")
	s.click("", "Next")
	s.shows("51 to 100 of 10,001")
	for filter, want := range map[string]string{"tenant.t042.>": "1 to 50 of 100", "/queue/tenant.t042.q07": "1 to 1 of 1", "T042.q1 ": "1 to 10 of 10", "no.such": "Nothing matches"} {
		s.filter("Destinations", filter)
		s.shows(want)
	}
	s.filter("Destinations", "tenant.*.q99")
	s.click("", "queue://tenant.t042.q99")
	s.shows("There is no consumer")
	s.evaluate("history.back()")
	s.shows("1 to 50 of 100")
	s.until(`document.querySelector("input[type=search]").value === "tenant.*.q99" && location.hash.includes("sort=messages")`)

	s.click("//header", "Clients")
	s.shows("1 to 50 of 2,001")
	s.do(chromedp.KeyEvent("/"))
	s.until(`document.activeElement.type === "search"`)
	s.filter("Consumers", "worker-199")
	s.shows("1 to 10 of 10", "queue://"+tenant(consumers-1))
	s.click("//main", "Connections")
	s.shows("of 203")
	s.inspect("connections")
}

func (s *large) takeOnlyWhatIsShown() {
	messages := card("Messages")
	fill(s.sender, "orders", 60)
	s.sender.Send("/queue/orders", "tomorrow", "AMQ_SCHEDULED_DELAY:86400000")
	s.visit(pageOf("orders"))
	s.shows("order-024")
	for _, selector := range []string{"n = '7'", "n = = 7\r"} { // not yet browsed, and wrong
		s.filter("Messages", selector)
		s.isDisabled(messages, "Delete…")
		s.isDisabled(messages, "Choose all that match")
	}

	s.filter("Messages", "\r")
	s.press(row("order-001") + "//input")
	s.click(messages, "Next")
	s.shows("order-049", "0 chosen")
	s.isDisabled(messages, "Delete…")
	s.click(messages, "Next")
	s.shows("order-059")
	s.press(messages + "//thead//input")
	s.click(messages, "Delete…")
	s.shows("Delete the 10 chosen messages in orders?")
	s.confirm("Delete")
	s.shows("Deleted 10 messages.", "order-049") // and not an empty last page
	s.lacks("Replay…")

	s.filter("Messages", "n LIKE '4_'\r")
	s.shows("order-040")
	s.lacks("order-039")
	s.click(messages, "Choose all that match")
	s.shows("All 10 matching messages chosen")
	s.sender.Send("/queue/orders", "late", "n:42")
	s.click(messages, "Move…")
	s.confirm("Move", "to", "Queue://parked")
	s.shows("is not a queue or a topic")
	s.confirm("Move", "to", "parked ")
	s.shows("Moved 10 messages. queue://parked is a new queue.")
	expectBodies(s.t, s.c, "late", "orders", "--selector", "n LIKE '4_'")

	s.click("", "Pause")
	s.shows("is paused")
	s.click("", "Resume")
	s.click("", "Purge…")
	s.shows("Delete 41 messages in orders?", "1 scheduled message stays.")
	s.sender.Send("/queue/orders", "newcomer")
	s.confirm("Delete")
	s.shows("Deleted 41 messages. 1 scheduled message stays.")
	expectBodies(s.t, s.c, "newcomer", "orders")
}

func (s *large) readMessages() {
	s.click("", "Send…")
	s.fill("//form//*[@name='body']", `{"id":9007199254740993,"lines":[{"sku":"hat"}]}`)
	s.confirm("Send", "properties", "qty=10\rregion = us\rzip='007'\r"+markup[:8]+"x = "+markup)
	s.shows("Sent ID:")
	s.filter("Messages", "qty > 5 AND region = 'us' AND zip = '007'\r")
	s.lacks("newcomer")
	s.press(row("sku") + "//button")
	s.showsIn("//dialog", "qty int 10", "zip string 007", markup)
	s.until(`document.querySelector("pre").textContent.includes('\n  "id": 9007199254740993,\n')`)
	s.inspect("message")
	s.click("//dialog", "Download body")
	s.shows("Saved message-")

	s.do(chromedp.Reload()) // The address names the message.
	s.showsIn("//dialog", "qty int 10")
	s.evaluate("history.back()")
	s.until(`!document.querySelector("dialog") && scrollY === 0`)
}

func (s *large) followSchedules() {
	scheduled := card("Scheduled messages")
	s.visit(pageOf("orders"))
	s.showsIn(scheduled, "tomorrow")
	s.press(scheduled + "//thead//input")
	s.sender.Send("/queue/orders", "in an hour", "AMQ_SCHEDULED_DELAY:3600000")
	s.showsIn(scheduled+"//tbody/tr[1]", "in an hour")
	s.inspect("destination")
	s.click(scheduled, "Cancel…")
	s.confirm("Cancel messages")
	s.shows("Cancelled 1 message.", "in an hour")
	s.lacks("tomorrow")

	s.click("", "Remove…")
	s.shows("Remove queue://orders with 3 messages?")
	s.sender.Send("/queue/orders", "unseen")
	s.confirm("Remove")
	s.shows("has been sent messages since they were counted")
	s.click("//dialog", "Cancel")
	s.click("", "Remove…")
	s.confirm("Remove")
	s.shows(`"queue://orders" does not exist.`)
	s.lacks("in an hour")
}

func (s *large) replayDeadLetters() {
	for queue, count := range map[string]int{"payments": 3, "mail": 2} {
		fill(s.sender, queue, count)
		worker := stomptest.Dial(s.t, s.c.Leader().Address).Subscribe("/queue/"+queue, "ack:client-individual")
		for _, m := range worker.Receive([]string{"order-000", "order-001", "order-002"}[:count]...) {
			worker.Settle("NACK", m)
		}
		worker.Call("DISCONNECT")
	}
	s.visit("#/")
	s.click("//li[contains(., 'queue://payments has given up on 3 messages')]", "Show dead letters")
	groups := card("Dead letters")
	s.showsIn(groups+"//tbody/tr[1]", "queue://payments", " 3 ")
	s.showsIn(card("Messages"), "queue://mail")
	s.inspect("dead-letters")
	s.click(groups+row("payments"), "Replay…")
	s.confirm("Replay")
	s.shows("Replayed 3 messages.")
	expectBodies(s.t, s.c, "order-000 order-001 order-002", "payments")

	s.click(groups+row("mail"), "Show")
	s.press(row("order-000") + "//input")
	s.click(card("Messages"), "Move…")
	s.confirm("Move", "to", "second-look")
	s.shows("Moved 1 message.")
	s.click(groups+row("mail"), "Delete…")
	s.confirm("Delete")
	s.shows("Deleted 1 message.")
	s.visit(pageOf("second-look"))
	s.press(row("order-000") + "//input")
	s.click(card("Messages"), "Replay…")
	s.confirm("Replay")
	s.shows("Replayed 1 message.")
	expectBodies(s.t, s.c, "order-000", "mail")
}

func (s *large) removeMany() {
	s.visit("#/destinations")
	s.click("", "Send a message…")
	s.confirm("Send", "destination", "old."+markup, "body", markup)
	s.shows("is a new queue")
	fill(s.sender, "old.reports", 2)
	stomptest.Dial(s.t, s.c.Leader().Address).Subscribe("/queue/old.busy")
	s.filter("Destinations", "old.>")
	s.shows("1 to 3 of 3", markup)
	s.click("", "Remove those that match…")
	s.shows("Remove 2 destinations with 3 messages?", "still has a consumer")
	s.inspect("remove")
	s.confirm("Remove")
	s.shows("Removed 2 destinations.", "1 to 1 of 1")

	subscriber := stomptest.Dial(s.t, s.c.Leader().Address, "client-id:shop").Subscribe("/topic/prices", "activemq.subscriptionName:all")
	subscriber.Call("DISCONNECT")
	s.visit("#/clients?list=subscriptions")
	s.shows("offline")
	s.inspect("subscriptions")
	s.click("", "subscription://shop/all")
	s.click("", "Hand to user…")
	s.confirm("Hand over", "user", "shop-v2")
	s.visit("#/clients?list=subscriptions")
	s.showsIn("//tbody", "shop-v2")
}

func (s *large) mendTheProblem() {
	s.visit("#/")
	s.showsIn(card("Problems")+"//li[contains(., 'zz.invoices')]", "is stuck", `(client id "billing") holds 20`)
	s.until(`document.querySelector("#health").className !== "badge good"`)
	s.inspect("overview")
	s.visit("#/destinations")
	s.showsIn("//tbody/tr[1]", "queue://zz.invoices stuck")
	s.inspect("destinations")
	s.visit("#/clients")
	s.showsIn("//tbody/tr[1]", "queue://zz.invoices stuck 20")
	s.inspect("consumers")
	s.visit("#/")
	s.click(card("Problems"), "Disconnect…")
	s.shows("gives 20 unacknowledged messages back")
	s.confirm("Disconnect")
	s.shows("queue://zz.invoices has no consumer")
}

func (s *large) failOver() {
	s.visit(pageOf("zz.invoices"))
	const burst = `document.querySelectorAll(".chart")[1]?.ariaLabel?.match(/In [1-9]/)`
	s.until(burst)
	lost := s.c.KillLeader() // which served the page
	s.shows(s.c.Leader().Name + " leads · 2 of 3 nodes up")
	subscribe(s.t, s.c)
	s.visit("#/")
	s.shows(lost.Name+" does not answer", "would stop if one more failed", "Consumers 2,000")
	s.visit(pageOf("zz.invoices"))
	s.until(burst) // The new leader has the past that it never saw.

	s.click("//header", "Cluster")
	s.click(row("follower"), "Safe to restart?")
	s.shows("is not safe to restart")
	s.inspect("cluster")
	successor := s.c.Followers()[0].Name
	s.click("", "Make leader…")
	s.confirm("Hand over")
	s.shows(fmt.Sprint(successor, " leads"))
	s.click("", "Remove…")
	s.confirm("Remove")
	s.shows("2 of 2 nodes up")

	s.visit("#/destinations")
	s.shows("queue://zz.invoices")
	s.evaluate("scrollTo(0, 1500)")
	for _, n := range s.c.Nodes {
		n.Kill()
	}
	s.showsIn("//*[@id='top']", "No answer", "The figures shown are stale")
	s.until(`scrollY > 0 && document.querySelector("#trouble").getBoundingClientRect().top >= 0 && getComputedStyle(document.querySelector("section")).opacity < 1`)
	s.inspect("stale")
}
