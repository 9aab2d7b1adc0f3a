package openwire

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// Well-formed commands in a senseless order are each answered, and leave the broker serving.
func TestCommandsInAnyOrder(t *testing.T) {
	s := start(t)
	for seed := range uint64(4) {
		t.Log("seed", seed)
		r := &randomClient{client: s.connect(), random: rand.New(rand.NewPCG(seed, 0)), received: []codec.MessageID{{}}}
		for i := range 1500 {
			if command := r.next(); i%10 > 0 {
				r.post(command)
			} else {
				r.request(&codec.FlushCommand{})
				r.noteDeliveries()
			}
		}
		r.logOut()
	}
	s.connect().send("afterwards", "fine")
	s.expectQueue("afterwards", "fine")
}

type randomClient struct {
	*client
	random   *rand.Rand
	received []codec.MessageID
}

func oneOf[T any](r *randomClient, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *randomClient) noteDeliveries() {
	for _, o := range r.backlog {
		if dispatch, ok := o.(*codec.MessageDispatch); ok && dispatch.Message != nil {
			r.received = append(r.received, dispatch.Message.(*codec.Message).ID)
		}
	}
	r.backlog, r.received = nil, r.received[max(len(r.received)-12, 0):]
}

func (r *randomClient) next() codec.Command {
	consumer := codec.ConsumerID{Connection: r.id, Session: r.random.Int64N(2), Value: r.random.Int64N(2)}
	destination := oneOf(r, queue("a"), queue("a"), queue("b"), queue("a,topic://t"), queue(">"), queue(""), message.Destination{},
		message.Destination{Kind: message.Topic, Name: "t"}, message.Destination{Kind: message.TempQueue, Name: "temp"},
		temporaryAdvisories(r.client).Destination)
	tx := oneOf(r, codec.TransactionID{}, codec.TransactionID{}, local(1), codec.TransactionID{Kind: codec.TypeXATransactionID, Global: []byte{1}})
	number := oneOf[int32](r, -1, 0, 1, 2, 3, math.MaxInt32)
	m := r.message("", "body")
	m.Destination, m.Transaction, m.Priority = destination, tx, uint8(r.random.Uint32())
	ack := &codec.MessageAck{
		Consumer: consumer, Kind: uint8(r.random.IntN(8)), Transaction: tx, Count: number,
		First: oneOf(r, codec.MessageID{}, oneOf(r, r.received...)), Last: oneOf(r, r.received...),
	}
	return oneOf[codec.Command](r, m, m, m, ack, ack, ack, ack, step(tx, codec.Begin), step(tx, uint8(r.random.IntN(9))),
		&codec.ConsumerInfo{ID: consumer, Destination: destination, Prefetch: number, Browser: number == 3, SubscriptionName: oneOf(r, "", "", "s")},
		&codec.ConsumerControl{Consumer: consumer, Prefetch: number},
		&codec.MessagePull{Consumer: consumer, Timeout: oneOf[int64](r, -1, 0, 1, math.MaxInt64)},
		&codec.ProducerInfo{ID: r.producerID(), Destination: destination, WindowSize: number},
		&codec.DestinationInfo{Destination: destination, Operation: oneOf[uint8](r, 0, 0, 0, 1, 2)},
		&codec.RemoveInfo{ID: oneOf[codec.Object](r, &consumer, &codec.SessionID{Value: 1}, nil), LastDelivered: oneOf(r, -2, math.MaxInt64, ack.Last.BrokerSequence)},
		&codec.RemoveSubscriptionInfo{Name: "s"},
	)
}
