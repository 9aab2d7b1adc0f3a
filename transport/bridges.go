package transport

import (
	"slices"

	"github.com/ferrymq/ferry/transport/bridge"
	"github.com/ferrymq/ferry/transport/internal/openwire"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Bridges returns the node's bridges to other brokers, which run during Serve.
func (s *Server) Bridges() *bridge.Network { return s.bridges }

// protocolsWithBridges has OpenWire pass other brokers on to the bridges.
func (s *Server) protocolsWithBridges() []serve.Protocol {
	list := slices.Clone(protocols)
	for i := range list {
		if list[i].Name == openwire.Protocol.Name {
			list[i] = openwire.WithBridges(s.bridges.Accept)
		}
	}
	return list
}
