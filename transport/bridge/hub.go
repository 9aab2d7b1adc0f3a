package bridge

import (
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// demand is a consumer or durable subscription, here or beyond a bridge. It never changes.
// One without destinations has gone.
type demand struct {
	key          demandKey
	destinations []message.Destination
	selector     string
	// path has the brokers that word of it has come through, starting with its own. It is empty for a local one.
	path []string
	// offline is set on a durable subscription without a consumer.
	offline bool
}

// demandKey has either a consumer, or a client id and a name.
type demandKey struct {
	link           string // empty for a local one
	consumer       codec.ConsumerID
	clientID, name string
	// virtual is set where it is wanted only to feed what the consumer names. ActiveMQ gives both the same id.
	virtual bool
}

func (k *demandKey) isDurable() bool { return k.name != "" }

func localDemand(d broker.Demand) *demand {
	return &demand{
		key:          demandKey{consumer: codec.ConsumerID{Value: int64(d.Consumer)}, clientID: d.ClientID, name: d.Durable},
		destinations: d.Destinations, selector: d.Selector, offline: d.Offline,
	}
}

// virtualDemand is the same demand for what feeds its destinations.
func virtualDemand(d broker.Demand) *demand {
	virtual := localDemand(d)
	virtual.key.virtual, virtual.destinations = true, d.Feeders
	return virtual
}

// hub passes what each link learns of its broker's consumers on to the other links.
type hub struct {
	mu      sync.Mutex
	demands map[*link]map[demandKey]*demand
	// proxies has the path of each temporary destination that stands in for one elsewhere.
	proxies map[message.Destination][]string
	// repliers has, by the id of an ActiveMQ, the one link that tells it of temporary destinations.
	repliers map[string]*link
}

func newHub() *hub {
	return &hub{demands: map[*link]map[demandKey]*demand{}, proxies: map[message.Destination][]string{}, repliers: map[string]*link{}}
}

func (h *hub) join(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for from, demands := range h.demands {
		for _, d := range demands {
			pass(d, from, l)
		}
	}
	h.demands[l] = map[demandKey]*demand{}
}

// leave withdraws the link's consumers. Its durable subscriptions go on collecting, so they are still wanted.
func (h *hub) leave(l *link) {
	l.forwarder.dropProxies()
	h.mu.Lock()
	defer h.mu.Unlock()
	demands := h.demands[l]
	delete(h.demands, l)
	for key := range demands {
		for to := range h.demands {
			if !key.isDurable() {
				pass(&demand{key: key}, l, to)
			}
		}
	}
}

func (h *hub) publish(from *link, d *demand) {
	h.mu.Lock()
	defer h.mu.Unlock()
	demands := h.demands[from]
	if demands == nil {
		return
	}
	if demands[d.key] = d; len(d.destinations) == 0 {
		delete(demands, d.key)
	}
	for to := range h.demands {
		pass(d, from, to)
	}
}

func pass(d *demand, from, to *link) {
	if from.conn.Broker.ID != to.conn.Broker.ID {
		to.session.Then(func() error { return to.observe(d) })
	}
}

// carriesReplies reports whether l is to announce temporary destinations. A recent ActiveMQ stops
// a bridge that subscribes to one that another of its bridges has created.
func (h *hub) carriesReplies(l *link) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := l.conn.Broker.ID
	if other := h.repliers[id]; other == nil || other.session.Link() == l.session.Link() {
		h.repliers[id] = l
	}
	return l.conn.Broker.Ferry || h.repliers[id] == l
}

func (h *hub) stopCarryingReplies(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.repliers[l.conn.Broker.ID] == l {
		delete(h.repliers, l.conn.Broker.ID)
	}
}

// setProxy notes the path of a temporary destination, or with none that it is gone.
// It reports false for one that another link stands in for.
func (h *hub) setProxy(d message.Destination, path []string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case path == nil:
		delete(h.proxies, d)
	case h.proxies[d] != nil:
		return false
	default:
		h.proxies[d] = path
	}
	return true
}

func (h *hub) pathOf(temporary message.Destination) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.proxies[temporary]
}

// bridgesWith says which way messages follow their consumers between this broker and the one with that id.
func (h *hub) bridgesWith(id string) (b intake.Bridges) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.demands {
		if l.conn.Broker.ID != id || l.options.StaticBridge {
			continue
		}
		b.Inward = b.Inward || l.receives
		if l.forwards {
			b.Outward = append(b.Outward, l.session.Link())
		}
	}
	return b
}
