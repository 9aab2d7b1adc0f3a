// Package broker is the API through which protocols use the leader: sessions, consumers, transactions and administration.
//
// It knows no wire format, and has no rules of its own. Each method takes the one lock, calls the part under
// broker/internal that does the work, and releases the lock. docs/architecture.md has the map of those parts.
package broker

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/advise"
	"github.com/ferrymq/ferry/broker/internal/bridging"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/recall"
	"github.com/ferrymq/ferry/broker/internal/retained"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Broker serves clients for one term of leadership.
type Broker struct {
	parts     operate.Parts
	bridges   *bridging.Bridges
	retained  *retained.Messages
	advisor   *advise.Advisor
	watermark *commit.Watermark
	archive   recall.Archive
	cluster   identity
	name      string
}

// identity is what clients are told of the cluster.
type identity interface {
	ClusterID() string
	BrokerID() string
	ClientURLs() []string
}

// New starts a broker. It stops when the term ends.
func New(term *cluster.Term, config Config) *Broker {
	b := newOn(term, term, term.Clock(), config)
	b.archive.History = term.History()
	if config.Memory != nil {
		b.followBudgets(term)
	}
	return b
}

// newOn starts a broker on any log.
func newOn(log commit.Log, cluster identity, now func() time.Time, config Config) *Broker {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	b := &Broker{name: cmp.Or(config.Name, defaultName), cluster: cluster}
	commit.Begin(log, config.Logger, now, func(term *commit.Term) commit.Hooks {
		b.assemble(term, &config)
		b.takeOver(&config)
		return commit.Hooks{Applied: b.applied, BeforeRelease: b.dispatch, Ended: b.parts.Sessions.End}
	})
	return b
}

// assemble makes the parts, each from those before it.
func (b *Broker) assemble(term *commit.Term, config *Config) {
	p := &b.parts
	p.Term, p.Settings = term, new(policy.Settings)
	term.Memory = config.Memory
	config.putInForce(p.Settings)
	p.Reader = stored.NewReader(term, p.Settings)
	p.Topics = live.NewTopics(term, p.Settings)
	b.retained = retained.New(term)
	p.Dispatcher = dispatch.New(term, p.Settings, p.Reader)
	p.Catalog = catalog.New(term, p.Settings, p.Dispatcher)
	p.Hub = &consume.Hub{Term: term, Settings: p.Settings, Reader: p.Reader, Catalog: p.Catalog, Topics: p.Topics, Retained: b.retained}
	p.Transactions = txn.NewManager(term, p.Settings, p.Topics, b.retained)
	p.Publisher = &publish.Publisher{
		Access: config.Access,
		Term:   term, Settings: p.Settings, Reader: p.Reader, Dispatcher: p.Dispatcher, Catalog: p.Catalog, Topics: p.Topics, Retained: b.retained,
	}
	p.Sessions = session.NewDirectory(term, config.Access, p.Catalog, p.Hub)
	p.Hub.LostLive = (&publish.Lost{Publisher: p.Publisher, By: p.Sessions.Unlisted(&session.Client{}, nil).Caller}).Add
	b.bridges = bridging.New(p)
	p.Catalog.KeepForProducers(func(d message.Destination) bool { return p.Sessions.ProducerCount(d) > 0 })
	b.advisor = advise.New(p, sync.OnceValue(b.origin))
	p.Dispatcher.Hooks = dispatch.Hooks{DeadLetterQueue: p.Catalog.Ensure, DeadLetterSchedule: p.Catalog.EnsureSchedule, Fire: p.Publisher.Fire}
}

// takeOver picks up what earlier leaders left in the replicated state.
func (b *Broker) takeOver(config *Config) {
	p := &b.parts
	if config.AwaitCheckpoints {
		b.watermark = p.Term.NewWatermark()
	}
	if config.TieClientIDs {
		p.Catalog.TieClientIDs()
	}
	p.Catalog.Load()
	p.Transactions.Recover(p.Catalog)
	p.Publisher.AgeProducers()
	b.advisor.TookOver()
}

// applied runs after each batch is committed and applied.
func (b *Broker) applied(effects []fsm.Effect) {
	b.parts.Sessions.CheckAccess()
	b.parts.Catalog.Applied(effects)
	b.parts.Publisher.Applied(effects)
	b.retained.Applied()
	b.archive.Applied(effects)
}

// dispatch runs whenever the lock is about to be released, and hands out what its holder made available.
func (b *Broker) dispatch() {
	b.parts.Dispatcher.Run()
	for b.advisor.Run() {
		b.parts.Dispatcher.Run()
	}
	b.parts.Hub.FinishDrains()
}

// Reconfigure puts the limits, policies, routing and plug-ins of config in force. Its other settings stay as they were.
func (b *Broker) Reconfigure(config Config) {
	b.parts.Term.Do(func() {
		hasFeeders := b.parts.Settings.Plugins().VirtualConsumers || config.Plugins.VirtualConsumers
		config.putInForce(b.parts.Settings)
		b.parts.Catalog.Reconfigure()
		b.advisor.Reconfigure()
		for _, s := range b.parts.Sessions.All() {
			for c := range s.Receiver.Consumers() {
				if c.FollowPolicy(); hasFeeders {
					c.FeedersChanged()
				}
			}
		}
	})
}

// CheckAccess makes a reload of the users reach idle sessions too. Others meet it at their next step.
func (b *Broker) CheckAccess() { b.parts.Term.Do(b.parts.Sessions.CheckAccess) }

// Done is closed when this node stops leading.
func (b *Broker) Done() <-chan struct{} { return b.parts.Term.Done() }

// Wait returns once the term has ended, all sessions are closed and the broker's own work has stopped.
func (b *Broker) Wait() { b.parts.Term.Wait() }

// Limits returns the limits in force.
func (b *Broker) Limits() Limits { return Limits(*b.parts.Settings.Limits()) }

// Totals returns the figures of the whole broker, which name no destination.
func (b *Broker) Totals() report.Totals { return b.parts.Totals() }

// Logger returns the log, for work that belongs to no connection.
func (b *Broker) Logger() *slog.Logger { return b.parts.Term.Logger }

// ClientURLs returns an address for clients of each member of the cluster.
func (b *Broker) ClientURLs() []string { return b.cluster.ClientURLs() }

// ClusterID returns the cluster's identity.
func (b *Broker) ClusterID() string { return b.cluster.ClusterID() }

// Name returns the name that clients and other brokers know the cluster by.
func (b *Broker) Name() string { return b.name }

// BrokerID returns the cluster's identity in ActiveMQ's form, which is the same on every leader.
func (b *Broker) BrokerID() string { return b.cluster.BrokerID() }
