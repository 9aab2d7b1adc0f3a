<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="localhost">
    <sslContext>
      <sslContext keyStore="file:${activemq.conf}/broker.ks" keyStorePassword="password" keyStoreType="JKS"
        trustStore="file:${activemq.conf}/trusted.p12" trustStorePassword="password" trustStoreType="PKCS12"/>
    </sslContext>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/>
      <transportConnector name="ssl" uri="ssl://127.0.0.1:61617?needClientAuth=true"/>
    </transportConnectors>
  </broker>
  <import resource="jetty.xml"/>
</beans>
