package handshake

import (
	"net"

	"golang.org/x/sys/unix"
)

// hasHungUp reports whether either side has closed the socket, even if input is left to read.
func hasHungUp(socket *net.TCPConn) (gone bool) {
	if socket == nil {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		gone = ready > 0
	})
	return gone || err != nil
}
