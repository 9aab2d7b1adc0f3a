// Package cores gives the parts of a benchmark a processor each, as if they had a machine each. It needs Linux.
package cores
