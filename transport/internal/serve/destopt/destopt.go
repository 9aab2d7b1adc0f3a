// Package destopt reads ActiveMQ's destination options, as in orders?consumer.exclusive=true.
// OpenWire has no use for it: its clients read the options themselves.
package destopt

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// ErrUnknown is wrapped by the error for an option that ActiveMQ does not have either.
var ErrUnknown = errors.New("is not a consumer option")

// Cut separates a destination's name from its options.
func Cut(text string) (name, options string) {
	if name, options, ok := strings.Cut(text, "?"); ok && strings.Contains(options, "=") {
		return name, options
	}
	return text, ""
}

// Consumer yields the names, without their prefix, and the values of the options that start with "consumer.".
func Consumer(options string) func(yield func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		for option := range strings.SplitSeq(options, "&") {
			name, value, _ := strings.Cut(option, "=")
			if plain, err := url.QueryUnescape(value); err == nil {
				value = plain
			}
			if name, ok := strings.CutPrefix(name, "consumer."); ok && !yield(name, value) {
				return
			}
		}
	}
}

// Set applies one consumer option, which STOMP also takes as the header activemq.NAME.
func Set(s *broker.Subscription, name, value string) (err error) {
	switch name {
	case "exclusive":
		s.Exclusive = IsTrue(value)
	case "noLocal":
		s.NoLocal = IsTrue(value)
	case "browser":
		s.Browse = IsTrue(value)
	case "selector":
		s.Selector = value
	case "priority":
		s.Priority, err = number(value)
	case "prefetchSize":
		if s.Prefetch, err = number(value); s.Prefetch < 0 {
			err = fmt.Errorf("is %d, and cannot be negative", s.Prefetch)
		}
		s.Prefetch = max(s.Prefetch, 1) // Only OpenWire can pull, so 0 would deliver nothing.
	case "retroactive":
		s.Retroactive = IsTrue(value)
	case "maximumPendingMessageLimit":
		s.PendingLimit, err = number(value)
	case "dispatchAsync", "optimizedAcknowledge", "noRangeAcks":
		// These tune ActiveMQ's threads and its Java client, and change no delivery.
	default:
		err = ErrUnknown
	}
	return err
}

// IsTrue reads a boolean as Java does: whatever is not the word true, in any case, is false.
func IsTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }

func number(value string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("is %.100q, which is not a whole number of 32 bits", value)
	}
	return int(n), nil
}
