//go:build linux

package growth

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// arrivals reads a socket and notes when the kernel got the bytes. The goroutine that reads
// takes turns with those that make the load, and that wait is not the broker's.
type arrivals struct {
	raw  syscall.RawConn
	last time.Time
}

func stampArrivals(conn *net.TCPConn) (*arrivals, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	failed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1) })
	return &arrivals{raw: raw}, cmp.Or(failed, err)
}

func (a *arrivals) Read(p []byte) (n int, err error) {
	control, size := make([]byte, unix.CmsgSpace(16)), 0
	failed := a.raw.Read(func(fd uintptr) bool {
		n, size, _, _, err = unix.Recvmsg(int(fd), p, control, 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	if failed != nil || err != nil || n == 0 {
		return 0, cmp.Or(failed, err, io.EOF)
	}
	if a.last = time.Now(); size == len(control) { // The kernel takes a moment to begin stamping.
		stamp := control[unix.CmsgLen(0):]
		a.last = time.Unix(int64(binary.NativeEndian.Uint64(stamp)), int64(binary.NativeEndian.Uint64(stamp[8:])))
	}
	return n, nil
}
