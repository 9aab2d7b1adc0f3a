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

// bridgeFlags are the attributes of a networkConnector that are keys of a bridge, with ferry's defaults.
var bridgeFlags = []struct {
	attribute, key string
	otherwise      bool
}{
	{"duplex", "duplex", false},
	{"staticBridge", "static_bridge", false},
	{"conduitSubscriptions", "conduit_subscriptions", true},
	{"dynamicOnly", "dynamic_only", false},
	{"decreaseNetworkConsumerPriority", "decrease_network_consumer_priority", true},
	{"bridgeTempDestinations", "bridge_temp_destinations", true},
}

var needlessOnBridges = [][2]string{
	{"alwaysSyncSend", "a bridge always waits for the other broker's confirmation"},
	{"syncDurableSubs", "a bridge always brings durable subscriptions up to date"},
	{"suppressDuplicateTopicSubscriptions", "a topic's message that comes by two ways is delivered once"},
	{"suppressDuplicateQueueSubscriptions", "a queue's message takes the shortest way that has room"},
	{"checkDuplicateMessagesOnDuplex", "what a bridge sends again is always stored once"},
	{"conduitNetworkQueueSubscriptions", "conduit_subscriptions covers those too"},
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
		if err := (&bridge.Config{Name: name, URL: url}).Check(); err != nil {
			im.skip(e, describe(e, ""), err.Error())
			e.takeAll()
			continue
		}
		im.bridge(e, name, url, replays)
	}
}

// replayPolicy reports false only if the file says that messages are not to go back.
func (im *importer) replayPolicy(broker *element) (replays bool) {
	factories := broker.all("destinationPolicy", "policyMap", "policyEntries", "policyEntry", "networkBridgeFilterFactory", "conditionalNetworkBridgeFilterFactory")
	replays = len(factories) == 0
	for _, factory := range factories {
		replays = im.flag(factory, "replayWhenNoConsumers", true) || replays
		factory.takeIf("selectorAware", "true")
		if factory.peek("replayDelay") != "" {
			im.skipAttribute(factory, "replayDelay", "ferry waits for one second")
		}
	}
	return replays
}

func (im *importer) bridge(e *element, name, url string, replays bool) {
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
		if set := im.flag(e, f.attribute, f.otherwise); set != f.otherwise && (f.key != "static_bridge" || len(static)+len(durable) > 0) {
			table.set(f.key, strconv.FormatBool(set))
		}
	}
	if !replays {
		table.set("replay_when_no_consumers", "false")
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
