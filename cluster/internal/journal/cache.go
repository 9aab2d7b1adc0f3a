package journal

import (
	"unsafe"

	"github.com/hashicorp/raft"
)

const (
	// leastReach is enough for replicating and applying.
	leastReach = 4 << 20
	// The cache's reach is halved each time that so many times its limit has been appended unread.
	reachPatience = 2
)

// cache holds the newest entries, without gaps. Those that are not synced are also the write queue.
// While nobody reads it, as on a follower or under a growing backlog, it gives up most of its memory.
type cache struct {
	entries []raft.Log
	bytes   int64
	unread  int64 // bytes appended since somebody last had a use for it
}

func (c *cache) reach(limit int64) int64 {
	return max(limit>>(c.unread/reachPatience/max(limit, 1)), min(limit, leastReach))
}

// footprint counts capacity, because that is the memory which an entry keeps alive.
func footprint(log *raft.Log) int64 {
	return int64(cap(log.Data) + cap(log.Extensions) + int(unsafe.Sizeof(*log)))
}

func (c *cache) add(log *raft.Log) {
	c.entries = append(c.entries, *log)
	c.bytes += footprint(log)
	c.unread += footprint(log)
}

// from returns the entries from index on, or nothing if that one is not cached.
func (c *cache) from(index uint64) []raft.Log {
	if len(c.entries) == 0 || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return nil
	}
	return c.entries[index-c.entries[0].Index:]
}

// shrink drops the oldest entries until it fits its reach, but none after the index through.
func (c *cache) shrink(limit int64, through uint64) {
	for c.bytes > c.reach(limit) && c.entries[0].Index <= through {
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
