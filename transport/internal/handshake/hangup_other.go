//go:build !linux

package handshake

import "net"

func hasHungUp(*net.TCPConn) bool { return false }
