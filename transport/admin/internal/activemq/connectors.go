package activemq

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

// connectors has an address for each protocol, under the names of ActiveMQ's stock configuration.
// A listener that names no protocol speaks them all.
func (s *Site) connectors() map[string]string {
	addresses := map[string]string{}
	for _, address := range s.Facts.URLs {
		for _, protocol := range []string{"openwire", "stomp", "mqtt", "amqp"} {
			general := strings.HasPrefix(address, "tcp:") || strings.HasPrefix(address, "ssl:")
			if strings.HasPrefix(address, protocol) || general && addresses[protocol] == "" {
				addresses[protocol] = address
			}
		}
	}
	return addresses
}

type connectorView struct {
	*Site
	protocol string
}

var connectorKind = jolokia.Kind[connectorView]{
	Class: "org.apache.activemq.broker.jmx.ConnectorView",
	Attributes: map[string]func(connectorView) any{
		"Started":           func(connectorView) any { return true },
		"StatisticsEnabled": func(connectorView) any { return true },
	},
	Operations: map[string]func(connectorView, jolokia.Arguments) (any, error){
		"connectionCount() int": func(c connectorView, _ jolokia.Arguments) (any, error) {
			other := func(connection report.Connection) bool { return connection.Protocol != c.protocol }
			return len(slices.DeleteFunc(slices.Clone(c.allConnections()), other)), nil
		},
	},
}

type connectionView struct {
	*Site
	report.Connection
}

var connectionKind = jolokia.Kind[connectionView]{
	Class: "org.apache.activemq.broker.jmx.ConnectionView",
	Attributes: map[string]func(connectionView) any{
		"ClientId":               func(c connectionView) any { return c.ClientID },
		"ConnectionId":           func(c connectionView) any { return c.ID },
		"RemoteAddress":          func(c connectionView) any { return "tcp://" + c.Address },
		"UserName":               func(c connectionView) any { return c.User },
		"Active":                 func(connectionView) any { return true },
		"Connected":              func(connectionView) any { return true },
		"ConnectedTimestamp":     func(c connectionView) any { return c.Since.UnixMilli() },
		"ActiveTransactionCount": func(c connectionView) any { return c.Transactions },
	},
	Operations: map[string]func(connectionView, jolokia.Arguments) (any, error){
		"stop() void": func(c connectionView, _ jolokia.Arguments) (any, error) { return nil, c.Admin.Disconnect(c.ID) },
	},
}

func (s *Site) connectorBeans(root jolokia.Name) (beans []jolokia.Bean) {
	root = root.With("connector", "clientConnectors")
	for protocol := range s.connectors() {
		beans = append(beans, connectorKind.Bean(root.With("connectorName", protocol), connectorView{s, protocol}))
	}
	for _, c := range s.allConnections() {
		for view, name := range map[string]string{"clientId": c.ClientID, "remoteAddress": "tcp://" + c.Address} {
			if name != "" {
				full := root.With("connectorName", c.Protocol, "connectionViewType", view, "connectionName", encode(name))
				beans = append(beans, connectionKind.Bean(full, connectionView{s, c}))
			}
		}
	}
	return beans
}
