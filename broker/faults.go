//go:build faults

package broker

import "github.com/ferrymq/ferry/cluster"

func init() { wallClock = cluster.SkewedNow }
