<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" populateJMSXUserID="true" useMirroredQueues="true">
    <plugins>
      <timeStampingBrokerPlugin zeroExpirationOverride="3600000" ttlCeiling="7200000"/>
      <forcePersistencyModeBrokerPlugin persistenceFlag="true"/>
      <discardingDLQBrokerPlugin dropAll="false" dropOnly="junk\..* trash"/>
      <loggingBrokerPlugin logAll="true"/>
      <simpleAuthenticationPlugin><users>
        <authenticationUser username="app" password="secret" groups="apps"/>
        <authenticationUser username="guest" password="secret" groups="guests"/>
      </users></simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue=">" read="apps" write="apps" admin="apps"/>
        <authorizationEntry topic=">" read="apps" write="apps" admin="apps"/>
        <authorizationEntry queue="Consumer.guest.>" read="guests" admin="guests"/>
        <authorizationEntry topic="ActiveMQ.Advisory.>" write="guests" admin="guests"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>
    <transportConnectors><transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/></transportConnectors>
  </broker>
</beans>
