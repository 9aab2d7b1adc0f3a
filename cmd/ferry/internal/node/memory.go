package node

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/ferrymq/ferry/broker/memory"
)

const (
	// containerPercent leaves the rest of a container's limit to the kernel's buffers for sockets and files.
	containerPercent = 90
	machinePercent   = 50
	// collectorPercent is how much of the budget the Go runtime aims to stay within. It may overshoot.
	collectorPercent = 85
	defaultCacheSize = 32 << 20
)

// defaultMaxMemory follows the container's limit, or else the machine's memory. It is zero if neither is known.
func defaultMaxMemory() int64 {
	machine, _ := memlimit.FromSystem()
	budget := machine / 100 * machinePercent
	if container, err := memlimit.FromCgroup(); err == nil && (machine == 0 || container < machine) {
		budget = container / 100 * containerPercent
	}
	if budget == 0 {
		return 0
	}
	return max(int64(budget)&^(1<<20-1), memory.MinLimit)
}

// startBudget puts the process within its memory budget until ctx ends.
func (n *node) startBudget(ctx context.Context) {
	limit := cmp.Or(n.Config.MaxMemory, defaultMaxMemory())
	n.memory = memory.New(limit, n.Config.Cluster.Dir)
	if limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 100 * collectorPercent)
	}
	if asked := n.Config.Cluster.CacheSize; asked > n.cacheSize() {
		n.Logger.Warn("cache_size is lowered to an eighth of max_memory", "cache_size", asked, "max_memory", limit)
	}
	go n.memory.Watch(ctx)
}

func (n *node) cacheSize() int64 {
	return min(cmp.Or(n.Config.Cluster.CacheSize, defaultCacheSize), n.memory.Shares().Cache)
}
