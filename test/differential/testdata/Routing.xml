<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" schedulerSupport="true" useVirtualDestSubs="true" anonymousProducerAdvisorySupport="true">
    <destinations>
      <queue physicalName="VT.declared.stock"/>
      <topic physicalName="declared.topic"/>
    </destinations>
    <destinationInterceptors>
      <virtualDestinationInterceptor><virtualDestinations>
        <virtualTopic name="stock" prefix="VT.*."/>
        <virtualTopic name="eng.>" prefix="VT.*."/>
        <virtualTopic name="post.>" prefix="in." postfix=".for.*"/>
        <virtualTopic name="picky.>" prefix="Picky.*." selectorAware="true"/>
        <virtualTopic name="plain" prefix="Plain.*." setOriginalDestination="false"/>
        <compositeQueue name="tap.in" forwardOnly="false"><forwardTo><queue physicalName="tap.audit"/></forwardTo></compositeQueue>
        <compositeQueue name="split.in">
          <forwardTo>
            <filteredDestination selector="size > 10" queue="split.big"/>
            <filteredDestination selector="size &lt;= 10" topic="split.small"/>
          </forwardTo>
        </compositeQueue>
        <compositeQueue name="rest.in" sendWhenNotMatched="true">
          <forwardTo><filteredDestination selector="kind = 'a'" queue="rest.a"/></forwardTo>
        </compositeQueue>
        <compositeTopic name="news.>"><forwardTo><queue physicalName="archive"/><topic physicalName="eng.news"/></forwardTo></compositeTopic>
        <compositeQueue name="tx.in"><forwardTo><queue physicalName="tx.a"/><queue physicalName="tx.b"/><topic physicalName="tx.c"/></forwardTo></compositeQueue>
        <compositeQueue name="later.in"><forwardTo><queue physicalName="later.out"/></forwardTo></compositeQueue>
        <compositeTopic name="ActiveMQ.Advisory.MasterBroker"><forwardTo><queue physicalName="takeovers"/></forwardTo></compositeTopic>
        <compositeQueue name="fed.in"><forwardTo><queue physicalName="fed.out"/></forwardTo></compositeQueue>
        <compositeTopic name="ActiveMQ.Advisory.Consumer.Queue.observed"><forwardTo><queue physicalName="observations"/></forwardTo></compositeTopic>
      </virtualDestinations></virtualDestinationInterceptor>
    </destinationInterceptors>
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="told.>" advisoryForDelivery="true" advisoryForConsumed="true" includeBodyForAdvisory="true" expireMessagesPeriod="200"/>
      <policyEntry topic="told.>" sendAdvisoryIfNoConsumers="true" advisoryForDispatched="true" advisoryForConsumed="true"/>
    </policyEntries></policyMap></destinationPolicy>
    <plugins><statisticsBrokerPlugin/></plugins>
    <transportConnectors><transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/></transportConnectors>
  </broker>
</beans>
