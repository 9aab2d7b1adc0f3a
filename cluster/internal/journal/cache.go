package journal

import (
	"unsafe"

	"github.com/hashicorp/raft"
)

const (
	// leastReach is enough for readers that keep up.
	leastReach = 4 << 20
	// The reach shrinks by an eighth each time that so many times as much has been appended.
	reachPatience = 4
)

// cache holds the newest entries, without gaps. Those that are not synced are also the write queue.
// It reaches back only as far as readers have lately asked, so a backlog that nobody reads does not fill it.
type cache struct {
	entries []raft.Log
	bytes   int64
	reach   int64 // beyond leastReach
	unasked int64 // bytes appended since the reach last changed
}

// missed doubles the reach, up to limit.
func (c *cache) missed(limit int64) {
	c.reach, c.unasked = min(2*c.reach+leastReach, limit), 0
}

// footprint counts capacity, because that is the memory which an entry keeps alive.
func footprint(log *raft.Log) int64 {
	return int64(cap(log.Data) + cap(log.Extensions) + int(unsafe.Sizeof(*log)))
}

func (c *cache) add(log *raft.Log) {
	c.entries = append(c.entries, *log)
	c.bytes += footprint(log)
	if c.unasked += footprint(log); c.unasked > reachPatience*(leastReach+c.reach) {
		c.reach, c.unasked = c.reach*7/8, 0
	}
}

// from returns the entries from index on, or nothing if that one is not cached.
func (c *cache) from(index uint64) []raft.Log {
	if len(c.entries) == 0 || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return nil
	}
	return c.entries[index-c.entries[0].Index:]
}

// shrink drops the oldest entries until it fits its reach and limit, but none after the index through.
func (c *cache) shrink(limit int64, through uint64) {
	for c.bytes > min(leastReach+c.reach, limit) && c.entries[0].Index <= through {
		c.bytes -= footprint(&c.entries[0])
		c.entries[0] = raft.Log{}
		c.entries = c.entries[1:]
	}
}

// cut drops the entries after last.
func (c *cache) cut(last uint64) {
	for n := len(c.entries) - 1; n >= 0 && c.entries[n].Index > last; n-- {
		c.bytes -= footprint(&c.entries[n])
		c.entries[n] = raft.Log{}
		c.entries = c.entries[:n]
	}
}
