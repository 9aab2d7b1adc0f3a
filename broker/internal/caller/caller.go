// Package caller says who asks something of the broker, and what they may do.
package caller

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm/message"
)

// Info is what a connection says of itself.
type Info struct {
	Protocol      message.Protocol
	RemoteAddress string
	ClientID      string
	ConnectionID  string
	// ClaimedUser is the name that it gave, which nothing has checked.
	ClaimedUser string
}

// Caller is a connection, an operator or the node itself, as the parts below a session know it.
// All but its Receipt and Err stay as they are, and need no lock.
type Caller struct {
	Info
	commit.Receipt
	ID       string       // no other caller has had it
	User     *access.User // nil has all rights
	Since    time.Time
	Settings *policy.Settings
	// Abort closes the caller's session from the broker's side.
	Abort func(cause error)

	term   *commit.Term
	ctx    context.Context //nolint:containedctx // It is the session's lifetime.
	cancel context.CancelCauseFunc
	closed bool

	signature string // once it has been needed, under the lock
}

// New returns the term's caller of that number.
func New(term *commit.Term, number uint64, info Info, user *access.User, abort func(error)) *Caller {
	c := &Caller{Info: info, Receipt: term.NewReceipt(), User: user, Since: time.Now(), Abort: abort, term: term}
	// The time tells apart two spells of leadership within one Raft term.
	c.ID = fmt.Sprintf("ferry-%d-%d-%d", term.Number(), c.Since.UnixMilli(), number)
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// Context ends, with the reason, when the caller is closed.
func (c *Caller) Context() context.Context { return c.ctx }

// Close makes Err return cause, and ends the caller's waits.
func (c *Caller) Close(cause error) {
	c.closed = true
	c.cancel(cause)
}

// Closed reports whether Close was called.
func (c *Caller) Closed() bool { return c.closed }

// Err says why the caller can do no more, if that is so.
func (c *Caller) Err() error {
	switch {
	case c.closed:
		return context.Cause(c.ctx)
	case c.term.Ended():
		return refusal.ErrNotLeader
	default:
		return nil
	}
}

// UserName returns the name of the user, which is empty where there are none.
func (c *Caller) UserName() string { return c.User.Name() }

// NamedUser returns the name of the user or, where there are none, the one that the client gave.
func (c *Caller) NamedUser() string {
	return cmp.Or(c.UserName(), c.ClaimedUser)
}

// BridgePrefix starts the client id of a bridge, and so the owner of its outboxes.
const BridgePrefix = "bridge:"

// IsBridge reports whether the caller passes messages on for another broker.
func (c *Caller) IsBridge() bool { return strings.HasPrefix(c.ClientID, BridgePrefix) }

// String names a client for a person.
func (c *Caller) String() string {
	who := fmt.Sprintf("at %s (%s", cmp.Or(c.RemoteAddress, "an unknown address"), c.Protocol)
	if c.ClientID != "" {
		who += fmt.Sprintf(", client id %.60q", c.ClientID)
	}
	return who + ", connection " + c.ID + ")"
}

// Name returns the connection's id as the client knows it, if it has one.
func (c *Caller) Name() string { return cmp.Or(c.ConnectionID, c.ID) }
