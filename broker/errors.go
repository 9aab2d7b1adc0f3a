package broker

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// Code classifies an Error, so that each protocol can answer with its own equivalent.
type Code uint8

// The kinds of Error.
const (
	Invalid         = Code(refusal.Invalid)         // a malformed value
	BadDestination  = Code(refusal.BadDestination)  // a name that cannot be used this way
	BadSelector     = Code(refusal.BadSelector)     // a selector that does not parse
	NotFound        = Code(refusal.NotFound)        // no such temporary destination, subscription, branch or delivery
	InUse           = Code(refusal.InUse)           // a subscription, temporary destination or branch that another holds
	ClientIDInUse   = Code(refusal.ClientIDInUse)   // a client id that another connection holds
	Unauthenticated = Code(refusal.Unauthenticated) // wrong or missing credentials
	Forbidden       = Code(refusal.Forbidden)       // a right that the user lacks
	TooLarge        = Code(refusal.TooLarge)        // a message past its size limit
	LimitReached    = Code(refusal.LimitReached)    // any other limit
	IllegalState    = Code(refusal.IllegalState)    // a step out of order, such as a send in a finished transaction
	RolledBack      = Code(refusal.RolledBack)      // a commit that was refused because a step of it had failed
	Evicted         = Code(refusal.Evicted)         // a newer connection took this one's place
	Unavailable     = Code(refusal.Unavailable)     // the session is closed, or this node no longer leads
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
	return Code(refusal.CodeOf(err))
}

// public turns a refusal by one of the broker's parts into an Error. Every error that leaves this package goes through it.
func public(err error) error {
	if e, ok := errors.AsType[*refusal.Error](err); ok {
		return &Error{Code(e.Code), e.Text}
	}
	return err
}
