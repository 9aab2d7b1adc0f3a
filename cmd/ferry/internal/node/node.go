// Package node wires the parts of one running node together.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/admin"
	"github.com/ferrymq/ferry/transport/sqlstore"
)

// Options is what Run needs.
type Options struct {
	Config   *config.Config
	Sources  *config.Sources // loaded again at each reload
	Logger   *slog.Logger
	LogLevel *slog.LevelVar // of Logger, if it is to follow the config file
	Version  string
	Killable bool // through the admin API, for "ferry dev"
}

type node struct {
	Options
	memory  *memory.Budget
	access  *access.Control
	clients *transport.Server
	member  *cluster.Node
	admin   *admin.Server
	sql     *sqlstore.Store               // nil without --sql
	broker  atomic.Pointer[broker.Broker] // nil unless this node leads

	reloaders []reloader
	settings  brokerSettings
}

// Check does all that can go wrong at a start, short of opening a port or the data directory.
func Check(c *config.Config, logger *slog.Logger) error {
	n, err := prepare(Options{Config: c, Logger: logger})
	if err != nil {
		return err
	}
	return n.clients.CertificateStatus().Invalid
}

func prepare(options Options) (n *node, err error) {
	n = &node{Options: options}
	n.settings.newest = n.Config
	n.onReload(n.reloadLogLevel)
	n.onReload(n.settings.reload)
	n.onReload(n.reloadClientLimits)
	if err := n.prepareSQL(); err != nil {
		return nil, err
	}
	if n.access, err = access.New(n.Config.Access); err != nil {
		return nil, err
	}
	if n.clients, err = n.Config.NewTransport(n.Logger); err != nil {
		return nil, err
	}
	return n, n.prepareBridges()
}

// Run serves until ctx ends, which is no error, or until the node fails.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	loaded := stamp(options.Config.File)
	n, err := prepare(options)
	if err != nil {
		return err
	}
	n.logWarnings(n.Config)
	n.clients.LogLimits()
	n.startBudget(ctx)
	// Client ports open only on the leader, and a failover is too late to learn that one is taken.
	// That the directory is in use too is the more telling error, so it comes first.
	portErr := n.clients.Check()
	if n.member, err = cluster.Open(n.clusterConfig()); err != nil {
		return err
	}
	if portErr != nil {
		return errors.Join(portError{"listen", portErr}, n.member.Close())
	}
	// Closing the member hands over and ends the term, which makes everything else return.
	closeMember := sync.OnceValue(n.member.Close)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	context.AfterFunc(ctx, func() {
		n.flushSQL()
		_ = closeMember()
	})

	n.admin = admin.New(n.adminConfig())
	defer n.admin.Close()
	if err := n.openPorts(ctx, fail); err != nil {
		return errors.Join(err, closeMember())
	}
	n.clients.Join(ctx, n.member, n.access)
	n.watchSecurity(ctx)
	n.followSecrets()
	go n.reloadUntil(ctx, hangups, loaded)
	n.Logger.Info("started", "version", n.Version, "id", n.member.Status().Name, "data", n.Config.Cluster.Dir,
		"clients", strings.Join(n.clients.Addresses(), ","), "cluster", n.member.Address(), "admin", n.Config.AdvertisedAdmin(), "max_memory", memory.Size(n.memory.Limit()))
	err = n.serveTerms(ctx)
	return errors.Join(err, closeMember())
}

// serveTerms gives each spell of leadership a new broker.
func (n *node) serveTerms(ctx context.Context) error {
	for {
		term, err := n.member.AwaitTerm(ctx)
		if err != nil {
			return n.reasonToStop(ctx, err)
		}
		b := n.settings.start(func(settings broker.Config) *broker.Broker {
			settings.Access, settings.Logger, settings.Memory = n.access, n.Logger, n.memory
			settings.AwaitCheckpoints = n.sql != nil && n.Config.SQL.Mode == sqlstore.Sync
			settings.Name = n.Config.Broker.Name // Clients and bridges know it, so it changes only at a restart.
			return broker.New(term, settings)
		})
		n.setBroker(b)
		if b.AwaitRelease() {
			if n.sql != nil {
				go n.sql.Follow(b) // The next term does not wait for a database that hangs.
			}
			err = n.clients.Serve(b)
		}
		n.setBroker(nil)
		n.settings.end()
		if err != nil {
			return err
		}
		b.Wait()
	}
}

func (n *node) setBroker(b *broker.Broker) {
	n.broker.Store(b)
	n.admin.SetBroker(b)
}

func (n *node) reasonToStop(ctx context.Context, err error) error {
	if failure := n.member.Err(); failure != nil {
		return failure
	}
	if failure, ok := errors.AsType[portError](context.Cause(ctx)); ok {
		return failure
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (n *node) clusterConfig() cluster.Config {
	c := n.Config.Cluster
	c.MemoryBudget, c.CacheSize = n.memory.Limit(), n.cacheSize()
	c.ClientURLs = n.clients.ClientURLs(n.Config.AdvertisedClientHost())
	c.AdminAddress = n.Config.AdvertisedAdmin()
	c.Version, c.Logger = n.Version, n.Logger
	return c
}

func (n *node) adminConfig() admin.Config {
	c := admin.Config{
		Memory: n.memory, CacheSize: n.cacheSize(),
		Node: n.member, Access: n.access, Logger: n.Logger, Version: n.Version, CertificateEnd: n.certificateEnd,
		Bridges:      n.clients.Bridges(),
		AllowedHosts: append(slices.Clone(n.Config.AdminHosts), n.Config.AdvertisedHost("")),
	}
	for _, address := range append([]string{n.Config.Admin}, n.Config.Cluster.Join...) {
		if host, _, _ := net.SplitHostPort(address); host != "" {
			c.AllowedHosts = append(c.AllowedHosts, host)
		}
	}
	if n.sql != nil {
		c.SQL = n.sql.Status
	}
	if n.Killable {
		c.Kill = func() {
			if self, err := os.FindProcess(os.Getpid()); err == nil {
				_ = self.Kill()
			}
		}
	}
	return c
}

func (n *node) logWarnings(c *config.Config) {
	for _, warning := range c.Warnings {
		n.Logger.Warn("check the settings", "problem", warning)
	}
}
