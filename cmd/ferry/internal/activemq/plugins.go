package activemq

import (
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// plugins carries over the switches of the broker, and the plug-ins that are only settings.
func (im *importer) plugins(broker *element) {
	t := im.out.table("plugins")
	if !im.flag(broker, "advisorySupport", true) {
		t.set("advisories", "false")
	}
	im.switchOn(broker, "useVirtualDestSubs", t, "virtual_consumers")
	im.switchOn(broker, "anonymousProducerAdvisorySupport", t, "anonymous_producers")
	if !im.flag(broker, "schedulerSupport", false) {
		t.set("scheduler", "false")
	}
	if broker.first("plugins", "statisticsBrokerPlugin") == nil {
		t.set("statistics", "false")
	}
	im.switchOn(broker, "populateJMSXUserID", t, "populate_user_id")
	broker.take("useAuthenticatedPrincipalForJMSXUserID") // Where there are users, ferry names no other.
	if e := broker.first("plugins", "forcePersistencyModeBrokerPlugin"); e != nil {
		t.set("force_persistence", map[bool]string{true: `"persistent"`, false: `"non-persistent"`}[im.flag(e, "persistenceFlag", false)])
	}
	if e := broker.first("plugins", "timeStampingBrokerPlugin"); e != nil {
		im.timeStamping(e, t)
	}
	if e := broker.first("plugins", "loggingBrokerPlugin"); e != nil {
		im.logging(e, t)
	}
	im.discardingPlugin(broker)
}

func (im *importer) timeStamping(plugin *element, t *table) {
	t.set("timestamp", "true")
	im.switchOn(plugin, "futureOnly", t, "timestamp_future_only")
	plugin.takeIf("processNetworkMessages", "false")
	if ttl := im.number(plugin, "zeroExpirationOverride", 0); ttl > 0 {
		t.set("default_ttl", milliseconds(ttl))
	}
	if ttl := im.number(plugin, "ttlCeiling", 0); ttl > 0 {
		t.set("max_ttl", milliseconds(ttl))
	}
}

func (im *importer) logging(plugin *element, t *table) {
	all := im.flag(plugin, "logAll", false)
	messages := im.flag(plugin, "logMessageEvents", false)
	consumers, producers := im.flag(plugin, "logConsumerEvents", false), im.flag(plugin, "logProducerEvents", false)
	var events []string
	for _, e := range []struct {
		name string
		on   bool
	}{
		{"connections", im.flag(plugin, "logConnectionEvents", true)}, {"consumers", consumers}, {"producers", producers},
		{"messages", messages || consumers || producers}, {"transactions", im.flag(plugin, "logTransactionEvents", false)},
	} {
		if all || e.on {
			events = append(events, e.name)
		}
	}
	t.set("log", config.QuoteList(events))
}

// origins carries over that ActiveMQ lets any web page open a WebSocket.
func (im *importer) origins(broker *element) {
	for _, connector := range broker.all("transportConnectors", "transportConnector") {
		if uri := connector.peek("uri"); strings.HasPrefix(uri, "ws://") || strings.HasPrefix(uri, "wss://") {
			im.out.table().set("allowed_origins", `["*"]`)
			im.toDo = append(im.toDo, "ActiveMQ let every web page open a WebSocket, and so does this config; narrow allowed_origins to your own")
			return
		}
	}
}
