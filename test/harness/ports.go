package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// A node's ports are closed while it is down or does not lead, so being free does not make a port
// unused. A test claims one by listening on its twin, portCount higher. Both ranges lie below
// those from which systems pick ports for outgoing connections.
const (
	firstPort = 10000
	portCount = 5000
)

// Address returns a loopback HOST:PORT that no other test will use until this one ends.
func Address(t testing.TB) string {
	t.Helper()
	return loopback(Ports(t, 1))
}

// Ports claims n consecutive loopback ports until the test ends, and returns the first.
func Ports(t testing.TB, n int) int {
	t.Helper()
	for range 1000 {
		first := firstPort + rand.IntN(portCount-n)
		claims, ok := claim(first, n)
		release := func() {
			for _, listener := range claims {
				_ = listener.Close()
			}
		}
		if ok {
			t.Cleanup(release)
			return first
		}
		release()
	}
	t.Fatalf("found no %d free ports from %d to %d", n, firstPort, firstPort+portCount)
	return 0
}

func claim(first, n int) (claims []net.Listener, ok bool) {
	for port := first; port < first+n; port++ {
		twin, err := net.Listen("tcp", loopback(port+portCount))
		if err != nil {
			return claims, false
		}
		claims = append(claims, twin)
		probe, err := net.Listen("tcp", loopback(port))
		if err != nil {
			return claims, false
		}
		_ = probe.Close()
	}
	return claims, true
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
