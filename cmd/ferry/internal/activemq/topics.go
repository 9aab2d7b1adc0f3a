package activemq

import (
	"cmp"
	"math"
	"strconv"
)

func (im *importer) topicPolicy(entry *element, t *table) {
	im.count(entry, "topicPrefetch", 1, t, "prefetch")
	im.count(entry, "durableTopicPrefetch", 0, t, "durable_prefetch")
	im.switchOn(entry, "alwaysRetroactive", t, "retroactive")
	im.recovery(entry.first("subscriptionRecoveryPolicy"), t)
	if constant := entry.first("pendingMessageLimitStrategy", "constantPendingMessageLimitStrategy"); constant != nil {
		if im.count(constant, "limit", 0, t, "pending_limit"); t.values["pending_limit"] == "" && !constant.attribute("limit").settled {
			im.skip(constant, describe(constant, ""), "without a limit here, a client's own maximumPendingMessageLimit does not count either")
		}
	}
	if rate := entry.first("pendingMessageLimitStrategy", "prefetchRatePendingMessageLimitStrategy"); rate != nil {
		t.set("pending_limit_percent", formatCount(int64(max(math.Round(100*im.fraction(rate, "multiplier", 0.5)), 1))))
	}
	entry.first("messageEvictionStrategy", "oldestMessageEvictionStrategy")
	if entry.first("messageEvictionStrategy", "oldestMessageWithLowestPriorityEvictionStrategy") != nil {
		t.set("evict_lowest_priority", "true")
	}
	// Every subscriber of ferry's gets a topic's messages in the same order.
	for _, name := range []string{"strictOrderDispatchPolicy", "roundRobinDispatchPolicy", "simpleDispatchPolicy"} {
		if e := entry.first("dispatchPolicy", name); e != nil {
			im.needless(e, describe(e, ""), "all subscribers get a topic's messages, and in the same order")
		}
	}
}

func (im *importer) recovery(policy *element, t *table) {
	if retained := policy.first("retainedMessageSubscriptionRecoveryPolicy"); retained != nil {
		policy = retained.first("wrapped") // Retained messages always work.
	}
	policy.first("noSubscriptionRecoveryPolicy")
	if policy.first("lastImageSubscriptionRecoveryPolicy") != nil {
		t.set("recover_messages", "1")
	}
	if e := policy.first("fixedCountSubscriptionRecoveryPolicy"); e != nil {
		t.set("recover_messages", formatCount(max(im.number(e, "maximumSize", 100), 0)))
	}
	if e := policy.first("fixedSizedSubscriptionRecoveryPolicy"); e != nil {
		e.take("useSharedBuffer")
		t.set("recover_bytes", cmp.Or(im.size(e, "maximumSize"), `"64 KiB"`))
	}
	if e := policy.first("timedSubscriptionRecoveryPolicy"); e != nil {
		t.set("recover_time", milliseconds(max(im.number(e, "recoverDuration", 60_000), 0)))
	}
}

// fraction takes an attribute that is a number with decimals, or returns otherwise.
func (im *importer) fraction(e *element, name string, otherwise float64) float64 {
	text := im.value(e, name)
	x, err := strconv.ParseFloat(text, 64)
	if err == nil && math.Abs(x) < math.MaxInt32 {
		return x
	}
	if text != "" {
		im.skipAttribute(e, name, "it is not a number")
	}
	return otherwise
}
