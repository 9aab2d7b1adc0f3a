package api

import (
	"context"

	"github.com/ferrymq/ferry/cluster"
)

// Promote asks a standby to make its site the main one.
type Promote struct {
	// Force goes on without the main site, and loses what the standbys lack.
	Force bool `json:"force,omitempty"`
	// DryRun, with Force, only says what would happen.
	DryRun bool `json:"dryRun,omitempty"`
}

// Promotion is the outcome of Promote.
type Promotion struct {
	Leader   string   `json:"leader"`
	Voters   []string `json:"voters"`
	Standbys []string `json:"standbys"`
	// Takeover is set if it was forced.
	Takeover *cluster.Takeover `json:"takeover,omitempty"`
}

// Promote promotes the site of the node that is asked. The status 503 means that a switch is still under way: ask again.
func (c *Client) Promote(ctx context.Context, promote Promote) (Promotion, error) {
	return post[Promotion](ctx, c, "promote", promote)
}
