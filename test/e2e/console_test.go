//go:build external

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/harness"
)

var consoleShots = flag.String("screenshots", "", "a directory in which to save pictures of the console")

// consoleTab is a page in headless Chromium. Its test fails on any script error or breach of the page's policy.
type consoleTab struct {
	t   *testing.T
	ctx context.Context
}

func consoleOpen(t *testing.T, url string) consoleTab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WindowSize(1280, 1000),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watcher sync.WaitGroup
	t.Cleanup(func() { closeTab(); stopBrowser(); watcher.Wait() })
	messages := chromedp.Console(ctx)
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// A request to a lost node fails, and so does one from a removed node's page.
			if m.Source != "network" && !strings.Contains(m.Text, "CORS policy") && (m.IsException() || m.Type == "error") {
				t.Errorf("the page reports: %s", m)
			}
		}
	})
	tab := consoleTab{t, ctx}
	tab.do(chromedp.Navigate(url))
	return tab
}

func (tab consoleTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		tab.t.Fatalf("%v; the page says:\n%s", err, tab.evaluate("document.body.innerText"))
	}
}

func (tab consoleTab) evaluate(expression string) string {
	tab.t.Helper()
	result, err := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

func (tab consoleTab) await(wanted ...string) {
	tab.t.Helper()
	harness.Eventually(tab.t, func() error {
		text, err := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return errors.Join(err, adminLacks(text, wanted...)) // It fails while another page loads.
	})
}

// click presses the button or link with that label, inside what the XPath within names.
func (tab consoleTab) click(within, label string) {
	tab.t.Helper()
	tab.do(chromedp.Click(fmt.Sprintf(`(%s//*[self::button or self::a][.=%q])[1]`, within, label)))
}

// confirm fills a dialog's fields, given as names and values in turn, and submits it.
func (tab consoleTab) confirm(label string, fields ...string) {
	tab.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		tab.do(chromedp.SendKeys(fmt.Sprintf(`//dialog//*[@name=%q]`, fields[i]), fields[i+1]))
	}
	tab.click("//dialog", label)
}

func (tab consoleTab) shoot(name string) {
	tab.t.Helper()
	if *consoleShots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, media); err != nil {
			tab.t.Fatal(err)
		}
		picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*consoleShots, name+"-"+scheme+".png"), picture, 0o600)
		}
		if err != nil {
			tab.t.Fatal(err)
		}
	}
}

func TestConsoleActsOnMessagesAndOutlivesItsNode(t *testing.T) {
	const markup = `<img src=x onerror="window.hacked=1"><b>bold</b>`
	c := harness.Start(t, harness.Options{Nodes: 3})
	leader := c.Leader()
	adminSend(t, leader, markup, markup, 4)
	adminSend(t, leader, "orders", markup, 9, markup, markup)
	adminSend(t, leader, "orders", "tomorrow", 4, "AMQ_SCHEDULED_DELAY", 86_400_000)
	for i := range 30 {
		adminSend(t, leader, "orders", fmt.Sprintf("order-%02d", i), 4, "n", i)
	}
	tab := consoleOpen(t, "http://"+leader.AdminAddress+"/")
	noMarkup := func() {
		t.Helper()
		adminEqual(t, tab.evaluate(`[window.hacked, document.querySelectorAll("main img, dialog img, b").length]`), ",0")
	}
	tab.await(leader.Name+" leads · 3 of 3 nodes up", "follower", "queue://"+markup, "Messages 32")
	noMarkup()
	tab.shoot("overview")

	tab.click("", "queue://orders")
	tab.await("no consumer", markup, "order-23", "tomorrow")
	tab.shoot("destination")
	tab.do(chromedp.Click(`(//section[@aria-label="Messages"]//tbody//button)[1]`))
	tab.await("Properties", "Download body")
	noMarkup()
	tab.shoot("message")
	tab.click("//dialog", "Close")
	tab.click("", "Next")
	tab.await("order-29")

	tab.do(chromedp.SendKeys(`//input[@aria-label="Selector for messages"]`, "n >= 28\r"))
	tab.await("all messages that match")
	tab.click("", "Move…")
	tab.confirm("Move", "to", "parked")
	tab.await("Moved 2 messages.", "No messages.")
	adminEqual(t, adminBodies(t, c, "browse", "parked"), "order-28 order-29")
	tab.click("", "Cancel…")
	tab.confirm("Cancel messages")
	tab.await("Cancelled 1 message.")
	tab.click("", "Pause")
	tab.await("Resume", "is paused")

	leader.Kill()
	tab.await(c.Leader().Name + " leads · 2 of 3 nodes up")
	tab.click("", "Resume")
	tab.await("Resumed queue://orders.")
	tab.click("", "Purge…")
	tab.confirm("Delete")
	tab.await("Deleted 29 messages.")
	tab.click("", "Send…")
	tab.confirm("Send", "body", "by hand", "properties", "via=console")
	tab.await("Sent ID:")
	adminEqual(t, adminBodies(t, c, "browse", "orders", "--selector", "via = 'console'"), "by hand")

	refused := adminNext(t, adminConsume(t, c, markup, "/queue/orders"))
	tab.click("", "Clients")
	tab.await("stomp", markup)
	noMarkup()
	tab.shoot("clients")
	if err := refused.Nack(t.Context()); err != nil {
		t.Fatal(err)
	}
	tab.click("", "Overview")
	tab.await("unreachable", "ActiveMQ.DLQ")
	tab.click(`//tr[.//*="follower"]`, "Safe to restart?")
	tab.await("is not safe to restart")
	successor := c.Followers()[0].Name
	tab.click("", "Make leader")
	tab.confirm("Hand over")
	tab.await(successor + " leads")
	tab.click("", "Remove")
	tab.confirm("Remove")
	tab.await("2 of 2 nodes up")
	tab.click("", "queue://ActiveMQ.DLQ")
	tab.do(chromedp.Click(`//input[@type="checkbox"]`))
	tab.click("", "Replay…")
	tab.confirm("Replay")
	tab.await("Replayed 1 message.")
	tab.click("", "Transactions")
	tab.await("No branch is waiting")
}

func TestConsoleAsksForALoginAndShowsOnlyWhatTheUserMaySee(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: adminUsers(), Env: []string{"FERRY_USER=root", "FERRY_PASSWORD=sesame"}})
	c.Ferry("send", "payroll", "secret")
	c.Ferry("send", "shop.orders", "hat")
	tab := consoleOpen(t, "http://"+c.Leader().AdminAddress+"/")
	tab.confirm("Sign in", "user", "reader", "password", "sesam")
	tab.await("password is wrong")
	tab.shoot("login")
	tab.confirm("Sign in", "password", "e")
	tab.await("queue://shop.orders", "Sign out")
	if text := tab.evaluate("document.body.innerText"); strings.Contains(text, "payroll") {
		t.Fatalf("reader sees:\n%s", text)
	}
	tab.click("", "queue://shop.orders")
	tab.click("", "Purge…")
	tab.confirm("Delete")
	tab.await("admin right")
}
