<?xml version="1.0" encoding="ISO-8859-1"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations"><value>file:${activemq.conf}/site.properties</value></property>
  </bean>
  <bean id="db" class="org.apache.commons.dbcp2.BasicDataSource" destroy-method="close">
    <property name="driverClassName" value="org.postgresql.Driver"/>
    <property name="url" value="jdbc:postgresql://db:5432/mq?sslmode=require&amp;prepareThreshold=0"/>
    <property name="username" value="mq"/>
    <property name="password" value="${db.password}"/>
    <property name="maxTotal" value="20"/>
    <property name="testOnBorrow" value="true"/>
  </bean>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="shop" populateJMSXUserID="true">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue=">" prioritizedMessages="true" memoryLimit="1mb">
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processExpired="false"/></deadLetterStrategy>
      </policyEntry>
      <policyEntry queue="orders.>,refunds" sendFailIfNoSpace="true"/>
      <policyEntry topic="ticks.*"><deadLetterStrategy><discarding/></deadLetterStrategy></policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <virtualTopic name="VirtualTopic.>"/>
      <compositeQueue name="fan"><forwardTo><queue physicalName="a"/></forwardTo></compositeQueue>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
    <networkConnectors><networkConnector uri="static:(tcp://other:61616)" password="bridge-secret"/></networkConnectors>
    <persistenceAdapter>
      <jdbcPersistenceAdapter dataSource="#db" createTablesOnStartup="false">
        <locker><lease-database-locker lockAcquireSleepInterval="8000"/></locker>
        <statements><statements tablePrefix="SHOP_"/></statements>
      </jdbcPersistenceAdapter>
    </persistenceAdapter>
    <plugins>
      <redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
        <redeliveryPolicy queue="refunds" maximumRedeliveries="4" initialRedeliveryDelay="500" useExponentialBackOff="true" backOffMultiplier="2"/>
      </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousGroup="guests"><users>
        <authenticationUser username="ops" password="${ops.password}" groups="admins, clerks"/>
        <authenticationUser username="old" password="ENC(AAAA)" groups="admins"/>
      </users></simpleAuthenticationPlugin>
      <jaasAuthenticationPlugin configuration="activemq"/>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue=">" read="admins" write="admins" admin="admins"/>
        <authorizationEntry queue="orders.>" write="clerks"/>
        <authorizationEntry topic="ticks.>" read="*"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
      <timeStampingBrokerPlugin/>
    </plugins>
    <systemUsage><systemUsage sendFailIfNoSpaceAfterTimeout="3000"><storeUsage><storeUsage limit="100 gb"/></storeUsage></systemUsage></systemUsage>
    <transportConnectors>
      <transportConnector name="openwire" uri="nio://127.0.0.1:${port:61616}?maximumConnections=1000&amp;trace=true" updateClusterClients="true"/>
      <transportConnector name="stomp" uri="stomp+ssl://127.0.0.1:61614?transport.needClientAuth=true"/>
      <transportConnector name="http" uri="http://127.0.0.1:8080"/>
      <transportConnector name="mqtt" uri="mqtt://127.0.0.1:${mqtt.port}"/>
    </transportConnectors>
  </broker>
</beans>
