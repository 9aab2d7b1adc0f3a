package cluster

import (
	"errors"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

var (
	// ErrClosed means that the node was closed.
	ErrClosed = errors.New("the node is closed")
	// ErrNotLeader means that the request needs the serving leader.
	ErrNotLeader = membership.ErrNotLeader
	// ErrUnknownMember means that no member has the given name.
	ErrUnknownMember = membership.ErrUnknownMember
	// ErrRemoved means that the node was taken out of its cluster.
	ErrRemoved = membership.ErrRemoved
	// ErrGone means that a blob was collected, because no message needed it any more.
	ErrGone = errors.New("the message is gone")
)
