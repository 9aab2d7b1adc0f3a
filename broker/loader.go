package broker

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/mirror"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Loader fills an empty cluster with what another store held, in the place of a Broker. Each message goes just
// where it is told: nothing is routed, scheduled, expired, limited or taken for a resend. It is for one goroutine.
type Loader struct{ inner *mirror.Loader }

// Placement says where a loaded message goes, and in what state.
type Placement mirror.Placement

// NewLoader takes over a term.
func NewLoader(term *cluster.Term) *Loader { return &Loader{mirror.NewLoader(term)} }

// Declare creates a queue or a subscription, and returns its id.
func (l *Loader) Declare(d fsm.Declaration) (fsm.QueueID, error) {
	id, err := l.inner.Declare(d)
	return id, public(err)
}

// Add stores a message behind those added before. It waits only while the log is busy.
func (l *Loader) Add(ctx context.Context, m *message.Message, p Placement) error {
	return public(l.inner.Add(ctx, m, mirror.Placement(p)))
}

// SetNote is Session.SetNote.
func (l *Loader) SetNote(space, key, value string) { l.inner.SetNote(space, key, value) }

// Finish prepares the XA branches and counts them, and returns once everything is on disk.
func (l *Loader) Finish(ctx context.Context) (branches int, err error) {
	branches, err = l.inner.Finish(ctx)
	return branches, public(err)
}
