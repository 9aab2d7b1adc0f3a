package node

import (
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// brokerSettings gives the settings of the newest file to the present broker, and to each later one.
type brokerSettings struct {
	mu      sync.Mutex
	newest  *config.Config
	current *broker.Broker
}

// start makes a term's broker. No reload can come between reading its settings and knowing of it.
func (s *brokerSettings) start(create func(broker.Config) *broker.Broker) *broker.Broker {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = create(s.newest.Broker)
	return s.current
}

// end lets go of a broker whose term is over.
func (s *brokerSettings) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = nil
}

func (s *brokerSettings) reload(next *config.Config) (func(), error) {
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.newest = next; s.current != nil {
			s.current.Reconfigure(next.Broker)
		}
	}, nil
}

func (n *node) reloadClientLimits(next *config.Config) (func(), error) {
	return n.clients.PrepareLimits(next.Transport)
}
