package transport

import (
	"errors"
	"net"

	"github.com/ferrymq/ferry/transport/internal/proxied"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// addressed is a connection that another has passed on, with the address of the client behind it.
type addressed struct {
	net.Conn
	client net.Addr
}

func (a addressed) RemoteAddr() net.Addr { return a.client }

// lookBehindProxy gives the connection of a trusted proxy its client's address.
func (t *term) lookBehindProxy(p *port, conn *serve.Conn) error {
	if p.ignoresProxies || !t.proxies.Holds(conn.RemoteAddr()) {
		return nil
	}
	proxy := conn.RemoteAddr()
	client, rest, err := proxied.Read(conn.Conn)
	if err != nil {
		return err
	}
	conn.Conn = addressed{&replay{Conn: conn.Conn, prefix: rest}, client}
	if conn.Refusal == nil {
		conn.Logger = t.logger.With("client", client.String(), "proxy", proxy.String())
	}
	return nil
}

// refuseProxyHeader names the cause that a protocol would only call malformed input.
func refuseProxyHeader(opening []byte) error {
	if serve.StartsWith(opening, proxied.Openings...) == serve.Yes {
		return errors.New("it begins with a PROXY header, which this listener takes only from the addresses in proxy_protocol")
	}
	return nil
}
