package activemq

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
)

func (im *importer) deadLetters(entry *element, p *policy) {
	if discarding := entry.first("deadLetterStrategy", "discarding"); discarding != nil {
		discarding.takeAll()
		p.set("dead_letter", `"discard"`)
	}
	shared := entry.first("deadLetterStrategy", "sharedDeadLetterStrategy")
	if shared != nil {
		im.sharedDeadLetters(shared, p)
	}
	individual := entry.first("deadLetterStrategy", "individualDeadLetterStrategy")
	if individual != nil {
		im.individualDeadLetters(individual, p)
	}
	strategy := cmp.Or(shared, individual)
	if !im.flag(strategy, "processExpired", true) {
		p.set("dead_letter_expired", "false")
	}
	im.switchOn(strategy, "processNonPersistent", p.table, "dead_letter_non_persistent")
	if ttl := im.number(strategy, "expiration", 0); ttl > 0 {
		p.set("dead_letter_ttl", milliseconds(ttl))
	}
}

func (im *importer) sharedDeadLetters(strategy *element, p *policy) {
	target := message.ParseDestination(cmp.Or(im.value(strategy, "deadLetterQueue"), "ActiveMQ.DLQ"))
	for _, name := range im.destinationsIn(strategy.first("deadLetterQueue")) {
		target = message.ParseDestination(name)
	}
	if target.IsPattern() || target.IsComposite() || strings.HasPrefix(target.Name, "#") {
		im.skip(strategy, describe(strategy, ""), "it names no single destination, so dead letters go to ActiveMQ.DLQ")
		target = message.ParseDestination("ActiveMQ.DLQ")
	}
	p.set("dead_letter", `"shared"`)
	p.set("dead_letter_queue", config.Quote(target.Name))
	if target.Kind == message.Topic {
		p.set("dead_letter_to_topic", "true")
	}
}

func (im *importer) individualDeadLetters(strategy *element, p *policy) {
	kind, other, title := "queue", "topic", "Queue"
	if p.match.Kind == message.Topic {
		kind, other, title = other, kind, "Topic"
	}
	prefix := im.value(strategy, kind+"Prefix")
	if a := strategy.attribute(kind + "Prefix"); a.name == "" || a.value != prefix {
		prefix = "ActiveMQ.DLQ." + title + "."
	}
	p.set("dead_letter", `"individual"`)
	p.set("dead_letter_prefix", config.Quote(prefix))
	if suffix := im.value(strategy, kind+"Suffix"); suffix != "" {
		p.set("dead_letter_suffix", config.Quote(suffix))
	}
	if !im.flag(strategy, "useQueueFor"+title+"Messages", true) {
		p.set("dead_letter_to_topic", "true")
	}
	if p.match.Kind == message.Topic {
		p.set("dead_letter_per_topic", "true")
	}
	im.switchOn(strategy, "destinationPerDurableSubscriber", p.table, "dead_letter_per_subscriber")
	for _, unused := range []string{other + "Prefix", other + "Suffix", "useQueueForQueueMessages", "useQueueForTopicMessages"} {
		strategy.attribute(unused).settle()
	}
}

func (im *importer) redeliveryPlugin(broker *element) {
	for _, plugin := range broker.all("plugins", "redeliveryPlugin") {
		fallsBack, keeps := im.flag(plugin, "fallbackToDeadLetter", true), im.flag(plugin, "sendToDlqIfMaxRetriesExceeded", true)
		if !fallsBack {
			im.setPolicy(everything, "dead_letter_refused", "false")
		}
		policies := plugin.first("redeliveryPolicyMap", "redeliveryPolicyMap")
		entries := slices.Concat(policies.all("defaultEntry", "redeliveryPolicy"), policies.all("redeliveryPolicyEntries", "redeliveryPolicy"))
		jitters := slices.ContainsFunc(entries, func(e *element) bool { return isTrue(e.peek("useCollisionAvoidance")) })
		for _, entry := range entries {
			patterns := im.patternsOf(entry)
			im.redelivery(entry, patterns)
			percent := min(max(im.number(entry, "collisionAvoidancePercent", 15), 0), 100)
			if !im.flag(entry, "useCollisionAvoidance", false) {
				percent = 0
			}
			if jitters {
				im.setPolicy(patterns, "redelivery_jitter_percent", formatCount(percent))
			}
			if !keeps || !fallsBack {
				im.setPolicy(patterns, "dead_letter_refused", strconv.FormatBool(keeps))
			}
		}
	}
}

// redelivery fills in ActiveMQ's defaults: six redeliveries, a second apart.
func (im *importer) redelivery(entry *element, patterns []string) {
	deliveries := im.number(entry, "maximumRedeliveries", 6) + 1
	if deliveries <= 0 {
		deliveries = math.MaxInt32
	}
	im.setPolicy(patterns, "max_deliveries", formatCount(deliveries))
	im.setPolicy(patterns, "redelivery_delay", milliseconds(max(im.number(entry, "initialRedeliveryDelay", 1000), 1)))
	later, backOff := max(im.number(entry, "redeliveryDelay", 1000), 1), im.fraction(entry, "backOffMultiplier", 5)
	longest, cut := im.number(entry, "maximumRedeliveryDelay", -1), forEver
	if !im.flag(entry, "useExponentialBackOff", false) || backOff <= 1 {
		backOff = 1
	} else {
		if longest >= 0 {
			cut = milliseconds(max(longest, later))
		}
		later = 0
	}
	im.setPolicy(patterns, "later_redelivery_delay", milliseconds(later))
	im.setPolicy(patterns, "redelivery_back_off", strconv.FormatFloat(min(backOff, 1000), 'f', -1, 64))
	im.setPolicy(patterns, "max_redelivery_delay", cut)
}

func (im *importer) discardingPlugin(broker *element) {
	plugin := broker.first("plugins", "discardingDLQBrokerPlugin")
	if plugin == nil {
		return
	}
	plugin.attribute("dropTemporaryTopics").settle() // They have no dead letters.
	if im.flag(plugin, "dropTemporaryQueues", true) {
		im.setPolicy([]string{temporaryQueues}, "dead_letter", `"discard"`)
	}
	names := strings.Fields(im.value(plugin, "dropOnly"))
	if im.flag(plugin, "dropAll", true) {
		names = []string{".*"}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := regexp.Compile(name)
		if err != nil {
			im.skipAttribute(plugin, "dropOnly", "those dead letters are kept: "+err.Error())
		}
		return err != nil
	})
	if len(names) > 0 {
		im.out.table("plugins").set("discard_dead_letters_of", config.Quote(strings.Join(names, "|")))
	}
}
