package activemq

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
)

// A policy is the settings of one policyEntry for one pattern.
type policy struct {
	match message.Destination
	*table
}

// unset gives each key that a policyEntry can set the value that it has in ActiveMQ otherwise.
var unset = map[string]string{
	"max_bytes": `"unlimited"`, "when_full": `"hold"`, "hold_timeout": forEver,
	"prefetch": "1000", "durable_prefetch": "100", "browser_prefetch": "500",
	"exclusive": "false", "message_priority": "false", "consumer_priority": "true", "round_robin": "true",
	"consumers_before_dispatch": "0", "time_before_dispatch": "0",
	"dead_letter": `"shared"`, "dead_letter_queue": `"ActiveMQ.DLQ"`, "dead_letter_suffix": `""`, "dead_letter_ttl": "0",
	"dead_letter_expired": "true", "dead_letter_non_persistent": "false",
	"dead_letter_per_subscriber": "false", "dead_letter_to_topic": "false",
	"retroactive": "false", "recover_messages": "0", "recover_bytes": "0", "recover_time": "0",
	"pending_limit": `"unlimited"`, "pending_limit_percent": "0", "evict_lowest_priority": "false",
	"slow_consumer_timeout": "0", "slow_consumer_when": `"full"`, "abort_slow_connection": "false",
	"remove_idle_after": "0", "advisories": "[]", "advisory_body": "false",
}

// policies writes ActiveMQ's defaults where ferry's differ, and then the entries. ActiveMQ uses only the entry that
// fits best, where ferry takes what that one leaves unset from a wider one. So narrow entries spell those out.
func (im *importer) policies(broker *element) {
	whole := newTable()
	im.whenFull(broker.first("systemUsage", "systemUsage"), whole)
	defaults := maps.Clone(unset)
	maps.Copy(defaults, whole.values)
	for _, key := range slices.Concat(whole.keys, []string{"hold_timeout", "message_priority", "dead_letter_non_persistent"}) {
		im.setPolicy(append(slices.Clip(everything), temporaryQueues), key, defaults[key])
	}
	im.setPolicy([]string{"topic://>"}, "dead_letter_live", "true")
	im.setPolicy([]string{"topic://>"}, "stalled_subscriber_timeout", forEver)
	entries := im.policyEntries(broker)
	for _, p := range entries {
		out := im.out.table("policies", p.match.String())
		for _, key := range p.keys {
			out.set(key, p.values[key])
		}
		if defaults["prefetch"] = unset["prefetch"]; p.match.Kind == message.Topic {
			defaults["prefetch"] = "32767"
		}
		for _, wide := range entries {
			if !settings.Overlap(wide.match, p.match) || p.match.Covers(wide.match) {
				continue
			}
			for _, key := range wide.keys {
				if p.values[key] == "" && defaults[key] != "" && defaults[key] != wide.values[key] {
					out.set(key, defaults[key])
				}
			}
		}
	}
	if timeout := im.number(broker, "offlineDurableSubscriberTimeout", -1); timeout >= 0 {
		im.setPolicy([]string{"topic://>"}, "remove_offline_after", milliseconds(max(timeout, 1)))
	}
}

func (im *importer) policyEntries(broker *element) (entries []*policy) {
	policyMap := broker.first("destinationPolicy", "policyMap")
	purges := im.number(broker, "schedulePeriodForDestinationPurge", 0) > 0
	add := func(entry *element, patterns []string) (replaced bool) {
		for _, pattern := range patterns {
			p := &policy{message.ParseDestination(pattern), newTable()}
			im.policyEntry(entry, p, purges)
			before := len(entries)
			entries = slices.DeleteFunc(entries, func(other *policy) bool { return other.match == p.match })
			replaced = replaced || len(entries) < before
			entries = append(entries, p)
		}
		return replaced
	}
	for _, entry := range policyMap.all("policyEntries", "policyEntry") {
		if add(entry, im.policyPatterns(entry)) {
			im.skip(entry, describe(entry, ""), "an earlier entry has the same pattern; ActiveMQ picks either, and ferry uses this one")
		}
	}
	for _, entry := range policyMap.all("defaultEntry", "policyEntry") {
		entry.take("queue")
		entry.take("topic")
		uncovered := slices.DeleteFunc(append(slices.Clone(everything), temporaryQueues), func(pattern string) bool {
			return slices.ContainsFunc(entries, func(p *policy) bool { return p.match.String() == pattern })
		})
		add(entry, uncovered)
	}
	return entries
}

func (im *importer) policyPatterns(entry *element) []string {
	if im.flag(entry, "tempQueue", false) {
		return []string{temporaryQueues}
	}
	patterns := im.patternsOf(entry)
	if len(patterns) == 0 {
		entry.takeAll()
	}
	return patterns
}

func (im *importer) policyEntry(entry *element, p *policy, purges bool) {
	im.whenFull(entry, p.table)
	im.switchOn(entry, "prioritizedMessages", p.table, "message_priority")
	im.deadLetters(entry, p)
	im.slowConsumers(entry, p.table)
	im.advisories(entry, p.table)
	// An entry may have both kinds of setting, of which ActiveMQ applies the kind that fits.
	queues, topics := p.table, newTable()
	if p.match.Kind == message.Topic {
		queues, topics = topics, queues
	}
	im.queuePolicy(entry, queues, purges)
	im.topicPolicy(entry, topics)
}

func (im *importer) whenFull(e *element, t *table) {
	refuse, timeout := im.flag(e, "sendFailIfNoSpace", false), im.number(e, "sendFailIfNoSpaceAfterTimeout", 0)
	if refuse {
		t.set("when_full", `"refuse"`)
	} else if timeout > 0 {
		t.set("when_full", `"hold"`)
		t.set("hold_timeout", milliseconds(timeout))
	}
}

// switchOn sets a key to true if an attribute is.
func (im *importer) switchOn(e *element, attribute string, t *table, key string) {
	if im.flag(e, attribute, false) {
		t.set(key, "true")
	}
}

// count copies a number, if it is given and at least least.
func (im *importer) count(e *element, attribute string, least int64, t *table, key string) {
	if n := im.number(e, attribute, -1); n >= least {
		t.set(key, formatCount(n))
	}
}

func formatCount(n int64) string { return strconv.FormatInt(min(n, 1<<31-1), 10) }

func (im *importer) queuePolicy(entry *element, t *table, purges bool) {
	im.count(entry, "queuePrefetch", 0, t, "prefetch")
	im.count(entry, "queueBrowserPrefetch", 1, t, "browser_prefetch")
	im.switchOn(entry, "allConsumersExclusiveByDefault", t, "exclusive")
	if !im.flag(entry, "useConsumerPriority", true) {
		t.set("consumer_priority", "false")
	}
	if im.flag(entry, "strictOrderDispatch", false) {
		t.set("round_robin", "false")
	}
	im.count(entry, "consumersBeforeDispatchStarts", 1, t, "consumers_before_dispatch")
	if wait := im.number(entry, "timeBeforeDispatchStarts", 0); wait > 0 {
		t.set("time_before_dispatch", milliseconds(wait))
	}
	// With this cursor the whole backlog is in memory, and so bounded by the memory's limit.
	if entry.peekChild("pendingQueuePolicy", "vmQueueCursor") && !strings.EqualFold(entry.peek("producerFlowControl"), "false") {
		if limit := im.size(entry, "memoryLimit"); limit != "" {
			t.set("max_bytes", limit)
		}
	}
	idle := im.number(entry, "inactiveTimeoutBeforeGC", im.number(entry, "inactiveTimoutBeforeGC", 60_000))
	if collects := im.flag(entry, "gcInactiveDestinations", false); collects && purges {
		t.set("remove_idle_after", milliseconds(max(idle, 1)))
	} else if collects {
		im.needless(entry, describe(entry, "gcInactiveDestinations"), "without schedulePeriodForDestinationPurge, ActiveMQ removes nothing either")
	}
}

func (im *importer) advisories(entry *element, t *table) {
	var kinds []string
	for _, names := range [][2]string{
		{"advisoryForDelivery", "delivered"}, {"advisoryForDispatched", "dispatched"}, {"advisoryForConsumed", "consumed"},
		{"advisoryForDiscardingMessages", "discarded"}, {"sendAdvisoryIfNoConsumers", "no-consumer"},
		{"advisoryForSlowConsumers", "slow-consumer"}, {"advisoryForFastProducers", "fast-producer"},
		{"advisdoryForFastProducers", "fast-producer"}, {"advisoryWhenFull", "full"},
	} {
		if im.flag(entry, names[0], false) {
			kinds = append(kinds, names[1])
		}
	}
	if len(kinds) > 0 {
		t.set("advisories", config.QuoteList(kinds))
	}
	im.switchOn(entry, "includeBodyForAdvisory", t, "advisory_body")
}

func (im *importer) slowConsumers(entry *element, t *table) {
	byAcks := entry.first("slowConsumerStrategy", "abortSlowAckConsumerStrategy")
	strategy := cmp.Or(byAcks, entry.first("slowConsumerStrategy", "abortSlowConsumerStrategy"))
	if strategy == nil {
		return
	}
	strategy.take("name")
	strategy.takeIf("ignoreNetworkConsumers", "true")
	strategy.takeIf("ignoreNetworkSubscriptions", "true")
	period, timeout := im.number(strategy, "checkPeriod", 30_000), im.number(strategy, "maxSlowDuration", 30_000)
	times := im.number(strategy, "maxSlowCount", -1)
	if byAcks != nil {
		// The first check that finds it slow already counts as a whole period.
		if times > 0 && (timeout <= 0 || times*period < timeout) {
			timeout = times * period
		}
		silence := im.number(strategy, "maxTimeSinceLastAck", 30_000)
		if silence < 0 || timeout <= 0 {
			return
		}
		timeout = max(silence+max(timeout-period, 0), 1)
		t.set("slow_consumer_when", map[bool]string{true: `"holding"`, false: `"always"`}[im.flag(strategy, "ignoreIdleConsumers", true)])
	} else if times > 0 {
		im.skipAttribute(strategy, "maxSlowCount", "ferry aborts a consumer for how long it is slow, not for how often")
	}
	if timeout > 0 {
		t.set("slow_consumer_timeout", milliseconds(timeout))
	}
	im.switchOn(strategy, "abortConnection", t, "abort_slow_connection")
}
