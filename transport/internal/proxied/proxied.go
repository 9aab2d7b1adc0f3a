// Package proxied learns a client's own address from the PROXY protocol header of a trusted load balancer.
package proxied

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

// headerRoom holds the longest header of version 1. Version 2 is read in pieces.
const headerRoom = 256

// Openings are the ways in which a header begins.
var Openings = []string{string(proxyproto.SIGV1) + " ", string(proxyproto.SIGV2)}

// Trusted is the networks whose connections begin with a header.
type Trusted []netip.Prefix

// ParseTrusted reads IP addresses and networks such as 10.0.0.0/8.
func ParseTrusted(texts []string) (trusted Trusted, err error) {
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("the proxy %q is neither an IP address nor a network such as 10.0.0.0/24", text)
		}
		trusted = append(trusted, network)
	}
	return trusted, nil
}

// Holds reports whether a connection comes from a trusted proxy.
func (t Trusted) Holds(remote net.Addr) bool {
	tcp, ok := remote.(*net.TCPAddr)
	return ok && slices.ContainsFunc(t, func(network netip.Prefix) bool { return network.Contains(tcp.AddrPort().Addr().Unmap().WithZone("")) })
}

// Read takes the header from a proxy's connection. It returns the client's address, which is the
// proxy's own for a health check, and what it has read beyond the header.
func Read(conn net.Conn) (client net.Addr, rest []byte, err error) {
	input := bufio.NewReaderSize(conn, headerRoom)
	if _, err := input.Peek(1); err != nil {
		return nil, nil, err
	}
	header, err := proxyproto.Read(input)
	switch {
	case errors.Is(err, proxyproto.ErrNoProxyProtocol):
		return nil, nil, errors.New("it comes from a proxy's address, and does not begin with a PROXY header")
	case err != nil:
		return nil, nil, fmt.Errorf("its PROXY header: %w", err)
	}
	rest, _ = input.Peek(input.Buffered())
	if source, _, isTCP := header.TCPAddrs(); isTCP && header.Command.IsProxy() {
		return source, rest, nil
	}
	return conn.RemoteAddr(), rest, nil
}
