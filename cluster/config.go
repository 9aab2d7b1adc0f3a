package cluster

import (
	"log/slog"
)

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
	// Secret authenticates and encrypts the link. It is required beyond loopback.
	Secret string

	// ClientURLs, AdminAddress and Version are told to the other members.
	ClientURLs   []string
	AdminAddress string
	Version      string

	// FreeSpaceReserve is how much of the disk is kept for acknowledgements and snapshots.
	FreeSpaceReserve int64
	// CacheSize bounds the bytes of the log that are kept in memory.
	CacheSize int64

	Logger *slog.Logger
}
