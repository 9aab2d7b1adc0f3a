package bridge_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
)

func TestLargeBodiesCrossInPieces(t *testing.T) {
	t.Parallel()
	// No frame of these sizes fits this budget, so they can cross only if they are streamed.
	budget := memory.New(8<<20, t.TempDir())
	small := func(c *broker.Config) { c.Memory = budget }
	a, b := newSite(t, small), newSite(t, small)
	a.dial(b.address)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for queue, way := range map[string][2]*site{"out": {a, b}, "back": {b, a}} {
		sender, received := way[0].client(""), way[1].subscribe(queue)
		for word, headers := range map[string][]client.Header{"\x00\xff": nil, "é世": {client.Text()}, "🚢": {client.Text()}} {
			var body []byte
			for i := 0; len(body) < 700<<10; i++ {
				body = fmt.Append(body, i, word)
			}
			must(t, sender.Send(ctx, queue, body, append(headers, client.Header{Name: "after", Value: "the content"})...))
			m, err := received.Receive(ctx)
			must(t, err)
			if string(m.Body) != string(body) || m.Header("after") != "the content" {
				t.Errorf("%s, %q: %d bytes were sent, and %d others arrived", queue, word, len(body), len(m.Body))
			}
			must(t, m.Ack(ctx))
		}
	}
	a.server.Bridges().Configure(nil)
	harness.Eventually(t, func() error {
		if usage := budget.Usage(); usage != (memory.Usage{}) {
			return fmt.Errorf("%+v is still in use", usage)
		}
		return nil
	})
}
