package codec

import (
	"reflect"
	"testing"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestAnAdvisoryTravelsAsItsDataStructure(t *testing.T) {
	queue := message.ParseDestination("a")
	for want, payload := range map[Object]advisory.Payload{
		&ConsumerInfo{ID: ConsumerID{"ID:c-1:1", 2, 3}, Destination: queue}:      {Consumer: &advisory.Consumer{ID: "ID:c-1:1:2:3", Destination: advisory.Name(queue)}},
		&RemoveInfo{ID: &ProducerID{"c", 2, 3}, LastDelivered: UnknownDelivered}: {Removed: &advisory.Removed{Producer: "c:2:3"}},
	} {
		var (
			m message.Message
			w Message
		)
		payload.Attach(&m)
		if err := new(Converter).ToWire(&m, 12, &w); err != nil || w.Kind != TypeMessage || w.Content != nil || !reflect.DeepEqual(w.Data, want) {
			t.Errorf("got %+v, %v", w.Data, err)
		}
	}
}
