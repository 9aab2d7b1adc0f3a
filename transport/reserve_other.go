//go:build !linux

package transport

import (
	"net"
	"os"
)

// reserve only tries address, and fills in its port if that is 0. Holding a port without listening
// would make some systems ignore clients instead of refusing them.
func reserve(address *net.TCPAddr) (*os.File, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	address.Port = listener.Addr().(*net.TCPAddr).Port
	return nil, listener.Close()
}
