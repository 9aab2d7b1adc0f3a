//go:build !linux

package pace

// RelaxTimers does nothing, as only Linux has a timer slack.
func RelaxTimers() {}
