// Package matrix holds only tests: a message sent by any protocol is received by every other.
package matrix
