package serve

import (
	"net"

	"golang.org/x/sys/unix"
)

const maxUnsent = 16 << 10

// limitUnsent keeps the send buffer for bytes in transit, so that it does not fill behind a client
// that has stopped reading. Should it fail, the buffer's size is still a bound.
func limitUnsent(socket *net.TCPConn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		})
	}
}
