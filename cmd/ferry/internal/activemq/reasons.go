package activemq

import "strings"

// What to say about the elements and attributes that have no setting. NAME=value goes before NAME.

// agreeing has the attributes that, with this value, say what ferry does anyway.
var agreeing = map[string]string{
	"deleteAllMessagesOnStartup": "false", "persistent": "true", "producerFlowControl": "true", "allowTempAutoCreationOnSend": "false",
	"rejectDurableConsumers": "false", "useVirtualDestSubsOnCreation": "false", "maxDestinations": "-1",
	"useTempMirroredQueues": "false", "gcWithNetworkConsumers": "false",
	"rollbackOnlyOnAsyncException": "true", "usePrefetchExtension": "true", "rebalanceClusterClients": "false", "maxUncommittedCount": "0",
	"allowLinkStealing": "false", "auditNetworkProducers": "false", "storeUsageHighWaterMark": "100",
}

// lists are elements that say nothing while they are empty.
var lists = []string{"networkConnectors", "plugins", "services", "jmsBridgeConnectors", "proxyConnectors", "shutdownHooks"}

var poolProperties = strings.Fields("initialSize initialConnections minIdle maxIdle maxWait maxWaitMillis poolPreparedStatements dataSourceName " +
	"testOnBorrow testOnReturn testWhileIdle validationQuery validationQueryTimeout timeBetweenEvictionRunsMillis minEvictableIdleTimeMillis")

// needless gives, for what ferry does well without, the reason.
var needless = byName(map[string]string{
	`ferry keeps messages in its own replicated journal; "ferry migrate" brings the old ones`: "kahaDB mKahaDB levelDB replicatedLevelDB " +
		"amqPersistenceAdapter kahaPersistenceAdapter memoryPersistenceAdapter storeOpenWireVersion",
	"ferry's data directory is set with --data":              "dataDirectory tmpDataDirectory schedulerDirectory directory",
	"a cluster makes its own id, and keeps it":               "brokerId useLocalHostBrokerName",
	"the console, API and metrics at --admin take its place": "managementContext useJmx enableStatistics jetty commandAgent populateUserNameInMBeans",
	"ferry keeps waiting messages on disk; to bound a backlog, set max_bytes": "memoryUsage memoryLimit cursorMemoryHighWaterMark " +
		"splitSystemUsageForProducersConsumers producerSystemUsagePortion consumerSystemUsagePortion",
	"ferry has no temporary store; what waits for a live subscriber is bounded by max_subscriber_buffer": "tempUsage tempDataStore",
	"scheduled messages are stored with the others":                                                      "jobSchedulerUsage jobSchedulerStore",
	"every message for a queue or durable subscription is stored, and outlives a restart":                "persistent=false",
	"a producer is never held back for memory, only at a limit, as when_full says":                       "producerFlowControl=false blockedProducerWarningInterval",
	"the leader is chosen by the cluster": "locker lockKeepAlivePeriod useLock useDatabaseLock shutdownOnMasterFailure waitForSlave " +
		"updateClusterClientsOnRemove",
	"ferry always flags what may have been delivered before a restart":         "persistJMSRedelivered",
	"a send is always one record with all its copies":                          "concurrentSend transactedSend copyMessage",
	"ferry acts when the time has come, not in sweeps":                         "expireMessagesPeriod offlineDurableSubscriberTaskSchedule maxPurgedDestinationsPerSweep evictExpiredMessagesHighWatermark",
	"resends are always detected, and only they":                               "enableAudit maxAuditDepth maxQueueAuditDepth maxProducersToAudit sendDuplicateFromStoreToDLQ",
	"ferry remembers 65,536 groups for each queue, and all that are under way": "messageGroupMapFactory messageGroupMapFactoryType",
	"selectors are remembered in the replicated state":                         "persistFile persistInterval",
	"no transport connector uses TLS, so ferry has no use for the stores":      "sslContext",
	"ferry reloads its config file by itself":                                  "runtimeConfigurationPlugin",
	"ferry has its own log lines and metrics":                                  "reportInterval logSessionEvents logInternalEvents perDestinationLogger enableStatusMonitor",
	"it tunes Java's pool of database connections":                             "poolProperty",
	"it tunes ActiveMQ's insides": "shutdownHooks useShutdownHook start startAsync taskRunnerFactory ioExceptionHandler dedicatedTaskRunner " +
		"pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy optimizedDispatch lazyDispatch useCache maxPageSize " +
		"maxBrowsePageSize maxExpirePageSize reduceMemoryFootprint minimumMessageSize doOptimzeMessageStorage optimizeMessageStoreInFlightLimit " +
		"cleanupPeriod journalLogFiles journalLogFileSize useQuickJournal useJournal keepDurableSubsActive destroyApplicationContextOnStop " +
		"destroyApplicationContextOnShutdown restartAllowed systemExitOnShutdown systemExitOnShutdownExitCode useLoggingForShutdownErrors " +
		"taskRunnerPriority persistenceThreadPriority networkConnectorStartAsync schedulePeriodForDiskUsageCheck adjustUsageLimits " +
		"diskUsageCheckRegrowThreshold monitorConnectionSplits useTopicSubscriptionInflightStats description",
})

// different gives, for what ferry lacks, what will happen instead.
var different = byName(map[string]string{
	"clients find the nodes through their failover URL":                          "discoveryUri rebalanceClusterClients updateClusterFilter",
	"messages expire when their time has run out, with or without a consumer":    "expireMessagesPeriod=0",
	"a subscriber at its pending limit loses its oldest message instead":         "uniquePropertyMessageEvictionStrategy",
	"retroactive consumers get nothing from a query; only Java can run one":      "queryBasedSubscriptionRecoveryPolicy",
	"all subscribers get each message":                                           "priorityNetworkDispatchPolicy priorityDispatchPolicy clientIdFilterDispatchPolicy",
	"ferry has one limit for all destinations, max_destinations":                 "maxDestinations",
	"a send to a temporary destination that is gone fails":                       "allowTempAutoCreationOnSend",
	"a temporary destination goes with its connection":                           "cacheTempDestinations timeBeforePurgeTempDestinations",
	"temporary destinations are open to every user":                              "tempDestinationAuthorizationEntry",
	"temporary queues are not mirrored":                                          "useTempMirroredQueues",
	"durable subscriptions are allowed to whoever may read the topic":            "rejectDurableConsumers",
	"a queue draws a virtual topic over a bridge only while it has a consumer":   "useVirtualDestSubsOnCreation",
	"a schedule may repeat any number of times":                                  "maxSchedulerRepeatAllowed",
	"a transaction is bounded by max_transaction_steps":                          "maxUncommittedCount",
	"ferry stops accepting at free_space_reserve instead":                        "percentLimit storeUsageHighWaterMark",
	"messages that came over a bridge keep their time":                           "processNetworkMessages",
	"every selector that a queue's consumers have had is remembered":             "singleSelectorPerDestination ignoreWildcardSelectors",
	`ferry never deletes at start; use "ferry purge"`:                            "deleteAllMessagesOnStartup",
	"what that file sets is missing; copy it into this one and import again":     "import",
	"only the file's first broker is imported":                                   "broker",
	"ferry runs no Camel routes; run them in a Java process that connects to it": "camelContext routeContext",
	"ferry runs no Java plug-ins, so what this one did will not happen":          "javaPlugin shiroPlugin messageAuthorizationPolicy",
	"ferry runs no Java, so whatever used this bean does without":                "bean",
	"ferry does not connect to other JMS providers; run that bridge as a client": "jmsBridgeConnectors",
	"ferry does not pass connections on to other brokers":                        "proxyConnectors",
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
