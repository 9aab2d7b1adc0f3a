package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func policySettings(p *broker.Policy) []setting {
	queueName := func(target *string) value { return checked(text(target, ""), checkQueueName) }
	return append([]setting{
		{key: "max_messages", value: liftable(&p.MaxMessages, number(&p.MaxMessages, 1, manyBytes))},
		{key: "max_bytes", value: liftable(&p.MaxBytes, size(&p.MaxBytes, 1, manyBytes))},
		{key: "when_full", value: choice(&p.WhenFull, string(broker.WhenFullHold), string(broker.WhenFullRefuse))},
		{key: "hold_timeout", value: duration(&p.HoldTimeout, time.Millisecond)},
		{key: "max_deliveries", value: number(&p.MaxDeliveries, 1, manyItems)},
		{key: "redelivery_delay", value: duration(&p.RedeliveryDelay, time.Millisecond)},
		{key: "redelivery_back_off", value: factor(&p.RedeliveryBackOff)},
		{key: "max_redelivery_delay", value: duration(&p.MaxRedeliveryDelay, time.Millisecond)},
		{key: "dead_letter", value: choice(&p.DeadLetter, string(broker.DeadLetterShared), string(broker.DeadLetterIndividual), string(broker.DeadLetterDiscard))},
		{key: "dead_letter_queue", value: queueName(&p.DeadLetterQueue)},
		{key: "dead_letter_prefix", value: deadLetterPrefix(p)},
		{key: "ageing", value: duration(&p.Ageing, time.Millisecond)},
		{key: "history", value: switchable(&p.History, -1)},
	}, handlingSettings(&p.Handling)...)
}

// switchable is a length of time that "off" or 0 sets to off. A policy needs a negative one, to override a wider policy's.
func switchable(target *time.Duration, off time.Duration) value {
	return orWord(target, duration(target, time.Second), "off", off, func(text string) bool {
		d, err := ParseDuration(text)
		return err == nil && d == 0 || strings.EqualFold(text, "off") || strings.EqualFold(text, "false")
	})
}

func (c *Config) readPolicies(r *reader, pattern string, table *node) {
	var policy broker.Policy
	if pattern != "temp-queue://>" {
		r.report(table, CheckPattern(pattern))
	}
	r.readTable(table, policySettings(&policy))
	for _, policy.Match = range patterns(pattern) {
		if slices.ContainsFunc(c.Broker.Policies, func(p broker.Policy) bool { return p.Match == policy.Match }) {
			r.report(table, fmt.Errorf("%s has a policy already; merge the two", policy.Match))
		}
		c.Broker.Policies = append(c.Broker.Policies, policy)
	}
}

func checkQueueName(text string) error {
	d := message.ParseDestination(text)
	if d.Name != text || d.IsPattern() || d.IsComposite() {
		return fmt.Errorf("%q is not the bare name of one queue", text)
	}
	return d.Check()
}
