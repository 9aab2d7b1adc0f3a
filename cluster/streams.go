package cluster

import (
	"context"
	"net"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Stream is an authenticated connection between two members, for a purpose of the layers above.
type Stream struct {
	net.Conn
	// Member names the node at the other end.
	Member string
	// Socket is the TCP connection underneath, for its options. It is nil on a simulated network.
	Socket *net.TCPConn
}

func streamOf(conn *link.Conn) Stream {
	return Stream{Conn: conn, Member: membership.NameOf(conn.PeerID()), Socket: conn.Socket()}
}

func streamKind(purpose string) link.Kind { return link.Kind("stream:" + purpose) }

// HandleStreams serves the streams that members open for a purpose. Each is closed when its handler
// returns, and when the node stops, which waits for the handlers.
func (n *Node) HandleStreams(purpose string, handler func(Stream)) {
	n.endpoint.Handle(streamKind(purpose), func(conn *link.Conn) { handler(streamOf(conn)) })
}

// DialStream opens a stream to the named member. One that has no handler for the purpose refuses it.
func (n *Node) DialStream(ctx context.Context, name, purpose string) (Stream, error) {
	conn, err := n.dialMember(ctx, name, streamKind(purpose))
	if err != nil {
		return Stream{}, err
	}
	return streamOf(conn), nil
}

// Leader returns the name of the leader that this node hears from, if any, and whether that is this node.
// It is cheap enough to poll.
func (n *Node) Leader() (name string, isSelf bool) {
	r, err := n.member()
	if err != nil {
		return "", false
	}
	id := r.group.Raft.LeaderID()
	return membership.NameOf(id), id == n.self.ID
}

// SetSecrets changes Config.Secret and Config.OtherSecret of a node that started with a secret.
// It closes the connections of nodes that hold neither.
func (n *Node) SetSecrets(secret, other string) error { return n.endpoint.SetSecrets(secret, other) }
