// Package refusal is how the broker's parts say no, in words that are meant for the client.
package refusal

import (
	"errors"
	"fmt"
)

// Code classifies an Error. Package broker exports the same values, and says what each means.
type Code uint8

// The kinds of Error.
const (
	Invalid Code = iota + 1
	BadDestination
	BadSelector
	NotFound
	InUse
	ClientIDInUse
	Unauthenticated
	Forbidden
	TooLarge
	LimitReached
	IllegalState
	RolledBack
	Evicted
	Unavailable
)

// The two ways in which a session ends without anybody being at fault.
var (
	ErrNotLeader = Unavailable.Errorf("this node is no longer the leader")
	ErrClosed    = Unavailable.Errorf("the connection is closed")
)

// Error is a refusal. It becomes a broker.Error on its way out of package broker.
type Error struct {
	Code Code
	Text string
	// Action and Target, if set, are the right that the caller lacks and the destination. The audit names them.
	Action, Target string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error of this kind.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Text: fmt.Sprintf(format, args...)}
}

// CodeOf returns the Code of the Error in err's chain, or zero.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}
