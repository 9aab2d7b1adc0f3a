package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// A ferry stores a whole window with one sync, so only the distance bounds what it can take.
const (
	activeMQPrefetch = 1000
	ferryPrefetch    = 10_000
	maxPrefetch      = 32_767
)

// Options say what crosses a bridge. The side that dials chooses them for both. Start from DefaultOptions.
type Options struct {
	// Duplex also brings the other broker's messages to this one's consumers.
	Duplex bool
	// ConsumerTTL is over how many bridges a consumer is heard of, and MessageTTL how many a message may cross.
	// A negative one is no limit.
	ConsumerTTL, MessageTTL int
	// Included, if there are any, and Excluded say where demand counts. Static destinations need none.
	Included, Excluded, Static []message.Destination
	// Durable topics are static ones whose messages also wait while the link is down.
	Durable []message.Destination
	// StaticBridge ignores demand.
	StaticBridge bool
	// Conduit lets the consumers beyond the bridge count as one in the sharing of a queue.
	Conduit bool
	// DynamicOnly holds a durable subscription's messages until its consumer is attached.
	DynamicOnly bool
	// LocalFirst gives a queue's message to the bridge only when the consumers here have no room.
	LocalFirst bool
	// Replay sends a message back, or on, when it has no consumer here.
	Replay bool
	// Temporaries carries replies to temporary destinations.
	Temporaries bool
	// VirtualConsumers lets a consumer count as demand for the virtual topics and forwards that feed it, if its broker announces that.
	VirtualConsumers bool
	// Prefetch is how many messages of a destination may be under way. Zero suits it to the other broker.
	Prefetch int
}

// DefaultOptions returns the options of a bridge that was given none.
func DefaultOptions() Options {
	return Options{ConsumerTTL: 1, MessageTTL: 1, Conduit: true, LocalFirst: true, Replay: true, Temporaries: true}
}

func (o *Options) check() error {
	switch {
	case o.Prefetch < 0 || o.Prefetch > maxPrefetch:
		return fmt.Errorf("a prefetch of %d is not from 1 to %d", o.Prefetch, maxPrefetch)
	case o.StaticBridge && len(o.Static)+len(o.Durable) == 0:
		return errors.New("a static bridge without static destinations would carry nothing")
	case slices.ContainsFunc(o.Durable, func(d message.Destination) bool { return d.Kind != message.Topic }):
		return errors.New("only topics can be forced to be durable: a queue's messages always wait")
	}
	return checkDestinations(slices.Concat(o.Included, o.Excluded, o.Static, o.Durable))
}

func (o *Options) prefetchTo(other peer.Broker) int {
	if other.Ferry {
		return cmp.Or(o.Prefetch, ferryPrefetch)
	}
	return cmp.Or(o.Prefetch, activeMQPrefetch)
}

// permits reports whether messages of a destination may cross. For a pattern it is whether some may.
func (o *Options) permits(d message.Destination) bool {
	switch {
	case d.Kind.IsTemporary():
		return o.Temporaries
	case strings.HasPrefix(d.Name, advisory.Prefix), anyCovers(o.Excluded, d):
		return false
	default:
		return len(o.Included) == 0 || anyOverlaps(o.Included, d) || anyOverlaps(o.Static, d) || anyOverlaps(o.Durable, d)
	}
}

// within reports whether one more hop keeps to a TTL.
func within(ttl, hops int) bool { return ttl < 0 || hops < ttl }

// letsLeave reports whether a message that has come by that path may go to the broker with that id.
func (o *Options) letsLeave(path []string, to string) bool {
	return within(o.MessageTTL, len(path)) && !slices.Contains(path, to)
}

// letsReplay is letsLeave for a message that has no consumer here. The usual TTLs of 1 are
// meant to stop loops, not to strand a message whose consumer has moved on to a third broker.
func (o *Options) letsReplay(path []string, to string) bool {
	return !o.letsLeave(path, to) && (slices.Contains(path, to) || o.MessageTTL == 1 && o.ConsumerTTL == 1)
}

func anyCovers(patterns []message.Destination, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(pattern message.Destination) bool { return pattern.Covers(d) })
}

func anyOverlaps(patterns []message.Destination, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(pattern message.Destination) bool { return settings.Overlap(pattern, d) })
}

var everything = []message.Destination{{Kind: message.Queue, Name: ">"}, {Kind: message.Topic, Name: ">"}}

const forceDurable = "?forceDurable=true"

// properties returns the options under the names of ActiveMQ's networkConnector.
func (o *Options) properties(to peer.Broker) peer.Properties {
	flag := strconv.FormatBool
	p := peer.Properties{
		peer.FerryProperty: "1", "duplex": flag(o.Duplex), "staticBridge": flag(o.StaticBridge),
		"consumerTTL": strconv.Itoa(o.ConsumerTTL), "messageTTL": strconv.Itoa(o.MessageTTL),
		"conduitSubscriptions": flag(o.Conduit), "dynamicOnly": flag(o.DynamicOnly),
		"decreaseNetworkConsumerPriority": flag(o.LocalFirst), "replayWhenNoConsumers": flag(o.Replay),
		"bridgeTempDestinations": flag(o.Temporaries), "prefetchSize": strconv.Itoa(o.prefetchTo(to)),
		"syncDurableSubs": flag(!o.StaticBridge && !o.DynamicOnly), "alwaysSyncSend": "true",
		"useVirtualDestSubs": flag(o.VirtualConsumers),
	}
	static := slices.Clone(o.Static)
	for _, d := range o.Durable {
		static = append(static, message.Destination{Kind: d.Kind, Name: d.Name + forceDurable})
	}
	p.SetDestinations("staticallyIncludedDestinations", static)
	p.SetDestinations("excludedDestinations", o.Excluded)
	// ActiveMQ lists the durable subscriptions only of what is included by name.
	p.SetDestinations("dynamicallyIncludedDestinations", everything)
	p.SetDestinations("dynamicallyIncludedDestinations", o.Included)
	return p
}

// optionsOf returns what a broker that has dialled asks for.
func optionsOf(dialler peer.Broker) Options {
	p := dialler.Properties
	o := Options{
		Duplex: dialler.Duplex, StaticBridge: p.Bool("staticBridge", false),
		ConsumerTTL: p.Int("consumerTTL", 1), MessageTTL: p.Int("messageTTL", 1),
		Conduit: p.Bool("conduitSubscriptions", true), DynamicOnly: p.Bool("dynamicOnly", false),
		LocalFirst: p.Bool("decreaseNetworkConsumerPriority", true), Replay: p.Bool("replayWhenNoConsumers", true),
		Temporaries: p.Bool("bridgeTempDestinations", true), Prefetch: min(max(p.Int("prefetchSize", 0), 0), maxPrefetch),
		VirtualConsumers: p.Bool("useVirtualDestSubs", false),
		Included:         p.Destinations("dynamicallyIncludedDestinations"), Excluded: p.Destinations("excludedDestinations"),
	}
	for _, d := range p.Destinations("staticallyIncludedDestinations") {
		if d.Kind == message.Topic && strings.Contains(p["staticallyIncludedDestinations"], d.String()+forceDurable) {
			o.Durable = append(o.Durable, d)
		} else {
			o.Static = append(o.Static, d)
		}
	}
	return o
}
