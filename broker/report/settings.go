package report

import "strings"

// Settings is what a node knows of its own configuration.
type Settings struct {
	// Values has the settings in force that all nodes should share, by key. A secret is given as a digest.
	Values map[string]string
	// Waiting lists the keys that have changed in the file, and take effect only at a restart.
	Waiting []string
	// Error says why the file as it is now was not taken over, and Failures counts such files.
	Error    string
	Failures uint64
}

// IsSecret reports whether one of the Values stands for a secret, and so must not be shown.
func IsSecret(value string) bool { return strings.Contains(value, "(hidden") }
