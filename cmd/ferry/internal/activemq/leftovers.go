package activemq

import (
	"cmp"
	"slices"
	"strings"
)

// needless gives, for elements and attributes that ferry does well without, the reason.
var needless = byName(map[string]string{
	`ferry keeps messages in its own replicated journal; "ferry migrate" brings the old ones`: "kahaDB mKahaDB levelDB replicatedLevelDB amqPersistenceAdapter memoryPersistenceAdapter",
	"ferry's data directory is set with --data":                                               "dataDirectory tmpDataDirectory directory",
	"a cluster makes its own id, and keeps it":                                                "brokerId",
	"the console, API and metrics at --admin take the place of JMX":                           "managementContext useJmx enableStatistics statisticsBrokerPlugin",
	"ferry keeps waiting messages on disk; to bound a backlog, set max_bytes":                 "memoryUsage tempUsage memoryLimit cursorMemoryHighWaterMark",
	"scheduled messages always work, and are stored with the others":                          "schedulerSupport jobSchedulerUsage jobSchedulerStore",
	"destinations are made when first used":                                                   "destinations",
	"every message for a queue or durable subscription is stored":                             "persistent",
	"a producer is held back only at a limit, as when_full says":                              "producerFlowControl",
	"the leader is chosen by the cluster":                                                     "locker lockKeepAlivePeriod useLock useDatabaseLock",
	"it tunes ActiveMQ's insides": "shutdownHooks useShutdownHook start startAsync taskRunnerFactory ioExceptionHandler dedicatedTaskRunner " +
		"pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy optimizedDispatch lazyDispatch useCache maxPageSize " +
		"maxBrowsePageSize maxExpirePageSize expireMessagesPeriod enableAudit maxAuditDepth maxProducersToAudit reduceMemoryFootprint " +
		"cleanupPeriod journalLogFiles journalLogFileSize useQuickJournal useJournal",
})

// missing gives, for features that ferry lacks, what to know.
var missing = byName(map[string]string{
	"ferry has no networks of brokers; its nodes form one cluster with --join": "networkConnectors",
	"clients find the nodes through their failover URL":                        "discoveryUri rebalanceClusterClients updateClusterFilter",
	"ferry publishes no advisory messages; use the admin API and metrics":      "advisorySupport advisoryForConsumed advisoryForDelivery advisoryForSlowConsumers advisoryWhenFull sendAdvisoryIfNoConsumers",
	"ferry always delivers by priority":                                        "prioritizedMessages",
	"clients set their own prefetch, up to max_prefetch":                       "queuePrefetch topicPrefetch durableTopicPrefetch queueBrowserPrefetch",
	"a live subscriber is bounded in bytes by max_subscriber_buffer instead":   "pendingMessageLimitStrategy slowConsumerStrategy messageEvictionStrategy",
	"temporary destinations are open to every user":                            "tempDestinationAuthorizationEntry",
	"ferry does not forward; a sender can name several destinations, as a,b":   "compositeQueue compositeTopic mirroredQueue",
	"ferry knows only Consumer.*.VirtualTopic.>":                               "virtualTopic",
	`ferry never deletes at start; use "ferry purge"`:                          "deleteAllMessagesOnStartup",
	"ferry does not read imported files; its console is at --admin":            "import",
	"no transport connector uses TLS, so ferry has no use for the stores":      "sslContext",
	"only the file's first broker is imported":                                 "broker",
})

func byName(names map[string]string) map[string]string {
	reasons := map[string]string{}
	for reason, list := range names {
		for name := range strings.FieldsSeq(list) {
			reasons[name] = reason
		}
	}
	return reasons
}

// listLeftovers reports every element and attribute under e that nothing took,
// and those that were taken with a placeholder in place of their value.
func (im *importer) listLeftovers(e *element) {
	for _, a := range e.attributes {
		switch {
		case !a.used && a.name != "id":
			im.leftover(e, a.name, describe(e, a.name))
		case a.used && !a.settled && placeholder.MatchString(a.value):
			im.skipAttribute(e, a.name, unknownValue(a.value))
		}
	}
	for _, child := range e.children {
		if child.used {
			im.listLeftovers(child)
		} else {
			im.leftover(child, child.name, describe(child, ""))
		}
	}
}

func (im *importer) leftover(e *element, name, what string) {
	why := cmp.Or(needless[name], missing[name], "ferry has no such setting")
	im.report(finding{line: e.line, what: what, why: why, harmless: needless[name] != ""})
}

// describe names an element or one of its attributes. It shows no value that could be a secret.
func describe(e *element, attribute string) string {
	text := "<" + e.name
	if i := slices.IndexFunc(e.attributes, isLabel); i >= 0 {
		text += " " + e.attributes[i].name + `="` + e.attributes[i].value + `"`
	}
	if attribute != "" {
		return attribute + " of " + text + ">"
	}
	return text + ">"
}

func isLabel(a *attribute) bool {
	return slices.Contains([]string{"id", "name", "queue", "topic", "resource", "class", "username"}, a.name)
}
