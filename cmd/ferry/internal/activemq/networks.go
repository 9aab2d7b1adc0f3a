package activemq

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/transport/bridge"
)

// bridgeFlags are the attributes of a networkConnector that are keys of a bridge, with each broker's default.
var bridgeFlags = []struct {
	attribute, key  string
	activeMQ, ferry bool
}{
	{"duplex", "duplex", false, false},
	{"staticBridge", "static_bridge", false, false},
	{"conduitSubscriptions", "conduit_subscriptions", true, true},
	{"dynamicOnly", "dynamic_only", false, false},
	{"decreaseNetworkConsumerPriority", "decrease_network_consumer_priority", false, true},
	{"bridgeTempDestinations", "bridge_temp_destinations", true, true},
	{"useVirtualDestSubs", "use_virtual_dest_subs", false, false},
}

var needlessOnBridges = [][2]string{
	{"alwaysSyncSend", "a bridge always waits for the other broker's confirmation"},
	{"syncDurableSubs", "a bridge always brings durable subscriptions up to date"},
	{"suppressDuplicateTopicSubscriptions", "a topic's message that comes by two ways is delivered once"},
	{"suppressDuplicateQueueSubscriptions", "a queue's message takes the shortest way that has room"},
	{"checkDuplicateMessagesOnDuplex", "what a bridge sends again is always stored once"},
	{"conduitNetworkQueueSubscriptions", "conduit_subscriptions covers those too"},
	{"advisoryForFailedForward", "that advisory is published whenever somebody listens"},
	{"dispatchAsync", "ferry always dispatches so"},
	{"advisoryPrefetchSize", "advisories are never held back"},
	{"advisoryAckPercentage", "advisories are never held back"},
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

func (im *importer) networks(broker *element) {
	names := map[string]int{}
	replays := im.replayPolicy(broker)
	for _, e := range broker.all("networkConnectors", "networkConnector") {
		name := notInName.ReplaceAllString(cmp.Or(im.value(e, "name"), "NC"), "-")
		if names[name]++; names[name] > 1 {
			name += "-" + strconv.Itoa(names[name])
		}
		url := im.value(e, "uri")
		switch err := (&bridge.Config{Name: name, URL: url}).Check(); {
		case e.attribute("uri").settled:
			e.takeAll()
		case err != nil:
			im.skipElement(e, err.Error())
		default:
			im.bridge(e, name, url, replays)
		}
	}
}

// replay is what a file says of sending messages back. ActiveMQ decides that for each queue, and ferry for each bridge.
type replay int

const (
	replayUnsaid replay = iota // or said only of some queues
	replayNone
	replayAll
)

func (im *importer) replayPolicy(broker *element) replay {
	policies := broker.first("destinationPolicy", "policyMap")
	said, some, all := false, false, false
	for _, entry := range append(policies.all("policyEntries", "policyEntry"), policies.all("defaultEntry", "policyEntry")...) {
		for _, factory := range entry.all("networkBridgeFilterFactory", "conditionalNetworkBridgeFilterFactory") {
			replays := im.flag(factory, "replayWhenNoConsumers", false)
			said, some = true, some || replays
			all = all || replays && (entry.peek("queue") == ">" || entry.peek("queue")+entry.peek("topic") == "")
			factory.takeIf("selectorAware", "true")
			if factory.peek("replayDelay") != "" {
				im.skipAttribute(factory, "replayDelay", "ferry waits for one second")
			}
		}
	}
	switch {
	case all:
		return replayAll
	case said && !some:
		return replayNone
	default:
		return replayUnsaid
	}
}

func (im *importer) bridge(e *element, name, url string, replays replay) {
	table := im.out.table("bridges", name)
	table.set("url", config.Quote(url))
	user, password := im.value(e, "userName"), im.value(e, "password")
	if remote := im.value(e, "remoteUserName"); remote != "" {
		user, password = remote, im.value(e, "remotePassword")
	}
	if user != "" {
		table.set("user", config.Quote(user))
		table.set("password", config.Quote(password))
	}
	static, durable := im.bridgedDestinations(e, "staticallyIncludedDestinations")
	for _, f := range bridgeFlags {
		switch set := im.flag(e, f.attribute, f.activeMQ); {
		case set && f.key == "static_bridge" && len(static)+len(durable) == 0:
			im.skipAttribute(e, f.attribute, "with no static destinations ActiveMQ carried nothing, and ferry follows the consumers")
		case set != f.ferry:
			table.set(f.key, strconv.FormatBool(set))
		}
	}
	switch replays {
	case replayNone:
		table.set("replay_when_no_consumers", "false")
	case replayUnsaid:
		im.skip(e, describe(e, ""), "ferry sends any queue's message back when its consumer has moved, where ActiveMQ left it stranded; "+
			"to keep that, set replay_when_no_consumers = false")
	case replayAll:
	}
	if strings.Contains(url, "?") {
		im.needless(e, "the options in the uri of "+describe(e, ""), "ferry tries each address in turn, and never gives up")
	}
	im.bridgeNumbers(e, table.set)
	included, forced := im.bridgedDestinations(e, "dynamicallyIncludedDestinations")
	excluded, _ := im.bridgedDestinations(e, "excludedDestinations")
	if len(forced) > 0 {
		im.skip(e, describe(e, ""), "forceDurable counts only for static destinations: list the topic under static_durable")
	}
	for i, list := range [][]string{append(included, forced...), excluded, static, durable} {
		if len(list) > 0 {
			table.set([]string{"included", "excluded", "static", "static_durable"}[i], config.QuoteList(list))
		}
	}
	for _, needless := range needlessOnBridges {
		if e.take(needless[0]) != "" {
			im.needless(e, describe(e, needless[0]), needless[1])
		}
	}
	if strings.Contains(url, "ssl://") {
		im.toDo = append(im.toDo, fmt.Sprintf("give the bridge %q a ca file in PEM, unless the system trusts the other broker, and cert and key if that asks for them", name))
	}
}

func (im *importer) bridgeNumbers(e *element, set func(key, value string)) {
	const mostHops, largestPrefetch = 31, 32_767
	for _, pair := range [][2]string{{"networkTTL", "network_ttl"}, {"consumerTTL", "consumer_ttl"}, {"messageTTL", "message_ttl"}} {
		switch hops := im.number(e, pair[0], 1); {
		case hops == 0:
			im.skipAttribute(e, pair[0], "with 0 nothing would cross")
		case hops < 0 || hops > mostHops:
			set(pair[1], "-1")
		case e.peek(pair[0]) != "":
			set(pair[1], strconv.FormatInt(hops, 10))
		}
	}
	if prefetch := im.number(e, "prefetchSize", 0); prefetch > 0 {
		set("prefetch_size", strconv.FormatInt(min(prefetch, largestPrefetch), 10))
	}
}

// bridgedDestinations returns those of a list apart from the topics that it forces to be durable.
func (im *importer) bridgedDestinations(connector *element, list string) (plain, durable []string) {
	for _, e := range connector.all(list, "*") {
		name, options, _ := strings.Cut(im.value(e, "physicalName"), "?")
		e.take("name")
		for part := range strings.SplitSeq(name, ",") {
			pattern := e.name + "://" + strings.TrimSpace(part)
			switch err := config.CheckPattern(pattern); {
			case err != nil:
				im.skip(e, describe(e, ""), err.Error())
			case e.name == "topic" && strings.Contains(options, "forceDurable=true"):
				durable = append(durable, pattern)
			default:
				plain = append(plain, pattern)
			}
		}
	}
	return plain, durable
}
