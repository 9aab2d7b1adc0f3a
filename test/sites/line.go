//go:build linux

package sites

import (
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Packets are large, so that carrying them takes little of the processors that the nodes need.
	packetSize = 60_000
	underWay   = 8192 // packets, in each direction
)

// line carries IP packets between two TUN devices, late or not at all. Not every kernel has netem.
type line struct {
	delay time.Duration
	cut   atomic.Bool
}

func openTUN(t testing.TB, name string) *os.File {
	t.Helper()
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatalf("/dev/net/tun: %v", err)
	}
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	if err != nil {
		t.Fatalf("making %s: %v", name, err)
	}
	device := os.NewFile(uintptr(fd), name)
	t.Cleanup(func() { _ = device.Close() })
	return device
}

// carry returns when from is closed.
func (l *line) carry(from, to *os.File) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, underWay)
	defer close(packets)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // IP may lose packets.
		}
	}()
	for buffer := make([]byte, packetSize); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !l.cut.Load() {
			packets <- packet{slices.Clone(buffer[:size]), time.Now().Add(l.delay)}
		}
	}
}
