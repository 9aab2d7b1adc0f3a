package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ferrymq/ferry/cluster"
)

// StoredBackup tells a cluster that a backup of it has been stored.
type StoredBackup struct {
	// AgeSeconds is how long ago the backup was begun.
	AgeSeconds float64 `json:"ageSeconds"`
}

// Released is the answer to a release.
type Released struct {
	WasHeld bool `json:"wasHeld"`
}

// Backup writes a consistent backup to w, and checks that it is whole. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error { return c.backup(ctx, nil, w) }

// BackupUnconfirmed is Backup for a caller that has yet to store it. It counts as the cluster's last only after ConfirmBackup.
func (c *Client) BackupUnconfirmed(ctx context.Context, w io.Writer) error {
	return c.backup(ctx, url.Values{"confirm": {"later"}}, w)
}

// The end of an answer proves nothing, since a proxy may pass a broken one on as whole.
func (c *Client) backup(ctx context.Context, query url.Values, w io.Writer) error {
	body, err := c.open(ctx, call{method: http.MethodGet, path: "backup", query: query})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := cluster.CheckBackup(io.TeeReader(body, w)); err != nil {
		return fmt.Errorf("copying the backup: %w", err)
	}
	return nil
}

// ConfirmBackup tells the cluster that the backup which was begun at that time has been stored.
func (c *Client) ConfirmBackup(ctx context.Context, begun time.Time) error {
	err := c.do(ctx, call{method: http.MethodPost, path: "backup/stored", body: StoredBackup{time.Since(begun).Seconds()}})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		return nil // The first release keeps no such record.
	}
	return err
}

// Release lets a cluster that was restored held begin to serve.
func (c *Client) Release(ctx context.Context) (Released, error) {
	return post[Released](ctx, c, "release", nil)
}
