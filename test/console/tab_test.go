//go:build external

package console

import (
	"context"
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

var screenshots = flag.String("screenshots", "", "a directory in which to save pictures of each page, at two widths and in both themes")

const wide, narrow, tall = 1280, 390, 900

// tab is a page in headless Chromium. Its test fails on any script error or breach of the page's policy.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(wide, tall), chromedp.IgnoreCertErrors,
		chromedp.WSURLReadTimeout(harness.Patience), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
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
	b := tab{t, ctx}
	b.do(chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.evaluate("document.body.innerText"))
	}
}

func (b tab) evaluate(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// until waits for an expression to be true, and shows the page if it never is.
func (b tab) until(expression string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		failure, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("("+expression+`) ? "" : "the page says:\n" + document.body.innerText`))
		if err == nil && failure != "" { // It also fails while another page loads.
			return fmt.Errorf("%s is not true; %s", expression, failure)
		}
		return err
	})
}

// shows waits until the page has all the texts. Any white space counts as one blank.
func (b tab) shows(texts ...string) {
	b.t.Helper()
	b.showsIn("//body", texts...)
}

func (b tab) showsIn(within string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`%s?.innerText.replace(/\s+/g, " ").includes(%q)`, element(within), text))
	}
}

func (b tab) lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
	}
}

func element(xpath string) string {
	return fmt.Sprintf("document.evaluate(%q, document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue", xpath)
}

func card(title string) string { return fmt.Sprintf("//section[@aria-label=%q]", title) }
func row(text string) string   { return fmt.Sprintf("//tr[contains(., %q)]", text) }

func control(within, label string) string {
	return fmt.Sprintf(`(%s//*[self::button or self::a][.=%q])[1]`, within, label)
}

// press clicks what an XPath names, once a person could: rows move as figures change, so a click by position might miss.
func (b tab) press(xpath string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`((e) => e?.checkVisibility() && !e.disabled && (!document.querySelector("dialog[open]") || e.closest("dialog")) && (e.click(), true))(%s)`, element(xpath)))
}

func (b tab) click(within, label string) {
	b.t.Helper()
	b.press(control(within, label))
}

func (b tab) isDisabled(within, label string) {
	b.t.Helper()
	b.until(element(control(within, label)) + "?.disabled")
}

// fill replaces a field's text by typing.
func (b tab) fill(xpath, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`((e) => e?.checkVisibility() && (e.focus(), e.select(), true))(%s)`, element(xpath)))
	b.do(chromedp.KeyEvent("\b" + text))
}

func (b tab) filter(title, text string) {
	b.t.Helper()
	b.fill(card(title)+"//input[@type='search']", text)
}

// confirm fills a form's fields, given as names and values in turn, and submits it.
func (b tab) confirm(label string, fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.fill(fmt.Sprintf(`//form//*[@name=%q]`, fields[i]), fields[i+1])
	}
	b.click("(//dialog | //form[contains(@class, 'sign-in')])", label)
}

func (b tab) visit(view string) { b.evaluate(fmt.Sprintf("location.hash = %q", view)) }

func (b tab) resize(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, tall))
	b.until(fmt.Sprint("innerWidth === ", width))
}

// inspect checks that the page needs no sideways scrolling on a phone and has no markup of a client's, and takes its pictures.
func (b tab) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{narrow, wide} {
		b.resize(width)
		b.until(`[document.documentElement, ...document.querySelectorAll(".scroll, dialog")].every((e) => e.scrollWidth <= e.clientWidth + 1)`)
		b.until(`!window.hacked && !document.querySelector("main img, dialog img, b")`)
		for _, theme := range []string{"dark", "light"} {
			if *screenshots != "" {
				b.shoot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), theme)
			}
		}
	}
}

func (b tab) shoot(file, theme string) {
	b.t.Helper()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
	b.evaluate("scrollTo(0, 0)")
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(file, picture, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
