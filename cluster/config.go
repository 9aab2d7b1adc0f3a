package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

const (
	defaultListen  = "127.0.0.1:7616"
	defaultReserve = 1 << 30
)

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

// Config describes one node. Zero values are defaults.
type Config struct {
	// Name tells the node from the other members: letters, digits, '.', '_' and '-'.
	// The default is the name stored in Dir, or "n1".
	Name string
	// Dir is the data directory. It is created if need be.
	Dir string
	// Listen is the HOST:PORT of the link between nodes. The default is 127.0.0.1:7616.
	Listen string
	// Advertise is the HOST or HOST:PORT at which the others reach Listen.
	Advertise string
	// Join lists the link addresses of the members, perhaps with this node's own.
	// Without it the node is a cluster of one and accepts no members.
	Join []string
	// Expect is how many nodes form a new cluster. The default is the length of Join.
	Expect int
	// Standby makes a node that joins a standby: it copies everything, and votes only once it is promoted.
	// The cluster remembers each member's role, so this has no effect on a member.
	Standby bool
	// Secret authenticates and encrypts the link. It is required beyond loopback.
	Secret string
	// OtherSecret is accepted from other nodes too, so that the secret can be changed one node at a time.
	OtherSecret string

	// ClientURLs, AdminAddress and Version are told to the other members.
	ClientURLs   []string
	AdminAddress string
	Version      string

	// FreeSpaceReserve is how much of the disk is kept for acknowledgements and snapshots.
	// The default is 1 GiB, or a tenth of a smaller volume than 10 GiB.
	FreeSpaceReserve int64
	// CacheSize bounds the bytes of the log that are kept in memory.
	CacheSize int64
	// MemoryBudget is told to the other members, so that a leader stores no more than each can hold. Zero is none.
	MemoryBudget int64

	Logger *slog.Logger
	// Host is set only by ferry's own simulation.
	Host *host.Host

	world      world
	expectJoin bool // Expect was not set
}

func (c *Config) complete() error {
	c.adoptHost()
	if err := adjustWorld(c); err != nil {
		return err
	}
	c.expectJoin = c.Expect == 0
	c.Listen, c.Expect = cmp.Or(c.Listen, defaultListen), cmp.Or(c.Expect, len(c.Join), 1)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.world.complete()
	switch {
	case c.Dir == "":
		return errors.New("a node needs a data directory")
	case c.Name != "" && !validName.MatchString(c.Name):
		return fmt.Errorf("node name %q must be up to 128 letters, digits, '.', '_' or '-'", c.Name)
	case c.Expect < 0 || c.Expect > membership.Max:
		return fmt.Errorf("a cluster has 1 to %d nodes, not %d", membership.Max, c.Expect)
	case c.Standby && len(c.Join) == 0:
		return errors.New("a standby needs the addresses of the cluster in --join")
	case c.Expect > 1 && len(c.Join) == 0:
		return fmt.Errorf("expecting %d nodes needs their addresses in --join", c.Expect)
	}
	for _, address := range c.Join {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("--join needs HOST:PORT: %w", err)
		}
	}
	return nil
}

// advertised returns the address to tell others, once Listen has been bound.
func (c *Config) advertised(bound net.Addr) (string, error) {
	tcp, _ := bound.(*net.TCPAddr)
	if c.Secret == "" && !tcp.IP.IsLoopback() {
		return "", fmt.Errorf("the cluster address %s is not on loopback, and so needs a cluster secret", c.Listen)
	}
	if _, _, err := net.SplitHostPort(c.Advertise); err == nil {
		return c.Advertise, nil
	}
	host, _, err := net.SplitHostPort(c.Listen)
	if c.Advertise != "" {
		host = strings.Trim(c.Advertise, "[]")
	} else if tcp.IP.IsUnspecified() {
		host, err = os.Hostname()
	}
	return net.JoinHostPort(host, fmt.Sprint(tcp.Port)), err
}
