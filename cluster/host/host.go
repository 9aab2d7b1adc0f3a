// Package host describes the machine that a node or a client runs on: its network, disk and time of day.
//
// It is for ferry's own simulation, not for other programs, and may change in any release.
// Timers are no part of it, because testing/synctest makes those of package time virtual.
package host

import (
	"context"
	"net"
	"time"
)

// Host stands in for the real machine, which is a nil *Host. A client needs only the Network.
type Host struct {
	Network Network
	FS      FS
	Medium  Medium
	Now     func() time.Time

	// LogSize, unless zero, is the bytes of log between snapshots. Segments, the trail and the cache shrink along.
	LogSize int64
	// FirstRules founds a cluster on the apply rules of the first release, which an upgraded cluster has.
	FirstRules bool
}

// Network is how a node reaches the others, and is reached by them.
type Network interface {
	// Listen's listener has a *net.TCPAddr as its address.
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Listen binds a TCP address.
func (h *Host) Listen(address *net.TCPAddr) (net.Listener, error) {
	if h != nil {
		return h.Network.Listen(address.String())
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	return listener, nil
}

// Dial connects to a TCP address.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	if h != nil {
		return h.Network.Dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
