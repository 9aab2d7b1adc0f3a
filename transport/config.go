// Package transport opens a broker's client ports. It works out what each client speaks, through
// TLS and WebSocket if need be, and hands the connection to that protocol.
package transport

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const defaultMaxConnections = 50_000

// Config says where and how a Server listens. Start from DefaultConfig. Sizes are in bytes.
type Config struct {
	// Listen holds addresses as HOST:PORT, or as ActiveMQ connector URIs such as
	// stomp+ssl://0.0.0.0:61614?maximumConnections=1000.
	Listen []string
	TLS    TLS
	// AllowedOrigins lists the web pages that may connect over WebSocket, such as
	// https://shop.example.com or https://*.example.com. A lone * allows all.
	AllowedOrigins []string
	// MaxConnections bounds the clients of all listeners together.
	MaxConnections int
	// MaxFrameSize bounds a frame. Zero is 100 MiB, or more if the largest message needs it.
	MaxFrameSize int
	// MaxHeaderSize bounds a frame's headers, and any frame before a login.
	MaxHeaderSize int
	// HandshakeTimeout is how long a client has to log in.
	HandshakeTimeout time.Duration
	// MaxInactivity is the silence that OpenWire and AMQP clients are asked not to exceed. Zero asks nothing.
	MaxInactivity time.Duration
	// UpdateClusterClients tells OpenWire clients the addresses of all nodes.
	UpdateClusterClients bool
	// ProxyProtocol lists the IP addresses and networks of load balancers. Their connections must begin
	// with a PROXY protocol header, which gives the client's own address.
	ProxyProtocol []string
	// Relay makes a node that does not lead accept clients too, and pass them to the leader. It needs Server.Join.
	Relay  bool
	Logger *slog.Logger
	// Host is set only by ferry's own simulation, and never with Relay.
	Host *host.Host
}

// DefaultConfig returns the default limits, and no address.
func DefaultConfig() Config {
	options := serve.DefaultOptions()
	return Config{
		MaxConnections:   defaultMaxConnections,
		MaxFrameSize:     options.MaxFrameSize,
		MaxHeaderSize:    options.MaxHeaderSize,
		HandshakeTimeout: options.HandshakeTimeout,
		MaxInactivity:    options.MaxInactivity,
	}
}

// TLS names the files of the client ports. Cert, Key and ClientCA are in PEM.
type TLS struct {
	Cert, Key string
	// ClientCA holds the authorities that sign clients' certificates.
	ClientCA string
	// ClientAuth is none, want or need. With a ClientCA or a TrustStore the default is want.
	ClientAuth string
	// KeyStore is a JKS or PKCS12 file that takes the place of Cert and Key.
	KeyStore, KeyStorePassword string
	// KeyAlias picks one of a JKS file's keys, and KeyPassword opens it if the store's password does not.
	KeyAlias, KeyPassword string
	// TrustStore is a JKS or PKCS12 file of authorities, as ClientCA is.
	TrustStore, TrustStorePassword string
}

// options returns what a listener starts from. MaxFrameSize stays zero unless it was set,
// because its default depends on the broker.
func (c *Config) options() (serve.Options, error) {
	options := serve.DefaultOptions()
	if min(c.MaxConnections, c.MaxFrameSize, c.MaxHeaderSize) < 0 || c.HandshakeTimeout < 0 {
		return options, fmt.Errorf("limits on clients cannot be negative: connections %d, frame size %d, header size %d, handshake timeout %s",
			c.MaxConnections, c.MaxFrameSize, c.MaxHeaderSize, c.HandshakeTimeout)
	}
	options.MaxFrameSize = c.MaxFrameSize
	options.MaxHeaderSize = cmp.Or(c.MaxHeaderSize, options.MaxHeaderSize)
	options.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, options.HandshakeTimeout)
	options.MaxInactivity = c.MaxInactivity
	options.UpdateClusterClients = c.UpdateClusterClients
	return options, nil
}
