package admin_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// startWithBudget checks in the end that all of the budget was given back.
func startWithBudget(t *testing.T, limit int64) *fixture {
	budget := memory.New(limit, t.TempDir())
	f := start(t, func(c *broker.Config) { c.Memory = budget })
	t.Cleanup(func() {
		harness.Eventually(t, func() error {
			if usage := budget.Usage(); usage != (memory.Usage{}) {
				return fmt.Errorf("%+v is still in use", usage)
			}
			return nil
		})
	})
	return f
}

// counting is text in which no stretch repeats, so that a misplaced piece shows.
func counting(size int, word string) (text []byte) {
	for i := 0; len(text) < size; i++ {
		text = fmt.Append(text, i, word)
	}
	return text
}

func (f *fixture) firstID(queue string) string {
	f.t.Helper()
	f.must(f.session.Sync(f.t.Context()))
	page, err := f.Browse(f.t.Context(), api.Query{Destination: queue})
	f.must(err)
	return page.Items[0].ID
}

func TestLargeBodiesComeOutWholeAndGoBackIn(t *testing.T) {
	f := startWithBudget(t, memory.MinLimit)
	text, binary, plain := counting(1200<<10, "é世🚢\"\n<"), counting(1200<<10, "\xff"), counting(1200<<10, " ")
	for name, c := range map[string]struct {
		kind         message.BodyKind
		stored, flat []byte
	}{
		"text":   {message.TextBody, text, text},
		"bytes":  {message.BytesBody, binary, binary},
		"object": {message.ObjectBody, plain, plain},
		"map":    {message.MapBody, message.AppendProperties(nil, message.Properties{{Name: "k", Value: message.String(string(plain))}}), fmt.Appendf(nil, `{"k":"%s"}`, plain)},
	} {
		f.store(name, message.Message{Kind: c.kind, Body: c.stored})
		shown, err := f.Message(t.Context(), name, f.firstID(name))
		f.must(err)
		if start := append([]byte(shown.Body), shown.Binary...); len(start) < 1<<20-4 || !bytes.HasPrefix(c.flat, start) || !shown.Truncated || shown.BodySize != int64(len(c.stored)) {
			t.Errorf("%s: %d of %d bytes are shown, truncated %v", name, len(start), shown.BodySize, shown.Truncated)
		}
		var downloaded, exported bytes.Buffer
		f.must(f.Body(t.Context(), name, shown.ID, &downloaded))
		_, err = f.Export(t.Context(), report.Search{Destination: name}, false, &exported)
		f.must(err)
		line, err := api.ParseLine(exported.Bytes())
		f.must(err)
		line.Destination = "queue://copy"
		_, err = f.Import(t.Context(), api.Import{Key: name, Lines: []api.Line{line}})
		f.must(err)
		if _, received := f.get("/api/message/copy?type=queue"); !bytes.Equal(downloaded.Bytes(), c.flat) || !bytes.Equal(received, c.flat) {
			t.Errorf("%s: of %d bytes, %d were downloaded and %d received after an import", name, len(c.flat), downloaded.Len(), len(received))
		}
	}
}

func TestWhatCannotFitInMemoryIsRefusedByName(t *testing.T) {
	f := startWithBudget(t, 8<<20)
	text := string(counting(1500<<10, " "))
	f.store("q", message.Message{Kind: message.MapBody, Body: message.AppendProperties(nil, message.Properties{{Name: "k", Value: message.String(text)}})})
	id := f.firstID("q")
	_, sending := f.Send(t.Context(), api.Send{Content: api.Content{Destination: "q", Body: text}})
	_, importing := f.Import(t.Context(), api.Import{Key: "k", Destinations: []string{"q"}, Largest: len(text)})
	_, exporting := f.Export(t.Context(), report.Search{Destination: "q"}, false, new(bytes.Buffer))
	_, received := f.get("/api/message/q?type=queue")
	for i, refusal := range []any{sending, importing, exporting, f.Body(t.Context(), "q", id, new(bytes.Buffer)), string(received)} {
		if !strings.Contains(fmt.Sprint(refusal), "over half of max_memory") {
			t.Errorf("request %d was answered with %.200v", i, refusal)
		}
	}
	if status, _ := f.get("/api/v1/message?destination=q&id=" + id); status != http.StatusOK {
		t.Errorf("the message is shown with status %d", status)
	}
}
