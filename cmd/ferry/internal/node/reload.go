package node

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// The config file is polled, because that also sees a replaced file or link, as Kubernetes makes them.
const watchInterval = 250 * time.Millisecond

// A reloader checks new settings for one part of a node, and returns what makes that part take them over.
type reloader func(next *config.Config) (apply func(), err error)

// onReload adds a part that follows the config file. Call it before the node starts to reload.
// Nothing is applied unless every part accepts the file.
func (n *node) onReload(part reloader) { n.reloaders = append(n.reloaders, part) }

// reloadUntil reloads at each hangup, and when the config file has changed and then stayed as it is
// for one interval: half written, it could lack users that are logged in. The client ports notice
// new certificates by themselves.
func (n *node) reloadUntil(ctx context.Context, hangups <-chan os.Signal, loaded string) {
	settings := report.Settings{Values: n.Config.InForce(n.Config)}
	n.admin.SetSettings(settings)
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
			n.reload(&settings)
		case <-ticks:
			before := seen
			if seen = stamp(n.Config.File); seen == before && seen != loaded {
				loaded = seen
				n.reload(&settings)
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

// reload keeps what it has wherever the new files are wrong, and brings settings up to date.
func (n *node) reload(settings *report.Settings) {
	next, err := n.takeOverFile()
	if err != nil {
		n.Logger.Error("the config was not reloaded, so the settings stay as they were", "error", err)
	} else {
		n.logWarnings(next)
		settings.Values, settings.Waiting = n.Config.InForce(next), n.Config.NeedsRestart(next)
		if len(settings.Waiting) > 0 {
			n.Logger.Warn("some changed settings take effect only at a restart", "settings", strings.Join(settings.Waiting, ", "))
		}
	}
	if certificateErr := n.clients.ReloadCertificates(); certificateErr != nil {
		n.Logger.Error("the certificates were not reloaded, so they stay as they were", "error", certificateErr)
		err = errors.Join(err, certificateErr)
	}
	if settings.Error = ""; err != nil {
		settings.Error, settings.Failures = err.Error(), settings.Failures+1
	} else {
		n.Logger.Info("reloaded users and certificates, and the other settings")
	}
	n.admin.SetSettings(*settings)
}

// takeOverFile applies all of the config file that can change while the node runs, or none of it.
func (n *node) takeOverFile() (*config.Config, error) {
	next, err := n.Sources.Load()
	if err != nil {
		return nil, err
	}
	if !next.HasUsers() && !n.access.Open() {
		return nil, errors.New("it has no users, which would let anybody in; restart the node if that is meant")
	}
	changes := make([]func(), len(n.reloaders))
	for i, check := range n.reloaders {
		if changes[i], err = check(next); err != nil {
			return nil, fmt.Errorf("%s: %w", next.File, err)
		}
	}
	if err := n.access.Reload(next.Access); err != nil {
		return nil, fmt.Errorf("%s: %w", next.File, err)
	}
	if b := n.broker.Load(); b != nil {
		b.CheckAccess()
	}
	for _, apply := range changes {
		apply()
	}
	return next, nil
}

func (n *node) reloadLogLevel(next *config.Config) (func(), error) {
	return func() {
		if n.LogLevel != nil {
			_ = n.LogLevel.UnmarshalText([]byte(next.LogLevel)) // Its choices are slog's names.
		}
	}, nil
}

// certificateEnd returns when the first certificate of the node's chain expires, or the zero time without TLS.
func (n *node) certificateEnd() (end time.Time) {
	lent := n.clients.TLSConfig()
	if lent == nil {
		return end
	}
	current, err := lent.GetConfigForClient(nil)
	if err != nil || len(current.Certificates) == 0 {
		return end
	}
	for _, der := range current.Certificates[0].Certificate {
		if parsed, err := x509.ParseCertificate(der); err == nil && (end.IsZero() || parsed.NotAfter.Before(end)) {
			end = parsed.NotAfter
		}
	}
	return end
}
