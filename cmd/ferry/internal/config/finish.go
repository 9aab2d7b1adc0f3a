package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/transport"
)

// finish works out what follows from the settings, and checks that they fit together.
func (c *Config) finish() problems {
	found := c.resolveUsers()
	for _, step := range []func() error{c.readSecrets, c.resolveLDAP, c.checkMembers, c.checkPorts, c.checkAnonymous, c.checkTLS, c.checkFrames, c.checkRouting} {
		if err := step(); err != nil {
			found = append(found, err)
		}
	}
	if len(found) == 0 {
		return c.checkExposure()
	}
	return found
}

// problem is an error that starts with the place where key was set.
func (c *Config) problem(key, format string, args ...any) error {
	return fmt.Errorf("%s: %w", cmp.Or(c.origins[key], key), fmt.Errorf(format, args...))
}

func (c *Config) checkMembers() error {
	join, expect := c.Cluster.Join, c.Cluster.Expect
	switch {
	case len(join) == 0 && expect > 1:
		return c.problem("expect", "%d nodes cannot find each other without --join; list their --cluster addresses there", expect)
	case len(join) > 0 && c.Cluster.Name == "":
		return c.problem("join", "each node of a cluster needs its own name; add --id")
	case len(slices.Compact(slices.Sorted(slices.Values(join)))) < len(join):
		return c.problem("join", "an address is listed twice")
	}
	if isLoopback(c.Cluster.Listen) && c.Cluster.Advertise == "" {
		for _, peer := range join {
			host, _, _ := net.SplitHostPort(peer)
			if ip := net.ParseIP(host); ip != nil && !ip.IsLoopback() {
				return c.problem("join", "the node at %s cannot reach this one, whose --cluster address is %s; set that to 0.0.0.0:PORT", peer, c.Cluster.Listen)
			}
		}
	}
	if cmp.Or(expect, len(join)) == 2 {
		c.Warnings = append(c.Warnings, "a cluster of two stops when either node does; run three or five")
	}
	return nil
}

// A binding is an address that the node will listen on.
type binding struct{ key, address string }

func (c *Config) bindings() []binding {
	var all []binding
	for _, address := range c.ClientAddresses() {
		all = append(all, binding{"listen", address})
	}
	return append(all, binding{"cluster", c.Cluster.Listen}, binding{"admin", c.Admin})
}

// checkPorts finds clashes now, because client ports open only once the node leads.
func (c *Config) checkPorts() error {
	if len(c.Transport.Listen) == 0 {
		return c.problem("listen", "clients need at least one address")
	}
	if c.Pprof != "" && !isLoopback(c.Pprof) {
		return c.problem("pprof", "profiles have no login, so they are served only on loopback; write 127.0.0.1:PORT")
	}
	all := c.bindings()
	for i, b := range all {
		host, port, _ := net.SplitHostPort(b.address)
		for _, other := range all[:i] {
			otherHost, otherPort, _ := net.SplitHostPort(other.address)
			if port == otherPort && port != "0" && (host == otherHost || isWildcard(host) || isWildcard(otherHost)) {
				return c.problem(b.key, "port %s is also used by --%s; give each its own", port, other.key)
			}
		}
	}
	return nil
}

func (c *Config) checkAnonymous() error {
	i := slices.IndexFunc(c.users, func(u user) bool { return u.name == access.Anonymous })
	switch {
	case c.Access.AllowAnonymous && c.HasUsers() && i < 0:
		return c.problem("allow_anonymous", "there are users, so say what anonymous clients may do under [users.anonymous]")
	case !c.Access.AllowAnonymous && i >= 0 && c.users[i].passwordHash+c.users[i].certificate == "":
		c.Warnings = append(c.Warnings, c.users[i].place+": nobody gets these rights without allow_anonymous")
	}
	return nil
}

func (c *Config) checkTLS() error {
	tls := c.Transport.TLS
	serves, checksClients := tls.Cert+tls.KeyStore != "", tls.ClientCA+tls.TrustStore != ""
	switch {
	case tls.KeyStore != "" && tls.Cert+tls.Key != "":
		return c.problem("tls.key_store", "a key store takes the place of --tls-cert and --tls-key; keep one")
	case !serves && tls.TrustStore != "":
		return c.problem("tls.trust_store", "client certificates need TLS; add --tls-key-store")
	case tls.Cert != "" && tls.Key == "":
		return c.problem("tls.cert", "the certificate needs its key; add --tls-key")
	case tls.Cert == "" && tls.Key != "":
		return c.problem("tls.key", "the key needs its certificate; add --tls-cert")
	case !serves && tls.ClientCA != "":
		return c.problem("tls.client_ca", "client certificates need TLS; add --tls-cert and --tls-key")
	case !checksClients && tls.ClientAuth != "" && tls.ClientAuth != "none":
		return c.problem("tls.client_auth", "client certificates cannot be checked; add --tls-client-ca")
	case !serves && c.AdminTLS:
		return c.problem("admin", "https needs a certificate; add --tls-cert and --tls-key")
	}
	if i := slices.IndexFunc(c.users, func(u user) bool { return u.certificate != "" }); i >= 0 && !checksClients {
		return fmt.Errorf("%s: client certificates cannot be checked; add --tls-client-ca", c.users[i].place)
	}
	return nil
}

func (c *Config) checkFrames() error {
	frame, message := c.Transport.MaxFrameSize, c.Broker.Limits.MaxMessageSize
	if frame > 0 && frame < message && c.origins["limits.max_message_size"] != "" {
		return c.problem("limits.max_frame_size", "a message of %s would not fit; raise this or leave it out", FormatSize(int64(message)))
	}
	return nil
}

// NewTransport is transport.New, with an error that says where the setting at fault was made.
func (c *Config) NewTransport(logger *slog.Logger) (*transport.Server, error) {
	settings := c.Transport
	settings.Logger = logger
	server, err := transport.New(settings)
	if err == nil {
		return server, nil
	}
	anywhere := []string{"127.0.0.1:0"}
	if _, err := transport.New(transport.Config{Listen: anywhere, AllowedOrigins: settings.AllowedOrigins}); err != nil {
		return nil, c.problem("allowed_origins", "%w", err)
	}
	if _, err := transport.New(transport.Config{Listen: anywhere, TLS: settings.TLS}); err != nil {
		if settings.TLS.KeyStore != "" {
			return nil, c.problem("tls.key_store", "%w", err)
		}
		return nil, c.problem("tls.cert", "%w", err)
	}
	if _, err := transport.New(transport.Config{Listen: anywhere, ProxyProtocol: settings.ProxyProtocol}); err != nil {
		return nil, c.problem("proxy_protocol", "%w", err)
	}
	return nil, c.problem("listen", "%w", err)
}

// checkExposure keeps a node that anybody could use, or join, off the network.
func (c *Config) checkExposure() problems {
	i := slices.IndexFunc(c.bindings(), func(b binding) bool { return !isLoopback(b.address) })
	if i < 0 {
		return nil
	}
	var missing problems
	if !c.HasUsers() && !c.Access.AllowAnonymous {
		missing = append(missing, errors.New(`  users: add them to the config file with "ferry passwd NAME", or pass --allow-anonymous to let anybody in`))
	}
	if c.Cluster.Secret == "" {
		missing = append(missing, errors.New(`  a cluster secret: make one with "ferry secret", and give every node --cluster-secret-file FILE or FERRY_CLUSTER_SECRET`))
	}
	if missing == nil {
		return nil
	}
	exposed := c.bindings()[i]
	return append(problems{c.problem(exposed.key, "%s is beyond loopback, which needs", exposed.address)}, missing...)
}
