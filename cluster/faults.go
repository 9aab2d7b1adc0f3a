//go:build faults

package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

// A binary built with the tag "faults" takes these from its environment. No other build has them.
const (
	// The directory of a faulty disk's ledger and control files, on the volume of the data directory.
	diskVariable = "FAULTS_DISK"
	// PEER=PROXY,...: every connection to the link address PEER goes to the loopback address PROXY instead.
	routesVariable = "FAULTS_ROUTES"
	// A file that holds a duration, such as -2h, which is added to the time of day. It may change at any time.
	clockVariable = "FAULTS_CLOCK"
	// The bytes of log between snapshots. Segments, the trail, the cache and the scrub's rest shrink along.
	logVariable = "FAULTS_LOG"
)

const clockRefresh = 50 * time.Millisecond

func init() {
	adjustWorld = func(c *Config) (err error) {
		if dir := os.Getenv(diskVariable); dir != "" {
			if c.world.volume.FS, err = faulty.Attach(dir); err != nil {
				return fmt.Errorf("%s: %w", diskVariable, err)
			}
		}
		if routes := os.Getenv(routesVariable); routes != "" {
			if c.world.network, err = dialThroughProxies(routes); err != nil {
				return fmt.Errorf("%s: %w", routesVariable, err)
			}
		}
		if text := os.Getenv(logVariable); text != "" {
			size, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return fmt.Errorf("%s: %w", logVariable, err)
			}
			c.shrinkLog(size)
		}
		if clock.path != "" {
			c.world.now = SkewedNow
		}
		return nil
	}
}

var clock = skewedClock{path: os.Getenv(clockVariable)}

// SkewedNow is the time of day as a fault test has set it.
func SkewedNow() time.Time { return clock.now() }

func dialThroughProxies(routes string) (link.DialFunc, error) {
	proxies := map[string]string{}
	for route := range strings.SplitSeq(routes, ",") {
		peer, proxy, _ := strings.Cut(route, "=")
		if address, err := netip.ParseAddrPort(proxy); err != nil || !address.Addr().IsLoopback() {
			return nil, fmt.Errorf("%q is not PEER=PROXY with a proxy on loopback", route)
		}
		proxies[peer] = proxy
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		if proxy, routed := proxies[address]; routed {
			address = proxy
		}
		return link.DialTCP(ctx, address)
	}, nil
}

type skewedClock struct {
	path string

	mu     sync.Mutex
	readAt time.Time
	offset time.Duration
}

func (c *skewedClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) >= clockRefresh {
		text, _ := os.ReadFile(c.path) // No file is no offset.
		c.offset, _ = time.ParseDuration(strings.TrimSpace(string(text)))
		c.readAt = time.Now()
	}
	return time.Now().Add(c.offset)
}
