package link

import (
	"context"
	"net"

	"github.com/ferrymq/ferry/cluster/host"
)

// Network is how a node reaches the others, and is reached by them.
type Network = host.Network

// DialFunc is a Network that listens on TCP, and dials in its own way.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Listen binds a TCP address.
func (DialFunc) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial calls the function.
func (f DialFunc) Dial(ctx context.Context, address string) (net.Conn, error) { return f(ctx, address) }

// DialTCP is the real network.
var DialTCP DialFunc = func(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
