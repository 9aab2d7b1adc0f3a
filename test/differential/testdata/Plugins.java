import jakarta.jms.*;

/** The plug-ins that are only settings, mirrored queues, and rights. */
public class Plugins extends Scenario {
  public void everyMessageGetsATimeToLiveWithinTheCeiling() throws Exception {
    send("stamped", "none");
    send("stamped", text("long"), DeliveryMode.PERSISTENT, 4, 86_400_000);
    send("stamped", text("short"), DeliveryMode.PERSISTENT, 4, 600_000);
    MessageConsumer consumer = consumer("stamped");
    for (long life : new long[] {3_600_000, 7_200_000, 600_000}) {
      Message m = next(consumer);
      same(life, m.getJMSExpiration() - m.getJMSTimestamp());
    }
  }

  public void messagesAreMadePersistentAndNameTheirSender() throws Exception {
    send("forced", text("a"), DeliveryMode.NON_PERSISTENT, 4, 0);
    Message m = next(consumer("forced", "JMSXUserID = 'app'"));
    same(DeliveryMode.PERSISTENT + " app", m.getJMSDeliveryMode() + " " + m.getStringProperty("JMSXUserID"));
  }

  public void someDeadLettersAreDiscarded() throws Exception {
    for (String queue : new String[] {"junk.mail", "trash", "trashed"}) {
      send(queue, queue);
      refuse(queue, 1);
    }
    holds("ActiveMQ.DLQ", "trashed");
  }

  public void aQueueIsMirroredToATopic() throws Exception {
    MessageConsumer mirror = consumer("topic://VirtualTopic.Mirror.orders"), audit = consumer("Consumer.audit.VirtualTopic.Mirror.orders");
    send("orders", "a");
    same("a", body(next(mirror)));
    gets(audit, "a");
    holds("orders", "a");
  }

  public void withoutTheSchedulerADelayIsIgnored() throws Exception {
    send("prompt", text("a", "AMQ_SCHEDULED_DELAY", 3_600_000L));
    same(3_600_000L, next(consumer("prompt")).getLongProperty("AMQ_SCHEDULED_DELAY"));
  }

  public void theRightToAConsumerQueueSuffices() throws Exception {
    session();
    user = "guest";
    MessageConsumer consumer = connect("&jms.watchTopicAdvisories=false").createSession(false, 1).createConsumer(named("Consumer.guest.VirtualTopic.open"));
    send("topic://VirtualTopic.open", "a");
    gets(consumer, "a");
  }

  public void advisoriesNeedTheRightToRead() throws Exception {
    user = "guest";
    try {
      connect("&jms.watchTopicAdvisories=false").createSession(false, 1).createConsumer(named("topic://ActiveMQ.Advisory.Connection"));
      same("a refusal", "a consumer");
    } catch (JMSSecurityException refused) {
      return;
    }
  }
}
