// Package faults tests ferry's guarantees on real processes, under a seeded mix of faults.
// docs/guarantees.md describes the method and the flags.
package faults
