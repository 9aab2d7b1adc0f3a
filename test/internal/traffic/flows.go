package traffic

import (
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/settings"
	model "github.com/ferrymq/ferry/fsm/message"
)

// Flow is a producer, and the consumers of what it sends.
type Flow string

// The flows that cover the protocols.
const (
	Priorities   Flow = "priorities"   // Go client → backlog → STOMP, which lags behind
	Transactions Flow = "transactions" // STOMP → work → STOMP transactions → left → AMQP, and right → STOMP
	Topic        Flow = "topic"        // AMQP, with duplicate ids → a durable STOMP subscription, and a stored MQTT session
	ExactlyOnce  Flow = "QoS 2"        // MQTT → misc → STOMP
	XA           Flow = "XA"           // OpenWire → orders → OpenWire transactions, local and XA → invoices → OpenWire
	DeadLetters  Flow = "dead letters" // OpenWire → risky → OpenWire, which crashes on some → dead letters → STOMP
)

// The flows that cover the broker's features, all by STOMP. They need Configure.
const (
	Schedules Flow = "schedules" // with a delay → later
	Groups    Flow = "groups"    // mostly in groups → PausedQueue, whose consumers share them out
	Routing   Flow = "routing"   // → fan, which forwards → fan.a and fan.b
	Limits    Flow = "limits"    // → narrow, which holds its producer back
	Moves     Flow = "moves"     // → ParkedQueue → the test's operator → MovedQueue
)

// Bridged is the flow to BridgedQueue, whose consumer is at the far cluster.
const Bridged Flow = "bridged"

// Protocols and Features list those flows.
var (
	Protocols = []Flow{Priorities, Transactions, Topic, ExactlyOnce, XA, DeadLetters}
	Features  = []Flow{Schedules, Groups, Routing, Limits, Moves}
)

// The queues that a test has to do something about.
const (
	PausedQueue  = "grouped" // may be paused for a while
	ParkedQueue  = "parked"
	MovedQueue   = "moved"
	BridgedQueue = "crossing"
)

// lagging are the queues in which a message may wait for long.
var lagging = []string{"cold", "backlog", "risky", "later"}

const (
	maxDeliveries  = 4
	groupConsumers = 3
)

// Config is what the nodes' config file must hold for the Protocols.
var Config = fmt.Sprintf("[policies.\"queue://risky\"]\nmax_deliveries = %d\n", maxDeliveries)

// Configure adds what all flows need to a broker's settings.
func Configure(c *broker.Config) {
	queue := func(name string) model.Destination { return model.Destination{Kind: model.Queue, Name: name} }
	c.Policies = append(c.Policies,
		broker.Policy{Match: queue("risky"), MaxDeliveries: maxDeliveries},
		broker.Policy{Match: queue("narrow"), MaxMessages: 1, WhenFull: broker.WhenFullHold})
	c.Routing.Forwards = append(c.Routing.Forwards,
		settings.Forward{From: queue("fan"), To: []settings.Target{{Destination: queue("fan.a")}, {Destination: queue("fan.b")}}})
}

func (t *Traffic) start(flow Flow) {
	switch flow {
	case Priorities:
		t.produce("go", sendByClient)
		t.consume("backlog", consumeSlowly)
	case Transactions:
		t.produce("stomp", sendBySTOMP(route{queue: "work"}))
		t.consume("work", moveInTransactions)
		t.consume("left", consumeByAMQP)
		t.consume("right", consumeQueue)
	case Topic:
		t.produce("amqp", sendByAMQP())
		t.consume("audit", consumeDurable)
		t.consume("device", consumeByMQTT)
	case ExactlyOnce:
		t.produce("mqtt", sendByMQTT())
	case XA:
		t.produce("shop", sendByOpenWire("orders"))
		t.consume("orders", moveByOpenWire())
		t.consume("invoices", consumeOnce())
	case DeadLetters:
		t.consume("risky", consumeRiskily(t.produce("gambler", sendByOpenWire("risky"))))
		t.consume(deadLetters, consumeQueue)
	case Schedules:
		t.startRoute(flow, route{queue: "later", headers: []string{"AMQ_SCHEDULED_DELAY", "1500"}, unordered: true}, "later")
	case Groups:
		t.produce(string(flow), sendBySTOMP(route{queue: PausedQueue, groups: 2 * groupConsumers}))
		for i := range groupConsumers {
			t.consume(fmt.Sprint(PausedQueue, i), consumeShared(PausedQueue))
		}
	case Routing:
		t.startRoute(flow, route{queue: "fan"}, "fan.a", "fan.b")
	case Limits:
		t.startRoute(flow, route{queue: "narrow"}, "narrow")
	case Moves:
		t.startRoute(flow, route{queue: ParkedQueue}, MovedQueue)
	case Bridged:
		t.produce(string(flow), sendBySTOMP(route{queue: BridgedQueue}))
		far := t.client(BridgedQueue)
		far.addresses = t.options.Far
		t.consumers.employ(far, consumeQueue)
	}
}

// startRoute employs a STOMP producer, and a consumer for each queue in which its messages arrive.
func (t *Traffic) startRoute(flow Flow, r route, arrivesIn ...string) {
	r.arrivesIn = arrivesIn
	t.produce(string(flow), sendBySTOMP(r))
	for _, queue := range arrivesIn {
		t.consume(queue, consumeQueue)
	}
}
