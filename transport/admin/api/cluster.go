package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ferrymq/ferry/cluster"
)

// Status describes the cluster.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return get[Status](ctx, c, "status", nil)
}

// Node returns the named node's own view or, with no name, that of the node that is asked.
func (c *Client) Node(ctx context.Context, name string) (cluster.Status, error) {
	return get[cluster.Status](ctx, c, nodePath(name), nil)
}

// Digest returns a checksum of the named node's state or, with no name, of the node that is asked.
func (c *Client) Digest(ctx context.Context, name string) (Digest, error) {
	return get[Digest](ctx, c, nodePath(name)+"/digest", nil)
}

// Check says whether the named node is safe to restart.
func (c *Client) Check(ctx context.Context, name string) (Check, error) {
	return get[Check](ctx, c, nodePath(name)+"/check", nil)
}

// RemoveNode takes a node out of the cluster.
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	return c.do(ctx, call{method: http.MethodDelete, path: nodePath(name)})
}

// Failover hands leadership to the named node, or to any if the name is empty, and returns the new leader.
func (c *Client) Failover(ctx context.Context, to string) (leader string, err error) {
	answer, err := post[Leader](ctx, c, "failover", Failover{To: to})
	return answer.Name, err
}

// KillLeader kills the leader of a development cluster, and returns its name.
func (c *Client) KillLeader(ctx context.Context) (name string, err error) {
	answer, err := post[Leader](ctx, c, "failover/kill", nil)
	return answer.Name, err
}

func nodePath(name string) string {
	if name == "" {
		return "node"
	}
	return "nodes/" + url.PathEscape(name)
}
