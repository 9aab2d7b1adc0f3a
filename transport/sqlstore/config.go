// Package sqlstore keeps a copy of the waiting messages in ActiveMQ's own tables, in PostgreSQL, MySQL or
// MariaDB, and builds a node's data from such tables. Raft stays the source of truth.
package sqlstore

import "time"

// The values of Config.Mode.
const (
	Behind = "behind" // write at checkpoints
	Sync   = "sync"   // also before each confirmation
)

// Config is the settings of the SQL store. Start from DefaultConfig.
type Config struct {
	// URL starts with postgres:// or mysql://.
	URL        string
	Mode       string
	Checkpoint time.Duration // the time between checkpoints
	// The names of the tables go into statements as they are.
	TablePrefix   string
	MessagesTable string
	AcksTable     string
	LockTable     string
	Lease         time.Duration
	PoolSize      int
	CreateTables  bool
	MaxRows       int // in one read
	// NonPersistent stores the messages that are not persistent too, as persistent ones.
	NonPersistent bool
}

// DefaultConfig returns all settings but the URL.
func DefaultConfig() Config {
	return Config{
		Mode: Behind, Checkpoint: 5 * time.Second, Lease: 10 * time.Second,
		MessagesTable: "ACTIVEMQ_MSGS", AcksTable: "ACTIVEMQ_ACKS", LockTable: "ACTIVEMQ_LOCK",
		PoolSize: 4, CreateTables: true, MaxRows: 1000,
	}
}
