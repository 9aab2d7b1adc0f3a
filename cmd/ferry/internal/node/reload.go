package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// The config file is polled, because that also sees a replaced file or link, as Kubernetes makes them.
const watchInterval = 500 * time.Millisecond

// reloadUntil reloads at each hangup, and when the config file has changed and then stayed as it is
// for one interval: half written, it could lack users that are logged in. The client ports notice
// new certificates by themselves.
func (n *node) reloadUntil(ctx context.Context, hangups <-chan os.Signal, loaded string) {
	var ticks <-chan time.Time
	if n.Config.File != "" {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for seen := loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			loaded = stamp(n.Config.File)
			n.reload()
		case <-ticks:
			before := seen
			if seen = stamp(n.Config.File); seen == before && seen != loaded {
				loaded = seen
				n.reload()
			}
		}
	}
}

// stamp returns text that changes whenever the file does.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.Mode(), info.ModTime().UnixNano())
}

// reload keeps what it has wherever the new files are wrong.
func (n *node) reload() {
	usersErr := n.reloadUsers()
	if usersErr != nil {
		n.Logger.Error("the config was not reloaded, so the users stay as they were", "error", usersErr)
	}
	if err := n.clients.ReloadCertificates(); err != nil {
		n.Logger.Error("the certificates were not reloaded, so they stay as they were", "error", err)
	} else if usersErr == nil {
		n.Logger.Info("reloaded users and certificates")
	}
}

func (n *node) reloadUsers() error {
	next, err := n.Sources.Load()
	if err != nil {
		return err
	}
	if len(next.Access.Accounts) == 0 && !n.access.Open() {
		return errors.New("it has no users, which would let anybody in; restart the node if that is meant")
	}
	if err := n.access.Reload(next.Access); err != nil {
		return fmt.Errorf("%s: %w", next.File, err)
	}
	if b := n.broker.Load(); b != nil {
		b.CheckAccess()
	}
	n.logWarnings(next)
	if keys := n.Config.NeedsRestart(next); len(keys) > 0 {
		n.Logger.Warn("some changed settings take effect only at a restart", "settings", strings.Join(keys, ", "))
	}
	return nil
}
