package amqp

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

// The error conditions of the specification.
const (
	decodeError         = "amqp:decode-error"
	frameSizeTooSmall   = "amqp:frame-size-too-small"
	illegalState        = "amqp:illegal-state"
	internalError       = "amqp:internal-error"
	invalidField        = "amqp:invalid-field"
	notFound            = "amqp:not-found"
	notImplemented      = "amqp:not-implemented"
	limitExceeded       = "amqp:resource-limit-exceeded"
	resourceLocked      = "amqp:resource-locked"
	unauthorized        = "amqp:unauthorized-access"
	connectionForced    = "amqp:connection:forced"
	framingError        = "amqp:connection:framing-error"
	handleInUse         = "amqp:session:handle-in-use"
	unattachedHandle    = "amqp:session:unattached-handle"
	messageTooLarge     = "amqp:link:message-size-exceeded"
	transactionRollback = "amqp:transaction:rollback"
	unknownTransaction  = "amqp:transaction:unknown-id"
)

var conditions = map[broker.Code]string{
	broker.Invalid:         invalidField,
	broker.BadDestination:  notFound, // which JMS clients report as an invalid destination
	broker.BadSelector:     invalidField,
	broker.NotFound:        notFound,
	broker.InUse:           resourceLocked,
	broker.ClientIDInUse:   invalidField,
	broker.Unauthenticated: unauthorized,
	broker.Forbidden:       unauthorized,
	broker.TooLarge:        messageTooLarge,
	broker.LimitReached:    limitExceeded,
	broker.IllegalState:    illegalState,
	broker.RolledBack:      transactionRollback,
	broker.Evicted:         connectionForced,
}

// maxDescription keeps a frame that carries an error within the size that every peer takes.
const maxDescription = 320

func refusal(condition, format string, args ...any) *codec.Error {
	description := fmt.Sprintf(format, args...)
	if len(description) > maxDescription {
		description = description[:maxDescription] + "..."
	}
	return &codec.Error{Condition: condition, Description: description}
}

func malformed(err error) *codec.Error { return refusal(decodeError, "%v", err) }

// explain returns what to tell the client about err. That is nothing if the socket has failed or
// this node no longer leads: a dropped connection is what makes a client try the next node.
func explain(err error) *codec.Error {
	if told, ok := errors.AsType[*codec.Error](err); ok {
		return told
	}
	if condition, ok := conditions[broker.CodeOf(err)]; ok {
		return refusal(condition, "%v", err)
	}
	return nil
}

// unlessSettled passes over a delivery that the broker has already taken back.
func unlessSettled(err error) error {
	if broker.CodeOf(err) == broker.NotFound {
		return nil
	}
	return err
}
