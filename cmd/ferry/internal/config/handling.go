package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/settings"
)

func handlingSettings(h *settings.Handling) []setting {
	count := func(n *int) value { return number(n, 0, manyItems) }
	span := func(d *time.Duration) value { return duration(d, 0) }
	return []setting{
		optional("prefetch", &h.Prefetch, count),
		optional("durable_prefetch", &h.DurablePrefetch, count),
		optional("browser_prefetch", &h.BrowserPrefetch, func(n *int) value { return number(n, 1, manyItems) }),
		optional("exclusive", &h.Exclusive, boolean),
		optional("message_priority", &h.IgnorePriority, negated),
		optional("consumer_priority", &h.IgnoreConsumerPriority, negated),
		optional("round_robin", &h.FillConsumersInOrder, negated),
		optional("consumers_before_dispatch", &h.ConsumersBeforeDispatch, count),
		optional("time_before_dispatch", &h.TimeBeforeDispatch, span),
		optional("later_redelivery_delay", &h.LaterRedeliveryDelay, span),
		optional("redelivery_jitter_percent", &h.RedeliveryJitter, func(n *int) value { return number(n, 0, 100) }),
		optional("dead_letter_expired", &h.DiscardExpired, negated),
		optional("dead_letter_non_persistent", &h.DiscardNonPersistent, negated),
		optional("dead_letter_refused", &h.DiscardRefused, negated),
		optional("dead_letter_live", &h.DeadLetterLive, boolean),
		optional("dead_letter_suffix", &h.DeadLetterSuffix, func(s *string) value {
			return checked(text(s, ""), func(suffix string) error { return checkQueueName("a" + suffix) })
		}),
		optional("dead_letter_per_subscriber", &h.DeadLetterPerSubscriber, boolean),
		optional("dead_letter_per_topic", &h.DeadLetterPerTopic, boolean),
		optional("dead_letter_to_topic", &h.DeadLetterToTopic, boolean),
		optional("dead_letter_ttl", &h.DeadLetterTTL, span),
		optional("retroactive", &h.Retroactive, boolean),
		optional("recover_messages", &h.RecoverMessages, count),
		optional("recover_bytes", &h.RecoverBytes, func(n *int64) value { return size(n, 0, manyBytes) }),
		optional("recover_time", &h.RecoverTime, span),
		optional("pending_limit", &h.PendingLimit, countOrUnlimited),
		optional("pending_limit_percent", &h.PendingLimitPercent, count),
		optional("evict_lowest_priority", &h.EvictLowestPriority, boolean),
		optional("stalled_subscriber_timeout", &h.StalledSubscriberTimeout, span),
		optional("slow_consumer_timeout", &h.SlowConsumerTimeout, span),
		optional("slow_consumer_when", &h.SlowConsumerWhen, func(s *settings.Slowness) value {
			return choice(s, string(settings.SlowWhenFull), string(settings.SlowWhenHolding), string(settings.SlowAlways))
		}),
		optional("abort_slow_connection", &h.AbortSlowConnection, boolean),
		optional("remove_idle_after", &h.RemoveIdleAfter, span),
		optional("remove_offline_after", &h.RemoveOfflineAfter, span),
		optional("advisories", &h.Advisories, func(kinds *advisory.Kinds) value {
			return set(kinds, advisory.Delivered, "delivered", "dispatched", "consumed", "discarded", "no-consumer", "slow-consumer", "fast-producer", "full")
		}),
		optional("advisory_body", &h.AdvisoryBody, boolean),
	}
}

// optional reads a policy's setting, and notes that it was given.
func optional[T comparable](key string, target *settings.Optional[T], bind func(*T) value) setting {
	v := bind(&target.Value)
	read, show := v.read, v.show
	v.read = func(r *reader, n *node) error {
		target.Given = true
		return read(r, n)
	}
	v.show = func() string {
		if !target.Given {
			return "unset"
		}
		return show()
	}
	return setting{key: key, value: v}
}

// deadLetterPrefix lets the prefix be empty, for names that differ from their origin's only by a suffix.
func deadLetterPrefix(p *broker.Policy) value {
	return scalar("", func(_ *reader, text string) error {
		p.DeadLetterPrefix = text
		if text == "" {
			p.NoDeadLetterPrefix = settings.Given(true)
			return nil
		}
		return checkQueueName(text)
	}, func() string {
		if p.DeadLetterPrefix == "" && !p.NoDeadLetterPrefix.Value {
			return "unset"
		}
		return Quote(p.DeadLetterPrefix)
	})
}

// negated reads a switch that is on by default into a variable that says it is off.
func negated(off *bool) value {
	var on bool
	v := boolean(&on)
	read := v.read
	v.read = func(r *reader, n *node) error {
		err := read(r, n)
		*off = !on
		return err
	}
	v.show = func() string { return strconv.FormatBool(!*off) }
	return v
}

func countOrUnlimited(target *int) value {
	return orWord(target, number(target, 0, manyItems), "unlimited", -1, func(text string) bool { return strings.EqualFold(text, "unlimited") })
}

// set reads a list of names, which stand for first and the bits above it.
func set[T ~uint8 | ~uint32](target *T, first T, names ...string) value {
	var given []string
	v := list(&given, "A,B", func(name string) error {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not a choice here%s", name, suggest(name, names))
		}
		return nil
	})
	read := v.read
	v.read = func(r *reader, n *node) error {
		err := read(r, n)
		*target = 0
		for i, name := range names {
			if slices.Contains(given, name) {
				*target |= first << i
			}
		}
		return err
	}
	v.show = func() string {
		var shown []string
		for i, name := range names {
			if *target&(first<<i) != 0 {
				shown = append(shown, name)
			}
		}
		return QuoteList(shown)
	}
	return v
}
