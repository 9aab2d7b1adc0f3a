<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" schedulerSupport="true" schedulePeriodForDestinationPurge="300"
    offlineDurableSubscriberTimeout="4000" offlineDurableSubscriberTaskSchedule="300">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="ranked" prioritizedMessages="true"/>
      <policyEntry queue="fair" queuePrefetch="1"/>
      <policyEntry queue="pulled" queuePrefetch="0"/>
      <policyEntry queue="single.>" allConsumersExclusiveByDefault="true"/>
      <policyEntry queue="single.not" queuePrefetch="10"/>
      <policyEntry queue="ordered" strictOrderDispatch="true"/>
      <policyEntry queue="gathered" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="50000"/>
      <policyEntry queue="delayed" timeBeforeDispatchStarts="2000"/>
      <policyEntry queue="own.>" expireMessagesPeriod="200">
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." queueSuffix=".dead"/></deadLetterStrategy>
      </policyEntry>
      <policyEntry queue="all.>" expireMessagesPeriod="200">
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="" queueSuffix=".DLQ" processExpired="false" processNonPersistent="true"/></deadLetterStrategy>
      </policyEntry>
      <policyEntry queue="brief"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="short." expiration="5000"/></deadLetterStrategy></policyEntry>
      <policyEntry queue="short.>" expireMessagesPeriod="200"><deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy></policyEntry>
      <policyEntry queue="loud"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="alarm." useQueueForQueueMessages="false"/></deadLetterStrategy></policyEntry>
      <policyEntry topic="subscribed.>"><deadLetterStrategy><individualDeadLetterStrategy destinationPerDurableSubscriber="true"/></deadLetterStrategy></policyEntry>
      <policyEntry queue="retry.>"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ."/></deadLetterStrategy></policyEntry>
      <policyEntry topic="last.>"><subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy></policyEntry>
      <policyEntry topic="three" alwaysRetroactive="true">
        <subscriptionRecoveryPolicy><fixedCountSubscriptionRecoveryPolicy maximumSize="3"/></subscriptionRecoveryPolicy>
      </policyEntry>
      <policyEntry topic="sized"><subscriptionRecoveryPolicy><fixedSizedSubscriptionRecoveryPolicy maximumSize="50000"/></subscriptionRecoveryPolicy></policyEntry>
      <policyEntry topic="timed"><subscriptionRecoveryPolicy><timedSubscriptionRecoveryPolicy recoverDuration="5000"/></subscriptionRecoveryPolicy></policyEntry>
      <policyEntry topic="lossy" advisoryForDiscardingMessages="true">
        <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="3"/></pendingMessageLimitStrategy>
      </policyEntry>
      <policyEntry topic="missed.>">
        <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="2"/></pendingMessageLimitStrategy>
        <deadLetterStrategy><individualDeadLetterStrategy topicPrefix="DLQ."/></deadLetterStrategy>
      </policyEntry>
      <policyEntry topic="roomy"><pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="100"/></pendingMessageLimitStrategy></policyEntry>
      <policyEntry queue="stuck" advisoryForSlowConsumers="true">
        <slowConsumerStrategy><abortSlowAckConsumerStrategy maxTimeSinceLastAck="3000" checkPeriod="300" maxSlowDuration="300"/></slowConsumerStrategy>
      </policyEntry>
      <policyEntry topic="flood">
        <slowConsumerStrategy><abortSlowConsumerStrategy checkPeriod="300" maxSlowDuration="1000" abortConnection="true"/></slowConsumerStrategy>
      </policyEntry>
      <policyEntry queue="reply.>" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="1000"/>
    </policyEntries></policyMap></destinationPolicy>
    <plugins>
      <redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
        <redeliveryPolicy queue="retry.>" maximumRedeliveries="2" initialRedeliveryDelay="1000" redeliveryDelay="2500"/>
      </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>
    </plugins>
    <transportConnectors><transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/></transportConnectors>
  </broker>
</beans>
