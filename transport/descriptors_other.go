//go:build !unix

package transport

import "math"

func fileLimit() int { return math.MaxInt32 }
