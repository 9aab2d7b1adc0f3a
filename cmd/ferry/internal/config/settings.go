package config

import (
	"math"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
)

// A setting is one key of the config file. Its flag and variable are named after the key.
type setting struct {
	key  string // such as "tls.client_ca"
	help string
	value
}

// flag returns the name of the setting's flag.
func (s setting) flag() string {
	name := strings.TrimPrefix(strings.TrimSuffix(s.key, ".url"), "limits.")
	return strings.NewReplacer(".", "-", "_", "-").Replace(name)
}

func (s setting) variable() string {
	return "FERRY_" + strings.ToUpper(strings.ReplaceAll(s.flag(), "-", "_"))
}

const (
	manyItems = math.MaxInt32
	manyBytes = math.MaxInt64
	// LargestMessage leaves room for a frame around it within a 32-bit length.
	LargestMessage = 1 << 30
)

// A section is the settings that --help lists under one title.
type section struct {
	title    string
	settings []setting
}

// sections returns every setting, bound to c.
func (c *Config) sections() []section {
	return []section{
		{"Node", c.nodeSettings()},
		{"Security", append(c.securitySettings(), c.keyStoreSettings()...)},
		{"LDAP", c.ldapSettings()},
		{"Destinations", []setting{
			{"policies", "limits, redelivery and dead letters by destination pattern", tables(c.readPolicies)},
			{"history", "how long to keep what happened to messages, where no policy says (default: off)", switchable(&c.Broker.Limits.History, 0)},
		}},
		{"Routing", c.routingSettings()},
		{"Plug-ins", c.pluginSettings()},
		{"Networks of brokers", []setting{
			{"bridges", "bridges to other brokers, by name", tables(c.readBridges)},
		}},
		{"Clients", c.clientSettings()},
		{"Limits", c.limitSettings()},
		{"SQL store", c.sqlSettings()},
		{"Diagnostics", []setting{
			{"log.level", "the least severe lines to log", choice(&c.LogLevel, "debug", "info", "warn", "error")},
			{"log.format", "the form of log lines", choice(&c.LogFormat, "text", "json")},
			{"pprof", "serve Go's profiles at this loopback address", address(&c.Pprof)},
		}},
	}
}

func (c *Config) settings() []setting {
	var all []setting
	for _, s := range c.sections() {
		all = append(all, s.settings...)
	}
	return all
}

func (c *Config) nodeSettings() []setting {
	return []setting{
		{"id", "this node's name, needed with --join", checked(text(&c.Cluster.Name, "NAME"), checkName)},
		{"data", "the data directory", checked(path(&c.Cluster.Dir, "DIR"), checkNotEmpty)},
		{"listen", "where clients connect: HOST:PORT or an ActiveMQ connector URI; repeats", connectors(&c.Transport.Listen)},
		{"relay", "accept clients on every node, and pass them to the leader", boolean(&c.Transport.Relay)},
		{"cluster", "where the other nodes connect", checked(address(&c.Cluster.Listen), checkNotEmpty)},
		{"admin", "where the console, API and metrics answer; https://HOST:PORT for TLS", adminAddress(&c.Admin, &c.AdminTLS)},
		{"advertise", "the name by which others reach this node (default: the host of each address, or the machine's name)", checked(text(&c.Cluster.Advertise, "HOST"), checkAdvertised)},
		{"join", "the --cluster addresses of all nodes, the same on each", list(&c.Cluster.Join, "A,B,C", checkPeer)},
		{"expect", "how many nodes form a new cluster (default: as many as --join lists)", number(&c.Cluster.Expect, 0, 15)},
		{"standby", "join as a standby, which copies everything and votes only once it is promoted", boolean(&c.Cluster.Standby)},
	}
}

func (c *Config) securitySettings() []setting {
	tls := &c.Transport.TLS
	return []setting{
		{"cluster_secret_file", "a file with the secret that all nodes share", path(&c.secretFile, "FILE")},
		{"cluster_secret", "the secret itself; as a flag it shows in the process list", secret(text(&c.Cluster.Secret, "TEXT"))},
		{"other_cluster_secret_file", "a file with a secret to accept from other nodes too, while the secret is being changed", path(&c.otherSecretFile, "FILE")},
		{"other_cluster_secret", "that secret itself", secret(text(&c.Cluster.OtherSecret, "TEXT"))},
		{"users", "who may log in, with their rights", tables(c.readUsers)},
		{"groups", "rights that several users share", tables(c.readGroups)},
		{"allow_anonymous", "admit clients that have no credentials, even beyond loopback", boolean(&c.Access.AllowAnonymous)},
		{"tls.cert", "the certificate chain for TLS listeners, in PEM", path(&tls.Cert, "FILE")},
		{"tls.key", "its private key, in PEM", path(&tls.Key, "FILE")},
		{"tls.client_ca", "the authorities that sign client certificates, in PEM", path(&tls.ClientCA, "FILE")},
		{"tls.client_auth", "whether clients must show a certificate (default: want, given --tls-client-ca)", choice(&tls.ClientAuth, "none", "want", "need")},
		{"allowed_origins", "the web origins that may open a WebSocket", list(&c.Transport.AllowedOrigins, "A,B", nil)},
		{"allowed_hosts", "further host names at which the admin address answers, such as a proxy's", list(&c.AdminHosts, "A,B", checkHost)},
	}
}

func (c *Config) clientSettings() []setting {
	t := &c.Transport
	return []setting{
		{"broker_name", "the name by which clients and other brokers know the whole cluster", checked(text(&c.Broker.Name, "NAME"), checkNotEmpty, checkBrokerName)},
		{"handshake_timeout", "how long a client has to log in", duration(&t.HandshakeTimeout, time.Millisecond)},
		{"max_inactivity", "the silence that OpenWire and AMQP clients are asked not to exceed", duration(&t.MaxInactivity, 0)},
		{"proxy_protocol", "the addresses or networks of load balancers that send a PROXY protocol header", list(&t.ProxyProtocol, "A,B", nil)},
		{"tie_client_ids", "keep a client id that has durable subscriptions for the user who made them", boolean(&c.Broker.TieClientIDs)},
		{"update_cluster_clients", "tell OpenWire clients the addresses of all nodes", boolean(&t.UpdateClusterClients)},
	}
}

func (c *Config) limitSettings() []setting {
	l, t := &c.Broker.Limits, &c.Transport
	return []setting{
		{"limits.max_memory", "all that the node keeps in memory (default: 90% of the container's limit, or half of the machine's memory)", size(&c.MaxMemory, memory.MinLimit, manyBytes)},
		{"limits.max_message_size", "one message's body", size(&l.MaxMessageSize, 1, LargestMessage)},
		{"limits.max_frame_size", "one frame or packet (default: 100 MiB, or what the largest message needs)", size(&t.MaxFrameSize, 1<<10, math.MaxInt32)},
		{"limits.max_header_size", "a frame's headers, and any frame before login", size(&t.MaxHeaderSize, 1<<10, LargestMessage)},
		{"limits.max_store_size", "all waiting messages together; 0 leaves only the disk's limit", size(&l.MaxStoreSize, 0, manyBytes)},
		{"limits.max_history_size", "the history on each node's disk; the oldest goes first", size(&l.MaxHistorySize, 1<<20, manyBytes)},
		{"limits.free_space_reserve", "disk space at which sends stop, so that consuming can go on (default: 1 GiB, or a tenth of a small volume)", size(&c.Cluster.FreeSpaceReserve, 1, manyBytes)},
		{"limits.cache_size", "memory for recently written messages (default: 32 MiB)", size(&c.Cluster.CacheSize, 1<<20, manyBytes)},
		{"limits.page_size", "messages read from disk at a time", number(&l.PageSize, 1, 1<<16)},
		{"limits.max_connections", "clients connected at once", number(&t.MaxConnections, 1, manyItems)},
		{"limits.max_destinations", "queues, durable subscriptions and temporary destinations", number(&l.MaxDestinations, 1, manyItems)},
		{"limits.max_consumers", "consumers on one connection", number(&l.MaxConsumers, 1, manyItems)},
		{"limits.max_prefetch", "a larger prefetch is lowered to this", number(&l.MaxPrefetch, 1, manyItems)},
		{"limits.max_transactions", "transactions open on one connection", number(&l.MaxTransactions, 1, manyItems)},
		{"limits.max_transaction_size", "the messages that one transaction sends", size(&l.MaxTransactionSize, 1, manyBytes)},
		{"limits.max_transaction_steps", "sends and acknowledgements in one transaction", number(&l.MaxTransactionSteps, 1, manyItems)},
		{"limits.max_subscriber_buffer", "topic messages waiting in memory for one live subscriber", size(&l.MaxSubscriberBuffer, 1, math.MaxInt)},
		{"limits.max_topic_memory", "the same for all live subscribers together", size(&l.MaxTopicMemory, 1, manyBytes)},
		{"limits.resend_window", "how long a silent producer's sequence numbers are remembered", duration(&l.ResendWindow, time.Second)},
		{"limits.duplicate_ids", "_AMQ_DUPL_ID values that each destination remembers", number(&l.DuplicateIDs, 1, manyItems)},
	}
}

func (c *Config) sqlSettings() []setting {
	s := &c.SQL
	table := func(name *string) value { return checked(text(name, "NAME"), checkNotEmpty, checkTableName) }
	return []setting{
		{"sql.url", "also keep waiting messages in this postgres:// or mysql:// database", secret(checked(text(&s.URL, "URL"), checkDatabaseURL))},
		{"sql.mode", "write at checkpoints, or also before each confirmation", choice(&s.Mode, "behind", "sync")},
		{"sql.checkpoint_interval", "the time between checkpoints", duration(&s.Checkpoint, time.Millisecond)},
		{"sql.table_prefix", "text put before each table's name", checked(text(&s.TablePrefix, "TEXT"), checkTableName)},
		{"sql.messages_table", "the table of messages", table(&s.MessagesTable)},
		{"sql.acks_table", "the table of durable subscriptions", table(&s.AcksTable)},
		{"sql.lock_table", "the table of the lease", table(&s.LockTable)},
		{"sql.lease_period", "how long the lease on the tables lasts without renewal", duration(&s.Lease, 100*time.Millisecond)},
		{"sql.pool_size", "the most connections to the database", number(&s.PoolSize, 1, 1000)},
		{"sql.create_tables", "create missing tables at start", boolean(&s.CreateTables)},
		{"sql.include_non_persistent", "also store messages that were not sent as persistent", boolean(&s.NonPersistent)},
		{"sql.max_rows", "the most rows in one read", number(&s.MaxRows, 1, 1_000_000)},
	}
}
