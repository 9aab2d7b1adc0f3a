package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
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
		{"topic://mail", existing, "does not name a queue"},
		{"a,b c.>", nil, "[queue://a queue://b]"},
	} {
		m := &migration{Config: Config{Queues: strings.Fields(c.wanted)}}
		if got := fmt.Sprint(m.choose(c.existing)); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.wanted, got, c.want)
		}
	}
}

func TestEveryRunGivesAMessageTheSameIdentity(t *testing.T) {
	queue, topic := message.Destination{Kind: message.Queue, Name: "q"}, message.Destination{Kind: message.Topic, Name: "t"}
	var w codec.Message
	if err := new(codec.Converter).ToWire(&message.Message{
		Origin: message.OpenWire, Producer: "ID:old:1:2", Sequence: 3, Destination: topic,
		Properties: message.Properties{{Name: message.ScheduledRepeat, Value: message.Int(5)}},
	}, codec.MaxVersion, &w); err != nil {
		t.Fatal(err)
	}
	for _, run := range []string{"first", "second"} {
		m := (&target{producer: codec.ProducerID{Connection: run}}).pack(&w, queue).message
		const want = "ID:old:1:2:3 queue://q topic://t [{migrated_AMQ_SCHEDULED_REPEAT 5} {_AMQ_DUPL_ID ID:old:1:2:3}]"
		if got := fmt.Sprintln(m.MessageID(), m.Destination, m.OriginalDestination, m.Properties); got != want+"\n" || m.Producer != run+":0:0" {
			t.Errorf("%s run: got %s from %s", run, got, m.Producer)
		}
	}
}
