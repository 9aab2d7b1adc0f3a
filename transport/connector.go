package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// layer says whether a connector's clients use TLS, or WebSocket.
type layer uint8

const (
	never layer = iota
	allowed
	always
)

// connector is one value of Config.Listen.
type connector struct {
	text      string
	host      string // as it was written
	address   *net.TCPAddr
	protocols []string // nil for all
	tls       layer
	webSocket layer

	clientAuth     tls.ClientAuthType // in addition to what TLS.ClientAuth asks
	maxConnections int                // zero leaves only the server's limit
	ignoresProxies bool               // takes no PROXY header, even from a proxy's address
	options        serve.Options
	unknownOptions []string

	reservation *os.File // keeps the port while it is closed, until the garbage collector takes it
}

func parseConnector(text string, options serve.Options) (*connector, error) {
	c := &connector{text: text, options: options}
	if !strings.Contains(text, "://") {
		c.tls, c.webSocket = allowed, allowed
		return c, c.setAddress(text)
	}
	// URIs are often pasted from activemq.xml.
	uri, err := url.Parse(strings.ReplaceAll(text, "&amp;", "&"))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if err := c.setScheme(uri.Scheme); err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(uri.RawQuery)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := c.setOption(name, query.Get(name)); err != nil {
			return nil, fmt.Errorf("option %s=%s: %w", name, query.Get(name), err)
		}
	}
	return c, c.setAddress(uri.Host)
}

// setAddress resolves the host now, so that opening the port never waits for a name server.
func (c *connector) setAddress(address string) (err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return errors.New("want HOST:PORT, or a URI such as tcp://0.0.0.0:61616")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the port %q is not a number from 0 to 65535", port)
	}
	c.host = host
	c.address, err = net.ResolveTCPAddr("tcp", address)
	return err
}

func (c *connector) setScheme(scheme string) error {
	for word := range strings.SplitSeq(scheme, "+") {
		switch word {
		case "auto", "tcp", "nio":
		case "ssl", "tls":
			c.tls = always
		case "ws":
			c.webSocket = always
		case "wss":
			c.webSocket, c.tls = always, always
		case "openwire", "stomp", "mqtt", "amqp":
			c.protocols = append(c.protocols, word)
		case "mqtts", "amqps":
			c.protocols, c.tls = append(c.protocols, strings.TrimSuffix(word, "s")), always
		default:
			return fmt.Errorf("unknown transport %q: want auto, tcp, nio, ssl, stomp, mqtt, amqp, openwire, ws or wss, joined by +", word)
		}
	}
	if c.protocols == nil && c.webSocket == never {
		c.webSocket = allowed
	}
	return nil
}

func (c *connector) speaks(protocol string) bool {
	return c.protocols == nil || slices.Contains(c.protocols, protocol)
}

// isGeneral reports whether tcp:// or ssl:// clients can use c.
func (c *connector) isGeneral() bool { return c.speaks("openwire") && c.webSocket != always }

// url is how a client elsewhere names c. The host stands in for an address such as 0.0.0.0.
func (c *connector) url(host string) string {
	if !isWildcard(c.address.IP) && (host == "" || c.address.IP.IsLoopback()) {
		host = c.host
	}
	if host == "" {
		host = "localhost"
	}
	plain, secure := "tcp", "ssl"
	switch {
	case c.webSocket == always:
		plain, secure = "ws", "wss"
	case !c.isGeneral():
		plain, secure = c.protocols[0], c.protocols[0]+"+ssl"
	}
	scheme := plain
	if c.tls == always {
		scheme = secure
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(c.address.Port))
}
