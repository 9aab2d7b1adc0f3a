package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/broker/settings"
)

func (c *Config) pluginSettings() []setting {
	p := &c.Broker.Plugins
	return []setting{
		{"plugins.advisories", "publish advisories while somebody listens", negated(&p.NoAdvisories)},
		{"plugins.virtual_consumers", "also announce a consumer under the virtual topics and forwards that feed it", boolean(&p.VirtualConsumers)},
		{"plugins.anonymous_producers", "also announce the producers that name no destination", boolean(&p.AnonymousProducers)},
		{"plugins.statistics", "answer requests to ActiveMQ.Statistics", negated(&p.NoStatistics)},
		{"plugins.scheduler", "hold scheduled messages until they are due", negated(&p.NoScheduler)},
		{"plugins.populate_user_id", "name the sender in each message's JMSXUserID", boolean(&p.PopulateUserID)},
		{"plugins.force_persistence", "give every message this delivery mode", choice(&p.ForcePersistence, string(settings.Persistent), string(settings.NonPersistent))},
		{"plugins.timestamp", "stamp messages with the broker's time, and move their expiry along", boolean(&p.Timestamp)},
		{"plugins.timestamp_future_only", "except where that would make them expire sooner", boolean(&p.FutureOnly)},
		{"plugins.default_ttl", "the time to live of a message that has none", duration(&p.DefaultTTL, 0)},
		{"plugins.max_ttl", "a longer time to live is cut to this", duration(&p.MaxTTL, 0)},
		{"plugins.discard_dead_letters_of", "discard the dead letters of destinations with such a name", wholeMatch(&p.DiscardDeadLettersOf)},
		{"plugins.log", "log these: connections, consumers, producers, messages, transactions",
			set(&p.Log, settings.LogConnections, "connections", "consumers", "producers", "messages", "transactions")},
	}
}

// wholeMatch reads a regular expression that has to match all of a name.
func wholeMatch(target **regexp.Regexp) value {
	const before, after = "^(?:", ")$"
	return scalar("REGEXP", func(_ *reader, text string) (err error) {
		if *target = nil; text == "" {
			return nil
		}
		if _, err = regexp.Compile(text); err != nil {
			return fmt.Errorf("this is not a regular expression: %w", err)
		}
		*target, err = regexp.Compile(before + text + after)
		return err
	}, func() string {
		if *target == nil {
			return `""`
		}
		return Quote(strings.TrimSuffix(strings.TrimPrefix((*target).String(), before), after))
	})
}
