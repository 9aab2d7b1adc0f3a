package openwire

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// maxExceptionText keeps an error that quotes the client within what a string can hold.
const maxExceptionText = 4096

// replier answers requests. It is for one goroutine, and allocates nothing for a plain response.
type replier struct {
	session   *broker.Session
	logger    *slog.Logger
	encoder   codec.Encoder
	response  codec.Response
	windowAck codec.ProducerAck
	frame     []byte
	warned    bool
}

func (c *connection) newReplier(session *broker.Session) *replier {
	return &replier{session: session, logger: c.conn.Logger, encoder: codec.Encoder{Format: c.format}}
}

// encode returns a frame that is valid until the next call.
func (r *replier) encode(reply codec.Object) []byte {
	var err error
	if r.frame, err = r.encoder.Append(r.frame[:0], reply); err != nil {
		r.logger.Error("cannot encode an OpenWire reply", "error", err)
	}
	return r.frame
}

// confirm sends reply once everything that the client did before is committed.
func (r *replier) confirm(reply codec.Object) { r.session.Confirm(r.encode(reply)) }

// answer tells the client how a request went, and returns an error only if the connection must end.
func (r *replier) answer(request codec.Header, outcome error) error {
	switch {
	case outcome == nil:
		if request.ResponseRequired {
			r.response.CorrelationID = request.CommandID
			r.confirm(&r.response)
		}
	case isFatal(outcome):
		return outcome
	case request.ResponseRequired:
		r.confirm(failureOf(request, exceptionFor(outcome)))
	default:
		// An application with no ExceptionListener never hears of this, so the operator should.
		if !r.warned {
			r.warned = true
			r.logger.Warn("refused an OpenWire command whose sender did not wait for the outcome", "cause", outcome)
		}
		r.confirm(&codec.ConnectionError{Exception: exceptionFor(outcome)})
	}
	return nil
}

// isFatal reports whether the session is over. The request then goes unanswered,
// which makes a failover client repeat it on its next connection.
func isFatal(err error) bool {
	code := broker.CodeOf(err)
	return code == broker.Unavailable || code == broker.Evicted
}

func refuse(code broker.Code, format string, args ...any) error {
	return &broker.Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

func failureOf(request codec.Header, exception codec.Exception) *codec.ExceptionResponse {
	return &codec.ExceptionResponse{Response: codec.Response{CorrelationID: request.CommandID}, Exception: exception}
}

// Clients built on Jakarta map the javax names themselves. They turn a SecurityException into a
// JMSSecurityException, and only that class stops a failover client from trying again.
var exceptionClasses = map[broker.Code]string{
	broker.BadDestination:  "javax.jms.InvalidDestinationException",
	broker.NotFound:        "javax.jms.InvalidDestinationException",
	broker.BadSelector:     "javax.jms.InvalidSelectorException",
	broker.ClientIDInUse:   "javax.jms.InvalidClientIDException",
	broker.Unauthenticated: "java.lang.SecurityException",
	broker.Forbidden:       "java.lang.SecurityException",
	broker.LimitReached:    "javax.jms.ResourceAllocationException",
	broker.IllegalState:    "javax.jms.IllegalStateException",
	broker.RolledBack:      "javax.jms.TransactionRolledBackException",
}

func exceptionFor(err error) codec.Exception {
	class, ok := exceptionClasses[broker.CodeOf(err)]
	if !ok {
		class = "javax.jms.JMSException"
	}
	text := err.Error()
	if len(text) > maxExceptionText {
		text = strings.ToValidUTF8(text[:maxExceptionText], "") + "..."
	}
	return codec.Exception{Class: class, Message: text}
}

// The error codes of javax.transaction.xa.XAException.
const (
	xaRolledBack    = 100
	xaOtherError    = -3
	xaUnknownBranch = -4
	xaInvalid       = -5
	xaOutOfOrder    = -6
)

var xaCodes = map[broker.Code]int{
	broker.RolledBack:   xaRolledBack,
	broker.NotFound:     xaUnknownBranch,
	broker.Invalid:      xaInvalid,
	broker.IllegalState: xaOutOfOrder,
	broker.InUse:        xaOutOfOrder,
}

// xaExceptionFor puts the code at the end of the text, since the wire has no other place for it.
func xaExceptionFor(err error) codec.Exception {
	code, ok := xaCodes[broker.CodeOf(err)]
	if !ok {
		code = xaOtherError
	}
	return codec.Exception{
		Class:   "javax.transaction.xa.XAException",
		Message: fmt.Sprintf("%s, xaErrorCode:%d", exceptionFor(err).Message, code),
	}
}
