package broker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/broker"
)

// Consumers with and without selectors come, go and give messages back at random.
// Every message must be settled exactly once, and each group in order.
func TestRandomConsumersSettleEverythingOnceAndGroupsInOrder(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			n := start(t, func(c *broker.Config) { c.Limits.PageSize = 5 })
			w := &workers{client: connect(t, n, broker.Client{MaxUnsettled: int(seed % 2 * 5)}), random: rand.New(rand.NewPCG(seed, 0)), held: map[*broker.Consumer][]broker.Delivery{}}
			w.exclusives = seed%4 >= 2
			w.consumers = append(w.consumers, w.consume("q", 1)) // it takes anything, and never closes
			for range 1500 {
				w.act()
			}
			// Nothing new may wake the consumers that are left, so a message that dispatch overlooked stays unsettled.
			for len(w.settled) < w.sent {
				for _, consumer := range w.consumers {
					for len(w.held[consumer]) > 0 {
						w.answer(consumer)
					}
				}
				if len(w.settled) < w.sent {
					w.receive(within(t, w.deliveries))
				}
			}
		})
	}
}

type workers struct {
	*client
	random    *rand.Rand
	consumers []*broker.Consumer
	held      map[*broker.Consumer][]broker.Delivery
	// exclusives allows exclusive consumers, who take groups over whatever their owners still hold.
	exclusives  bool
	sent        int
	settled     map[int]bool
	lastOfGroup map[string]int
}

func (w *workers) act() {
	for len(w.deliveries) > 0 {
		w.receive(<-w.deliveries)
	}
	switch roll := w.random.IntN(100); {
	case roll < 30:
		w.sent++
		kind := w.random.IntN(12)
		options := []option{property("odd", strconv.Itoa(kind%2)), priority(uint8(kind % 3))}
		if kind < 6 {
			options = append(options, group(strconv.Itoa(kind)))
		}
		w.post("q", strconv.Itoa(w.sent), options...)
	case roll < 40:
		w.sync()
	case roll < 44 || len(w.consumers) == 1:
		options := broker.Subscription{Selector: []string{"", "", "odd = 0", "odd = 1"}[w.random.IntN(4)], Priority: w.random.IntN(2)}
		options.Exclusive = w.exclusives && options.Selector == "" && w.random.IntN(8) == 0
		w.consumers = append(w.consumers, w.consume([]string{"q", "*"}[w.random.IntN(2)], 1+w.random.IntN(4), options))
	case roll < 47:
		w.close(1 + w.random.IntN(len(w.consumers)-1))
	default:
		w.answer(w.consumers[w.random.IntN(len(w.consumers))])
	}
}

func (w *workers) receive(d broker.Delivery) { w.held[d.Consumer] = append(w.held[d.Consumer], d) }

func (w *workers) close(i int) {
	w.consumers[i].Close(broker.AllSeen)
	w.consumers = slices.Delete(w.consumers, i, i+1)
}

func (w *workers) answer(consumer *broker.Consumer) {
	if len(w.held[consumer]) == 0 {
		return
	}
	d := w.held[consumer][0]
	w.held[consumer] = w.held[consumer][1:]
	if d.Message.GroupID == "" && w.random.IntN(4) == 0 {
		must(w.t, consumer.Return(broker.One(d.Tag), []broker.Outcome{broker.Failed, broker.Released}[w.random.IntN(2)], "", nil))
		return
	}
	w.settle(d)
}

func (w *workers) settle(d broker.Delivery) {
	if w.settled == nil {
		w.settled, w.lastOfGroup = map[int]bool{}, map[string]int{}
	}
	number, _ := strconv.Atoi(string(d.Message.Body))
	if g := d.Message.GroupID; w.settled[number] || g != "" && !w.exclusives && number < w.lastOfGroup[g] {
		w.t.Fatalf("message %d of group %q came twice, or after %d", number, g, w.lastOfGroup[g])
	}
	w.settled[number], w.lastOfGroup[d.Message.GroupID] = true, number
	if w.random.IntN(8) == 0 {
		tx, err := w.Begin()
		must(w.t, err)
		must(w.t, d.Consumer.Ack(broker.One(d.Tag), tx))
		if w.random.IntN(2) == 0 {
			must(w.t, tx.Commit())
			return
		}
		tx.Rollback()
	}
	ack(w.t, d)
}
