package openwire

import (
	"errors"
	"strings"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// otherBroker ends the serving of a client, because the connection is another broker's.
type otherBroker struct{ peer.Broker }

func (*otherBroker) Error() string { return "the client is a broker" }

func (c *connection) meetBroker(info *codec.BrokerInfo) error {
	if c.login != nil || !info.NetworkConnection || c.accept == nil {
		return errors.New("only a bridge may send BrokerInfo, and only before it logs in")
	}
	return &otherBroker{peer.BrokerOf(info)}
}

// handOver lets the bridges serve the connection to its end, if cause says that it is theirs.
func (c *connection) handOver(cause error) bool {
	other, ok := errors.AsType[*otherBroker](cause)
	if ok {
		c.input.BeforeRead = nil
		c.accept(&peer.Conn{Conn: c.conn, Input: c.input, Terms: c.terms, Broker: other.Broker})
	}
	return ok
}

// errBridgeReplayed makes a bridge of ActiveMQ's start afresh. On a failover: URL it would otherwise
// come back to a new leader as a plain client, without saying that it is a bridge.
var errBridgeReplayed = errors.New("a bridge has to start again after a failover; maxReconnectAttempts=0 in its URL spares it this round")

// isReplayedBridge goes by the ids that ActiveMQ gives a bridge: FROM->TO-... and NAME_FROM_outbound.
func isReplayedBridge(info *codec.ConnectionInfo) bool {
	return info.FailoverReconnect && strings.HasSuffix(info.ClientID, "outbound") && strings.Contains(info.ID.Value, "->")
}
