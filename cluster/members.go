package cluster

import (
	"context"
	"fmt"
	"net"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Handover passes leadership to the named member, or to the fittest if the name is empty.
// It returns once that member leads. Call it on the leader.
func (n *Node) Handover(ctx context.Context, name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	return r.leader.Handover(ctx, name)
}

// Remove takes a member out of the cluster, even the leader itself. The member stops when it learns of that.
// Call it on the leader.
func (n *Node) Remove(ctx context.Context, name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	return r.leader.Remove(ctx, name)
}

// SafeToRestart returns nil if the cluster would go on serving without the named member, and else says why not.
func (n *Node) SafeToRestart(name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	m, err := r.group.MemberNamed(name)
	if err != nil || !m.Voter {
		return err
	}
	switch ready, others := r.group.ReadyWithout(m.ID, r.group.FreshView(n.ctx)); {
	case others == 0:
		return fmt.Errorf("%s is the only voter, so the cluster stops with it", name)
	case ready < membership.Majority(others+1):
		return fmt.Errorf("without %s only %d of the %d voters would be ready, and the cluster needs %d", name, ready, others+1, membership.Majority(others+1))
	}
	return nil
}

// DialAdmin opens a stream to the AdminListener of the named member.
func (n *Node) DialAdmin(ctx context.Context, name string) (net.Conn, error) {
	conn, err := n.dialMember(ctx, name, link.Admin)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (n *Node) dialMember(ctx context.Context, name string, kind link.Kind) (*link.Conn, error) {
	r, err := n.member()
	if err != nil {
		return nil, err
	}
	m, err := r.group.MemberNamed(name)
	if err != nil {
		return nil, err
	}
	return n.endpoint.Dial(ctx, n.roster.Locate(m.Peer), kind)
}

// AdminListener accepts the streams that members open with DialAdmin, until the node stops.
func (n *Node) AdminListener() net.Listener { return n.admin }
