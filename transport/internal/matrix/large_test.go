package matrix

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// counting is text of at least that size in which no stretch repeats, so that a misplaced piece shows.
func counting(size int, word string) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprint(&text, i, word)
	}
	return text.String()
}

// withBudgets runs a test with plenty of memory, and with none left for input or output.
// Then it checks that all was given back.
func withBudgets(t *testing.T, test func(t *testing.T, s *site, sizes []int)) {
	for name, sizes := range map[string][]int{"plenty": {700 << 10, serve.LargeFrame + 99}, "starved": {20 << 10, 200 << 10, 600 << 10}} {
		budget, taken := memory.New(256<<20, t.TempDir()), int64(0)
		if name == "starved" {
			taken = budget.Limit()
		}
		budget.Input().Count(taken)
		budget.Output().Count(taken)
		t.Run(name, func(t *testing.T) { test(t, start(t, func(c *broker.Config) { c.Memory = budget }), sizes) })
		harness.Eventually(t, func() error {
			runtime.GC() // It closes the spools of topic messages.
			if usage := budget.Usage(); usage != (memory.Usage{Input: taken, Output: taken}) {
				return fmt.Errorf("%s: %+v is in use, beside %d of each pool", name, usage, taken)
			}
			return nil
		})
	}
}

func exchangeLarge(t *testing.T, sender, receiver client, d message.Destination, sizes []int) {
	t.Helper()
	receiver.subscribe(d)
	for _, size := range sizes {
		for _, l := range []letter{
			{body: counting(size, "\x00\xff")},
			{body: counting(size, "é世"), text: true, contentType: "text/plain"},
			{body: counting(size, "🚢"), text: true, contentType: "text/plain"},
		} {
			l.priority, l.properties = message.DefaultPriority, map[string]string{"after": "the content"}
			sender.send(d, l)
			expect(t, receiver, l)
		}
	}
}

func TestLargeBodiesBetweenEveryPair(t *testing.T) {
	withBudgets(t, func(t *testing.T, s *site, sizes []int) {
		eachPair(t, func(t *testing.T, from, to protocol) {
			sender := s.client(t, from, "tcp")
			exchangeLarge(t, sender, s.client(t, to, "tcp"), fresh(message.Topic), sizes[len(sizes)-1:])
			if to.name != "mqtt" {
				exchangeLarge(t, sender, s.client(t, to, "tcp"), fresh(message.Queue), sizes)
			}
		})
		for _, p := range []protocol{stompProtocol, mqttProtocol, amqpProtocol} {
			t.Run(p.name+" over ws", func(t *testing.T) {
				exchangeLarge(t, s.client(t, p, "ws"), s.client(t, p, "ws"), fresh(message.Topic), sizes[len(sizes)-1:])
			})
		}
	})
}

func TestLargeMaps(t *testing.T) {
	withBudgets(t, func(t *testing.T, s *site, sizes []int) {
		d, text := fresh(message.Topic), counting(sizes[len(sizes)-1], " ")
		java, native, flat := connectOpenWire(t, s.dial(t, "tcp", "")), connectAMQP(t, s.dial(t, "tcp", ""), nil), s.client(t, stompProtocol, "tcp")
		for _, receiver := range []client{java, native, flat} {
			receiver.subscribe(d)
		}
		body := message.AppendProperties(nil, message.Properties{{Name: "k", Value: message.String(text)}})
		for _, send := range []func(){
			func() { java.sendRaw(d, &message.Message{Kind: message.MapBody, Body: body}) },
			func() { native.sendRaw(d, &amqp.Message{Value: map[string]any{"k": text}}) },
		} {
			send()
			entries, _ := native.receiveRaw().Value.(map[string]any)
			if string(must(neutralBody(java.receiveRaw()))(t)) != string(body) || entries["k"] != text || flat.receive().body != `{"k":"`+text+`"}` {
				t.Fatal("the map did not arrive as it was sent")
			}
		}
	})
}
