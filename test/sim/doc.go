// Package sim tests ferry's guarantees on whole clusters in one process, with a virtual clock, network and disk.
// docs/guarantees.md describes the method and the flags.
package sim
