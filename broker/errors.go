package broker

import (
	"errors"
	"fmt"
)

// Code classifies an Error, so that each protocol can answer with its own equivalent.
type Code uint8

// The kinds of Error.
const (
	Invalid         Code = iota + 1 // a malformed value
	BadDestination                  // a name that cannot be used this way
	BadSelector                     // a selector that does not parse
	NotFound                        // no such temporary destination, subscription, branch or delivery
	InUse                           // a subscription, temporary destination or branch that another holds
	ClientIDInUse                   // a client id that another connection holds
	Unauthenticated                 // wrong or missing credentials
	Forbidden                       // a right that the user lacks
	TooLarge                        // a message past its size limit
	LimitReached                    // any other limit
	IllegalState                    // a step out of order, such as a send in a finished transaction
	RolledBack                      // a commit that was refused because a step of it had failed
	Evicted                         // a newer connection took this one's place
	Unavailable                     // the session is closed, or this node no longer leads
)

// Error is a refusal whose text is meant for the client.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// CodeOf returns the Code of the Error in err's chain, or zero.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

func refuse(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

var (
	errNotLeader     = refuse(Unavailable, "this node is no longer the leader")
	errSessionClosed = refuse(Unavailable, "the connection is closed")
)
