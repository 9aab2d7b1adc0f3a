package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
)

// Clients choose names, so the destinations that get series of their own are bounded.
const (
	maxLabelled    = 500
	maxLabelLength = 256
	otherLabel     = "other"
)

// metrics needs no login for figures that name no destination, so that a plain scraper can watch any cluster.
func (s *Server) metrics() http.HandlerFunc {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return func(w http.ResponseWriter, r *http.Request) {
		user, refused := s.login(r.Context(), credentialsOf(r))
		if refused != nil && r.Header.Get("Authorization") != "" {
			writeError(w, r, refused)
			return
		}
		var now scrape
		status, b := s.clusterStatus(), s.leading()
		now.node(status.Status, s.config.Version, b != nil)
		s.watched(&now, &status)
		s.memoryMetrics(&now, status.CacheBytes)
		if b != nil {
			now.members(status.Members)
			now.totals(b.Totals())
			now.bridges(s.bridgesFor(nil))
			now.lastBackup(b.LastBackup())
		}
		if status.SQL != nil {
			now.sql(status.SQL)
		}
		if b != nil && refused == nil {
			now.destinations(b.Admin(user))
			now.destinationProblems(b.Admin(user).Problems())
		}
		own := prometheus.NewRegistry()
		own.MustRegister(now)
		promhttp.HandlerFor(prometheus.Gatherers{own, process}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}

// scrape is the figures of one moment.
type scrape []prometheus.Metric

func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	for _, metric := range s {
		out <- metric
	}
}

// add takes labels as names and values in turn. A name that ends in _total is a counter's.
func (s *scrape) add(name, help string, value float64, labels ...string) {
	kind, fixed := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	for pair := range slices.Chunk(labels, 2) {
		fixed[pair[0]] = pair[1]
	}
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc("ferry_"+name, help, nil, fixed), kind, value))
}

func (s *scrape) histogram(name, help string, h cluster.Histogram) {
	buckets := make(map[float64]uint64, len(h.Bounds))
	for i, bound := range h.Bounds {
		buckets[bound.Seconds()] = h.Counts[i]
	}
	*s = append(*s, prometheus.MustNewConstHistogram(prometheus.NewDesc("ferry_"+name, help, nil, nil), h.Count, h.Sum.Seconds(), buckets))
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func (s *scrape) node(status cluster.Status, version string, leading bool) {
	reachable, voters := countVoters(status)
	s.add("build_info", "The node's name and version.", 1, "node", status.Name, "version", version)
	s.add("node_leader", "Whether this node leads and takes clients.", oneIf(leading))
	s.add("node_ready", "Whether this node is a caught-up voter.", oneIf(status.Ready))
	s.add("cluster_has_leader", "Whether this node knows of a leader.", oneIf(status.Leader != ""))
	s.add("cluster_voters", "Members that vote.", float64(voters))
	s.add("cluster_reachable_voters", "Voters that this node reaches, itself included.", float64(reachable))
	s.add("raft_term", "The Raft term.", float64(status.Term))
	s.add("raft_commit_index", "The last log entry known to be committed.", float64(status.CommitIndex))
	s.add("raft_applied_index", "The last log entry applied here.", float64(status.AppliedIndex))
	s.add("elections_total", "New leaders that this node has seen elected.", float64(status.Counters.LeaderChanges))
	s.add("snapshots_total", "Snapshots taken here.", float64(status.Counters.Snapshots))
	s.add("damage_found_total", "Damage found on this node's disk.", float64(status.Counters.Repairs))
	s.add("disk_used_bytes", "The size of the journal and the snapshot.", float64(status.Disk.Used))
	s.add("disk_live_bytes", "The size of the waiting messages.", float64(status.Disk.Live))
	s.add("disk_free_bytes", "Free space on the data directory's disk.", float64(status.Disk.Free))
	s.add("disk_full", "Whether free space is within the reserve.", oneIf(status.Disk.Free < status.Disk.Reserve))
	s.histogram("commit_duration_seconds", "From proposing a batch to applying it, on the leader.", status.CommitLatency)
	s.histogram("fsync_duration_seconds", "The time that the journal's syncs take.", status.SyncLatency)
}

func (s *scrape) members(members []cluster.Member) {
	// While a node replaces its namesake there are two of that name; the one that answers counts.
	byName := map[string]cluster.Member{}
	for _, m := range members {
		if !byName[m.Name].Reachable {
			byName[m.Name] = m
		}
	}
	for name, m := range byName {
		s.add("replication_lag_entries", "Log entries that a member is behind the leader.", float64(m.Lag), "member", name)
		s.add("member_reachable", "Whether the leader reaches a member.", oneIf(m.Reachable), "member", name)
		s.add("member_voter", "Whether a member votes.", oneIf(m.Voter), "member", name)
	}
}

func (s *scrape) totals(totals report.Totals) {
	s.gauges("", &totals.Counts)
	s.counters("", &totals.Counts)
	s.add("sent_total", "Sends accepted under this leader, to topics too.", float64(totals.Sent))
	s.add("refused_total", "Sends refused at a limit under this leader.", float64(totals.Refused))
	s.add("duplicates_dropped_total", "Sends confirmed and not stored under this leader, as resends or by their _AMQ_DUPL_ID.", float64(totals.Duplicates))
	s.add("delivered_total", "Deliveries under this leader, from topics too.", float64(totals.Delivered))
	s.add("xa_prepared_branches", "XA branches that wait for their transaction manager.", float64(totals.Branches))
	for protocol := message.STOMP; protocol <= message.AMQP; protocol++ {
		s.add("connections", "Client connections.", float64(totals.Connections[protocol]), "protocol", protocol.String())
	}
}

func (s *scrape) sql(store *report.SQL) {
	s.add("sql_up", "Whether the last write to the SQL store succeeded.", oneIf(store.Error == ""))
	s.add("sql_lag_seconds", "The age of the state that the SQL store holds, or zero if that is current.", store.LagSeconds)
	s.add("sql_checkpoints_total", "Checkpoints written to the SQL store.", float64(store.Checkpoints))
	s.add("sql_failures_total", "Failed attempts to write to the SQL store.", float64(store.Failures))
	s.add("sql_inserted_rows_total", "Messages written to the SQL store.", float64(store.Inserted))
	s.add("sql_deleted_rows_total", "Messages deleted from the SQL store.", float64(store.Deleted))
	o := store.Omitted
	for kind, n := range map[string]int{
		"scheduled": o.Scheduled, "retained": o.Retained, "subscriptions": o.Subscriptions, "messages": o.Messages, "acknowledgements": o.Acknowledgements,
		"non_persistent": o.NonPersistent,
	} {
		s.add("sql_omitted", "What the SQL store's tables cannot carry.", float64(n), "kind", kind)
	}
}

// destinations gives the deepest their own series, and sums the rest.
func (s *scrape) destinations(admin *broker.Admin) {
	all, _ := admin.Destinations("") // Only a pattern can be refused.
	slices.SortFunc(all, func(a, b report.Destination) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), strings.Compare(a.Name, b.Name))
	})
	var other report.Counts
	labelled := 0
	for i := range all {
		d := &all[i]
		if labelled == maxLabelled || len(d.Name) > maxLabelLength || !isPrintable(d.Name) || strings.HasPrefix(d.Name, "temp-") {
			other.Add(&d.Counts)
			continue
		}
		labelled++
		s.gauges("destination_", &d.Counts, "destination", d.Name)
		s.counters("destination_", &d.Counts, "destination", d.Name)
		s.add("destination_state", "The state of health that the console shows.", 1, "destination", d.Name, "state", string(d.State))
		s.add("destination_paused", "Whether deliveries are paused.", oneIf(d.Paused), "destination", d.Name)
	}
	if labelled < len(all) {
		s.gauges("destination_", &other, "destination", otherLabel) // Its members change, so it has no counters.
	}
}

func isPrintable(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func (s *scrape) gauges(prefix string, c *report.Counts, labels ...string) {
	for priority, n := range c.ByPriority {
		s.add(prefix+"messages", "Stored messages, those in flight included.", float64(n), append(slices.Clip(labels), "priority", strconv.Itoa(priority))...)
	}
	s.add(prefix+"bytes", "The size of the stored messages.", float64(c.Bytes), labels...)
	s.add(prefix+"oldest_message_age_seconds", "How long the oldest message has been stored.", c.OldestAge, labels...)
	s.add(prefix+"inflight_messages", "Messages delivered and not yet acknowledged.", float64(c.InFlight), labels...)
	s.add(prefix+"scheduled_messages", "Messages that are not yet due.", float64(c.Scheduled), labels...)
	s.add(prefix+"consumers", "Consumers.", float64(c.Consumers), labels...)
}

func (s *scrape) counters(prefix string, c *report.Counts, labels ...string) {
	s.add(prefix+"enqueued_total", "Messages stored under this leader.", float64(c.Enqueued), labels...)
	s.add(prefix+"dequeued_total", "Messages removed under this leader.", float64(c.Dequeued), labels...)
	s.add(prefix+"expired_total", "Messages that expired under this leader.", float64(c.Expired), labels...)
	s.add(prefix+"dead_lettered_total", "Messages given up on under this leader.", float64(c.DeadLettered), labels...)
}
