// Package bridge joins a cluster to other brokers, ActiveMQ's or ferry's, by ActiveMQ's own bridge protocol.
//
// A link is one connection to another broker. Its announcer tells that broker who consumes here, its receiver stores
// what arrives, and its forwarder takes messages for the consumers over there and sends them. The package is a client
// of the broker, and runs only on the leader. docs/networks.md has the rules.
package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// Network is a node's bridges: those that it dials while it leads, and those that other brokers dial.
type Network struct {
	host   *host.Host
	logger *slog.Logger

	mu      sync.Mutex
	configs []Config
	term    *term // nil unless this node leads
}

// New returns a network that dials nothing yet. A nil host is the real machine.
func New(on *host.Host, logger *slog.Logger) *Network { return &Network{host: on, logger: logger} }

// Check says what is wrong with a list of bridges.
func Check(configs []Config) error {
	for i, c := range configs {
		if err := c.Check(); err != nil {
			return fmt.Errorf("bridge %q: %w", c.Name, err)
		}
		if slices.ContainsFunc(configs[:i], func(other Config) bool { return other.Name == c.Name }) {
			return fmt.Errorf("two bridges have the name %q", c.Name)
		}
	}
	return nil
}

// Configure sets the bridges to dial, which have passed Check. Those that have not changed stay connected.
func (n *Network) Configure(configs []Config) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.configs = configs; n.term != nil {
		n.term.configure(configs)
	}
}

// Start runs the bridges of a broker until that is done. The function that it returns waits for them to end.
func (n *Network) Start(b *broker.Broker) (wait func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	t := &term{host: n.host, broker: b, logger: n.logger, ctx: ctx, diallers: map[string]*dialler{}, hub: newHub(), records: map[string]*record{}}
	b.IdentifyMessagesBy(peer.Identifier(b.BrokerID()))
	n.term = t
	t.configure(n.configs)
	return func() {
		n.mu.Lock()
		n.term = nil
		n.mu.Unlock()
		cancel()
		t.running.Wait()
	}
}

func (n *Network) current() *term {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.term
}

// term is the network during one spell of leadership.
type term struct {
	host     *host.Host
	broker   *broker.Broker
	logger   *slog.Logger
	ctx      context.Context
	running  sync.WaitGroup
	diallers map[string]*dialler // by name, under the network's lock
	hub      *hub
	seen     recentIDs // of the topic messages that have arrived

	recordsMu sync.Mutex
	records   map[string]*record
}

func (t *term) configure(configs []Config) {
	for name, d := range t.diallers {
		if !slices.ContainsFunc(configs, func(c Config) bool { return reflect.DeepEqual(c, d.config) }) {
			d.stop()
			delete(t.diallers, name)
		}
	}
	for _, c := range configs {
		if t.diallers[c.Name] == nil {
			t.diallers[c.Name] = t.dial(c)
		}
	}
}
