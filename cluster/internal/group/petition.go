package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// Petition asks something of the leader, which may be this node.
func (g *Group) Petition(ctx context.Context, petition roster.Petition) error {
	leader, known := g.Raft.Members().ByID(g.Raft.LeaderID())
	if !known {
		return errors.New("the cluster has no leader")
	}
	var verdict roster.Verdict
	if err := g.Endpoint.Call(ctx, g.Roster.Locate(leader.Peer), link.Petition, petition, &verdict); err != nil {
		return fmt.Errorf("no answer from the leader, %s: %w", leader.Name(), err)
	}
	return verdict.Err()
}
