package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func TestChoosingQueues(t *testing.T) {
	existing := []string{"orders.us", "ActiveMQ.DLQ", "orders.eu", "mail"}
	for _, c := range []struct {
		wanted   string
		existing []string
		want     string
	}{
		{"", existing, "[queue://mail queue://orders.eu queue://orders.us queue://ActiveMQ.DLQ]"},
		{"orders.* orders.eu", existing, "[queue://orders.eu queue://orders.us]"},
		{"male", existing, "there is no queue male"},
		{"topic://mail subscription://a/b", existing, "[] <nil>"},
		{"temp-queue://mail", existing, "does not name a queue"},
		{"a,b c.>", nil, "[queue://a queue://b]"},
	} {
		choice, err := parseChoice(strings.Fields(c.wanted))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(choice.ofQueues(c.existing))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.wanted, got, c.want)
		}
	}
}

func TestARepeatingJobKeepsTheFiringsThatItHasLeft(t *testing.T) {
	const sent, delay, period = 1_000_000, 500, 10_000
	j := scheduled{parcel: parcel{message: &message.Message{Timestamp: sent}}, delay: delay, period: period, repeat: 5}
	for due, want := range map[int64]int64{
		sent + delay: 5, sent + delay - 15: 5, sent + delay + period - 15: 4, sent + delay + 2*period + 900: 3, sent + delay + 9*period: 0,
	} {
		if got := j.remainingAt(due); got != want {
			t.Errorf("due at %d: %d more, want %d", due, got, want)
		}
	}
}
