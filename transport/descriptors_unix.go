//go:build unix

package transport

import (
	"math"
	"syscall"
)

func fileLimit() int {
	var limit syscall.Rlimit // The Go runtime has raised it as far as it may.
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
