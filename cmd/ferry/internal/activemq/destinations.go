package activemq

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
)

var everything = []string{"queue://>", "topic://>"}

// A policy is where one policyEntry's settings went.
type policy struct {
	match message.Destination
	*table
}

func (im *importer) limits(broker *element) {
	usage := broker.first("systemUsage", "systemUsage")
	store := usage.first("storeUsage", "storeUsage")
	if limit := im.value(store, "limit"); limit != "" {
		if size, err := config.ParseSize(limit); err != nil {
			im.skip(store, describe(store, "limit"), err.Error())
		} else {
			im.out.table("limits").set("max_store_size", config.Quote(config.FormatSize(size)))
		}
	}
	im.whenFull(usage, everything)
}

func (im *importer) whenFull(e *element, patterns []string) {
	refuse, timeout := isTrue(e.take("sendFailIfNoSpace")), im.number(e, "sendFailIfNoSpaceAfterTimeout", 0)
	if refuse {
		im.setPolicy(patterns, "when_full", `"refuse"`)
	} else if timeout > 0 {
		im.setPolicy(patterns, "when_full", `"hold"`)
		im.setPolicy(patterns, "hold_timeout", milliseconds(timeout))
	}
}

func (im *importer) setPolicy(patterns []string, key, value string) {
	for _, pattern := range patterns {
		im.out.table("policies", pattern).set(key, value)
	}
}

func (im *importer) destinations(broker *element) {
	policyMap := broker.first("destinationPolicy", "policyMap")
	for _, entry := range slices.Concat(policyMap.all("defaultEntry", "policyEntry"), policyMap.all("policyEntries", "policyEntry")) {
		im.policyEntry(entry)
	}
	im.stopInheritance()
	for _, plugin := range broker.all("plugins", "redeliveryPlugin") {
		plugin.takeIf("fallbackToDeadLetter", "true")
		plugin.takeIf("sendToDlqIfMaxRetriesExceeded", "true")
		policies := plugin.first("redeliveryPolicyMap", "redeliveryPolicyMap")
		for _, entry := range slices.Concat(policies.all("defaultEntry", "redeliveryPolicy"), policies.all("redeliveryPolicyEntries", "redeliveryPolicy")) {
			im.redelivery(entry)
		}
	}
	im.virtualTopics(broker)
	broker.takeIf("advisorySupport", "false")
	broker.takeIf("deleteAllMessagesOnStartup", "false")
}

// patternsOf returns the destinations that an entry is about. It lists and drops what ferry cannot match.
func (im *importer) patternsOf(entry *element) (patterns []string) {
	if isTrue(entry.peek("tempQueue")) || isTrue(entry.peek("tempTopic")) {
		im.skip(entry, describe(entry, ""), "temporary destinations have no settings of their own")
		entry.takeAll()
		return nil
	}
	if entry.peek("queue") == "" && entry.peek("topic") == "" {
		return everything
	}
	for _, kind := range []string{"queue", "topic"} {
		for _, name := range splitNames(im.value(entry, kind)) {
			if !strings.Contains(name, "://") {
				name = kind + "://" + name
			}
			if err := config.CheckPattern(name); err != nil {
				im.skip(entry, describe(entry, ""), err.Error())
			} else {
				patterns = append(patterns, name)
			}
		}
	}
	return patterns
}

func (im *importer) policyEntry(entry *element) {
	patterns := im.patternsOf(entry)
	entry.takeIf("prioritizedMessages", "true")
	entry.takeIf("producerFlowControl", "true")
	im.whenFull(entry, patterns)
	for _, pattern := range patterns {
		p := &policy{message.ParseDestination(pattern), im.out.table("policies", pattern)}
		im.policies = append(im.policies, p)
		im.deadLetters(entry, p)
	}
}

func (im *importer) deadLetters(entry *element, p *policy) {
	if entry.first("deadLetterStrategy", "discarding") != nil {
		p.set("dead_letter", `"discard"`)
	}
	if shared := entry.first("deadLetterStrategy", "sharedDeadLetterStrategy"); shared != nil {
		name := im.value(shared.first("deadLetterQueue", "queue"), "physicalName")
		p.set("dead_letter", `"shared"`)
		p.set("dead_letter_queue", config.Quote(cmp.Or(name, "ActiveMQ.DLQ")))
		takeDeadLetterDefaults(shared)
	}
	if individual := entry.first("deadLetterStrategy", "individualDeadLetterStrategy"); individual != nil {
		prefix := cmp.Or(im.value(individual, "queuePrefix"), "ActiveMQ.DLQ.Queue.")
		if topicPrefix := im.value(individual, "topicPrefix"); p.match.Kind == message.Topic {
			prefix = cmp.Or(topicPrefix, "ActiveMQ.DLQ.Topic.")
		}
		p.set("dead_letter", `"individual"`)
		p.set("dead_letter_prefix", config.Quote(prefix))
		individual.takeIf("useQueueForQueueMessages", "true")
		individual.takeIf("useQueueForTopicMessages", "true")
		takeDeadLetterDefaults(individual)
	}
}

func takeDeadLetterDefaults(strategy *element) {
	strategy.takeIf("processExpired", "true")
	strategy.takeIf("processNonPersistent", "true")
}

// stopInheritance spells out the defaults of narrow entries. ActiveMQ uses only the entry that
// fits best, where ferry would take what that one leaves unset from a wider one.
func (im *importer) stopInheritance() {
	for _, narrow := range im.policies {
		inherits := func(wide *policy) bool { return wide.values["dead_letter"] != "" && wide.match.Covers(narrow.match) }
		if narrow.values["dead_letter"] == "" && slices.ContainsFunc(im.policies, inherits) {
			narrow.set("dead_letter", `"shared"`)
			narrow.set("dead_letter_queue", `"ActiveMQ.DLQ"`)
		}
	}
}

// redelivery fills in ActiveMQ's defaults: six redeliveries, a second apart.
func (im *importer) redelivery(entry *element) {
	patterns := im.patternsOf(entry)
	deliveries := im.number(entry, "maximumRedeliveries", 6) + 1
	if deliveries <= 0 || deliveries > math.MaxInt32 {
		deliveries = math.MaxInt32
	}
	im.setPolicy(patterns, "max_deliveries", strconv.FormatInt(deliveries, 10))
	delay := im.number(entry, "initialRedeliveryDelay", 1000)
	im.setPolicy(patterns, "redelivery_delay", milliseconds(max(delay, 1)))
	entry.takeIf("redeliveryDelay", strconv.FormatInt(delay, 10))
	backOff, err := strconv.ParseFloat(cmp.Or(im.value(entry, "backOffMultiplier"), "5"), 64)
	if !isTrue(entry.take("useExponentialBackOff")) || err != nil {
		backOff = 1
	}
	im.setPolicy(patterns, "redelivery_back_off", strconv.FormatFloat(min(max(backOff, 1), 1000), 'f', -1, 64))
	if longest := im.number(entry, "maximumRedeliveryDelay", 0); longest > 0 {
		im.setPolicy(patterns, "max_redelivery_delay", milliseconds(longest))
	}
}

// virtualTopics takes the one naming scheme that ferry has built in.
func (im *importer) virtualTopics(broker *element) {
	for _, virtual := range broker.all("destinationInterceptors", "virtualDestinationInterceptor", "virtualDestinations") {
		for _, e := range virtual.children {
			if e.name == "virtualTopic" && e.peek("name") == "VirtualTopic.>" && cmp.Or(e.peek("prefix"), "Consumer.*.") == "Consumer.*." {
				e.used = true
				e.take("name")
				e.take("prefix")
				e.takeIf("selectorAware", "false")
			}
		}
	}
}
