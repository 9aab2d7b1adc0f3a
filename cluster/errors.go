package cluster

import "errors"

var (
	// ErrClosed means that the node was closed.
	ErrClosed = errors.New("the node is closed")
	// ErrNotLeader means that the request needs the serving leader.
	ErrNotLeader = errors.New("this node is not the leader")
	// ErrUnknownMember means that no member has the given name.
	ErrUnknownMember = errors.New("no such member")
	// ErrRemoved means that the node was taken out of its cluster.
	ErrRemoved = errors.New("this node was removed from its cluster")
	// ErrGone means that a blob was collected, because no message needed it any more.
	ErrGone = errors.New("the message is gone")
)
