package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/transport/bridge"
	"github.com/ferrymq/ferry/transport/internal/proxied"
	"github.com/ferrymq/ferry/transport/internal/relay"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Server is a node's client ports. They are open only during Serve, unless the node relays.
type Server struct {
	host           *host.Host
	connectors     []*connector
	certificates   *certificates // nil without TLS
	origins        origins
	proxies        proxied.Trusted
	files          descriptors
	maxConnections int
	cappedByFiles  bool         // the limit on open files has lowered maxConnections
	logger         *slog.Logger // for what clients cause, so with a limit on its rate

	reloaded atomic.Pointer[limits]

	bridges *bridge.Network
	relays  bool
	front   *relay.Front // holds the ports of a node that relays, from Join on

	mu          sync.Mutex // also guards the connectors' addresses, whose ports may be chosen late
	term        *term      // nil between terms
	termChanged chan struct{}
}

// New checks config and loads the certificates. It binds nothing.
func New(config Config) (*Server, error) {
	logger := cmp.Or(config.Logger, slog.Default())
	s := &Server{host: config.Host, maxConnections: cmp.Or(config.MaxConnections, defaultMaxConnections), logger: throttled(logger)}
	s.relays, s.termChanged = config.Relay, make(chan struct{})
	s.bridges = bridge.New(config.Host, logger)
	if s.files = descriptors(fileLimit()); s.files.clients() < s.maxConnections {
		s.maxConnections, s.cappedByFiles = s.files.clients(), true
	}
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	if s.origins, err = parseOrigins(config.AllowedOrigins); err != nil {
		return nil, err
	}
	if s.proxies, err = proxied.ParseTrusted(config.ProxyProtocol); err != nil {
		return nil, err
	}
	if s.certificates, err = loadCertificates(config.TLS, logger); err != nil {
		return nil, err
	}
	if len(config.Listen) == 0 {
		return nil, errors.New("no address to listen on for clients")
	}
	for _, text := range config.Listen {
		if err := s.addConnector(text, options, logger); err != nil {
			return nil, fmt.Errorf("listen address %q: %w", text, err)
		}
	}
	return s, nil
}

func (s *Server) addConnector(text string, options serve.Options, logger *slog.Logger) error {
	c, err := parseConnector(text, options)
	if err != nil {
		return err
	}
	switch {
	case s.certificates == nil && c.tls == always:
		return errors.New("it needs a TLS certificate and key")
	case s.certificates == nil:
		c.tls = never
	case c.clientAuth != tls.NoClientCert && !s.certificates.files.checksClients():
		return errors.New("it asks for client certificates, which needs a TLS client CA file or a trust store")
	case c.tls == allowed && s.certificates.clientAuth == tls.RequireAndVerifyClientCert:
		c.tls = always // Or a client could avoid the requirement by not using TLS.
	}
	for _, other := range s.connectors {
		if overlap(c.address, other.address) {
			return fmt.Errorf("its port is taken by %q", other.text)
		}
	}
	for _, name := range c.unknownOptions {
		logger.Warn("ignoring an unknown listener option", "option", name, "listen", c.address.String())
	}
	s.connectors = append(s.connectors, c)
	return nil
}

func overlap(a, b *net.TCPAddr) bool {
	return a.Port == b.Port && a.Port != 0 && (isWildcard(a.IP) || isWildcard(b.IP) || a.IP.Equal(b.IP))
}

func isWildcard(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }

// Check makes sure that every port can be bound, so that a node need not wait until it leads to find out.
// It also chooses a port wherever the address has port 0.
func (s *Server) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.connectors {
		if c.reservation != nil {
			continue
		}
		var err error
		if c.reservation, err = reserve(c.address); err != nil {
			return c.cannotBind(err)
		}
	}
	return nil
}

func (s *Server) listen(c *connector) (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := s.host.Listen(c.address)
	if err != nil {
		return nil, c.cannotBind(err)
	}
	c.address.Port = listener.Addr().(*net.TCPAddr).Port
	return listener, nil
}

func (c *connector) cannotBind(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("cannot listen for clients on %s: %w", c.address, err)
}

// ReloadCertificates reads the TLS files again. If they are not usable the earlier ones stay in use.
// A change to the files is also noticed without it, by the next TLS client.
func (s *Server) ReloadCertificates() error {
	if s.certificates == nil {
		return nil
	}
	return s.certificates.reload()
}

// TLSConfig lends the certificates, and their reloading, to another port, on which a client
// certificate is optional. It is nil without TLS.
func (s *Server) TLSConfig() *tls.Config {
	if s.certificates == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := s.certificates.config(tls.NoClientCert).Clone()
		config.ClientAuth = min(config.ClientAuth, tls.VerifyClientCertIfGiven)
		return config, nil
	}}
}

// Addresses returns IP:PORT for each value of Config.Listen.
func (s *Server) Addresses() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var addresses []string
	for _, c := range s.connectors {
		addresses = append(addresses, c.address.String())
	}
	return addresses
}

// ClientURLs returns a URL for each listener, tcp:// and ssl:// ones first.
// Listeners that are not on loopback go by advertiseHost, if that is given.
func (s *Server) ClientURLs(advertiseHost string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var general, others []string
	for _, c := range s.connectors {
		if c.isGeneral() {
			general = append(general, c.url(advertiseHost))
		} else {
			others = append(others, c.url(advertiseHost))
		}
	}
	return append(general, others...)
}
