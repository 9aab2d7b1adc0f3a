package api

import (
	"context"

	"github.com/ferrymq/ferry/broker/report"
)

// Reclaim names the link whose outboxes are to be taken back.
type Reclaim struct {
	Link string `json:"link"`
}

// Bridges lists the links to other brokers. The list is never long enough for pages.
func (c *Client) Bridges(ctx context.Context, _ Query) (List[report.Bridge], error) {
	return get[List[report.Bridge]](ctx, c, "bridges", nil)
}

// ReclaimBridge gives what waits for a link that is down back to its queues.
func (c *Client) ReclaimBridge(ctx context.Context, link string) (report.Reclaimed, error) {
	return post[report.Reclaimed](ctx, c, "bridges/reclaim", Reclaim{link})
}
