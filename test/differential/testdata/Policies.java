import jakarta.jms.*;
import jakarta.jms.Message;
import java.util.*;
import org.apache.activemq.*;

/** Destination policies, and what ActiveMQ does where none applies. */
public class Policies extends Scenario {
  static final int PERSISTENT = DeliveryMode.PERSISTENT, NON_PERSISTENT = DeliveryMode.NON_PERSISTENT;

  public void priorityCountsOnlyWhereAPolicySaysSo() throws Exception {
    for (String queue : List.of("ranked", "unranked")) {
      send(queue, text("low"), PERSISTENT, 1, 0);
      send(queue, text("high"), PERSISTENT, 9, 0);
    }
    restart();
    holds("ranked", "high low");
    MessageConsumer consumer = consumer("unranked");
    same("1 9", next(consumer).getJMSPriority() + " " + next(consumer).getJMSPriority());
  }

  public void thePolicysPrefetchReplacesTheDefault() throws Exception {
    send("fair", "a b c");
    MessageConsumer idle = consumer("fair");
    eventually(1, () -> ((ActiveMQMessageConsumer) idle).getMessageSize());
    holds("fair", "b c");
    send("pulled", "a b");
    MessageConsumer puller = consumer("pulled");
    holds("pulled", "a b");
    send("pulled", "c");
    gets(puller, "c");
  }

  public void consumersAreExclusiveUnlessANarrowerEntryApplies() throws Exception {
    MessageConsumer first = consumer("single.x"), second = consumer("single.x");
    send("single.x", "a b");
    gets(first, "a b");
    first.close();
    send("single.x", "c");
    gets(second, "c");
    first = consumer("single.not");
    second = consumer("single.not");
    send("single.not", "a b");
    same(new TreeSet<>(List.of("a", "b")), new TreeSet<>(List.of(body(next(first)), body(next(second)))));
  }

  public void strictOrderFillsOneConsumerFirst() throws Exception {
    MessageConsumer first = consumer("ordered"), second = consumer("ordered");
    send("ordered", "a b c");
    gets(first, "a b c");
    gets(second, "");
  }

  public void dispatchWaitsForEnoughConsumers() throws Exception {
    send("gathered", "a b");
    MessageConsumer first = consumer("gathered");
    gets(first, "");
    MessageConsumer second = connect("").createSession(false, 1).createConsumer(named("gathered"));
    same(new TreeSet<>(List.of("a", "b")), new TreeSet<>(List.of(body(next(first)), body(next(second)))));
  }

  public void dispatchWaitsForItsTime() throws Exception {
    send("delayed", "a");
    long start = System.currentTimeMillis();
    next(consumer("delayed"));
    same(true, System.currentTimeMillis() - start >= 1900);
  }

  public void byDefaultOnlyPersistentMessagesAreDeadLettered() throws Exception {
    send("own.x", text("fleeting"), NON_PERSISTENT, 4, 0);
    send("own.x", "refused");
    refuse("own.x", 2);
    send("own.x", text("faded"), NON_PERSISTENT, 4, 2000);
    send("own.x", text("expired"), PERSISTENT, 4, 3000);
    eventually(2, () -> Collections.list(session().createBrowser((jakarta.jms.Queue) named("DLQ.own.x.dead")).getEnumeration()).size());
    restart();
    holds("DLQ.own.x.dead", "refused expired");
  }

  public void aStrategyCanDropExpiredAndKeepNonPersistentMessages() throws Exception {
    MessageConsumer expired = consumer("topic://ActiveMQ.Advisory.Expired.Queue.all.x");
    send("all.x", text("expired"), PERSISTENT, 4, 2000);
    next(expired);
    send("all.x", text("fleeting"), NON_PERSISTENT, 4, 0);
    refuse("all.x", 1);
    holds("all.x.DLQ", "fleeting");
  }

  public void deadLettersCanExpire() throws Exception {
    MessageConsumer expired = consumer("topic://ActiveMQ.Advisory.Expired.Queue.short.brief");
    send("brief", "a");
    refuse("brief", 1);
    next(expired);
    holds("short.brief", "");
  }

  public void deadLettersCanGoToATopic() throws Exception {
    MessageConsumer alarms = consumer("topic://alarm.>");
    send("loud", "a");
    refuse("loud", 1);
    Message m = next(alarms);
    same("a topic://alarm.loud queue://loud true", body(m) + " " + m.getJMSDestination() + " " + origin(m) + " " + m.propertyExists("dlqDeliveryFailureCause"));
  }

  public void eachDurableSubscriberCanHaveItsOwnDeadLetters() throws Exception {
    Session session = transacted("&jms.clientID=billing");
    MessageConsumer subscriber = session.createDurableSubscriber((Topic) named("topic://subscribed.>"), "invoices");
    send("topic://subscribed.eu", "a");
    next(subscriber);
    session.rollback();
    holds("ActiveMQ.DLQ.Topic.subscribed.eu.billing:invoices", "a");
  }

  public void laterRedeliveriesHaveTheirOwnDelay() throws Exception {
    send("retry.x", "a");
    Session session = transacted("");
    MessageConsumer consumer = session.createConsumer(named("retry.x"));
    long refused = 0;
    for (long least : new long[] {0, 900, 2400}) {
      next(consumer);
      same(true, System.currentTimeMillis() - refused >= least);
      refused = System.currentTimeMillis();
      session.rollback();
    }
    holds("DLQ.retry.x", "a");
  }

  static final String RETROACTIVE = "?consumer.retroactive=true";

  public void aRetroactiveConsumerGetsEachTopicsLastImage() throws Exception {
    send("topic://last.a", "a1 a2");
    send("topic://last.b", text("b1", "colour", "red"));
    holds("topic://last.a", "");
    gets(consumer("topic://last.>" + RETROACTIVE, "colour = 'red'"), "b1");
    MessageConsumer consumer = consumer("topic://last.a" + RETROACTIVE);
    send("topic://last.a", "a3");
    gets(consumer, "a2 a3");
  }

  public void aTopicCanMakeEveryConsumerRetroactive() throws Exception {
    for (String body : "a b c d e".split(" ")) send("topic://three", text(body), NON_PERSISTENT, 4, 0);
    holds("topic://three", "c d e");
    gets(connect("&jms.clientID=three").createSession(false, 1).createDurableSubscriber((Topic) named("topic://three" + RETROACTIVE), "s"), "c d e");
  }

  public void recoveryCanBeBoundedBySize() throws Exception {
    for (String name : List.of("a", "b", "c", "d")) send("topic://sized", text("x".repeat(20_000), "name", name));
    MessageConsumer consumer = consumer("topic://sized" + RETROACTIVE);
    same("c d", next(consumer).getStringProperty("name") + " " + next(consumer).getStringProperty("name"));
  }

  public void recoveryCanBeBoundedByTime() throws Exception {
    send("topic://timed", "old");
    holds("topic://timed" + RETROACTIVE, "old");
    eventually(null, () -> {
      try (MessageConsumer consumer = consumer("topic://timed" + RETROACTIVE)) {
        return consumer.receive(3 * QUIET);
      }
    });
  }

  public void jmsCanSetAndClearARetainedMessage() throws Exception {
    send("topic://state", text("on", "ActiveMQ.Retain", true));
    send("topic://state", "passing");
    holds("topic://state", "");
    Message m = next(consumer("topic://state" + RETROACTIVE));
    same("on true false", body(m) + " " + m.getBooleanProperty("ActiveMQ.Retained") + " " + m.propertyExists("ActiveMQ.Retain"));
    BytesMessage empty = session().createBytesMessage();
    empty.writeBytes(new byte[0]);
    empty.setBooleanProperty("ActiveMQ.Retain", true);
    send("topic://state", empty);
    holds("topic://state" + RETROACTIVE, "");
  }

  public void aSlowSubscriberLosesItsOldestMessages() throws Exception {
    MessageConsumer discarded = consumer("topic://ActiveMQ.Advisory.MessageDiscarded.Topic.lossy");
    MessageConsumer slow = connect("&jms.prefetchPolicy.topicPrefetch=2").createSession(false, 1).createConsumer(named("topic://lossy"));
    send("topic://lossy", "1 2 3 4 5 6 7 8");
    same(1, next(discarded).getIntProperty("discardedCount"));
    gets(slow, "1 2 6 7 8");
  }

  public void whatLiveSubscribersLoseBecomesOneDeadLetter() throws Exception {
    Session session = connect("&jms.prefetchPolicy.topicPrefetch=1").createSession(false, 1);
    MessageConsumer slow = session.createConsumer(named("topic://missed.dropped"));
    session.createConsumer(named("topic://missed.dropped"));
    send("topic://missed.dropped", "1 2");
    send("topic://missed.dropped", text("fleeting"), DeliveryMode.NON_PERSISTENT, 4, 0);
    send("topic://missed.dropped", "3 4 5");
    gets(slow, "1 4 5");
    session.close();
    restart();
    MessageConsumer dead = consumer("DLQ.missed.dropped");
    Message first = next(dead);
    same("2 topic://missed.dropped true", body(first) + " " + origin(first) + " " + first.propertyExists("dlqDeliveryFailureCause"));
    gets(dead, "3");
  }

  public void whatExpiresBehindASubscribersPrefetchBecomesADeadLetter() throws Exception {
    MessageConsumer slow = connect("&jms.prefetchPolicy.topicPrefetch=1").createSession(false, 1).createConsumer(named("topic://missed.expired"));
    send("topic://missed.expired", "1");
    Message brief = text("2");
    send("topic://missed.expired", brief, DeliveryMode.PERSISTENT, 4, 2000);
    eventually(true, () -> System.currentTimeMillis() > brief.getJMSExpiration());
    gets(slow, "1");
    holds("DLQ.missed.expired", "2");
  }

  public void aSubscriberCanLowerItsPendingLimitButNotSetOne() throws Exception {
    Session session = connect("&jms.prefetchPolicy.topicPrefetch=2&jms.prefetchPolicy.maximumPendingMessageLimit=2").createSession(false, 1);
    for (String[] each : new String[][] {{"topic://roomy", "1 2 5 6"}, {"topic://unbounded", "1 2 3 4 5 6"}}) {
      MessageConsumer slow = session.createConsumer(named(each[0]));
      send(each[0], "1 2 3 4 5 6");
      gets(slow, each[1]);
    }
  }

  public void aConsumerThatAcknowledgesNothingIsClosed() throws Exception {
    MessageConsumer advisories = consumer("topic://ActiveMQ.Advisory.SlowConsumer.Queue.stuck");
    Session session = connect("").createSession(false, Session.CLIENT_ACKNOWLEDGE);
    var stuck = (ActiveMQMessageConsumer) session.createConsumer(named("stuck"));
    send("stuck", "a");
    same(stuck.getConsumerId(), next(advisories).getStringProperty("consumerId"));
    eventually(true, () -> {
      try {
        return stuck.getMessageSelector() != null;
      } catch (jakarta.jms.IllegalStateException closed) {
        return true;
      }
    });
    gets(session.createConsumer(named("stuck")), "a");
  }

  public void aSlowSubscribersConnectionCanBeClosed() throws Exception {
    ActiveMQConnection connection = connect("&jms.prefetchPolicy.topicPrefetch=2");
    connection.createSession(false, 1).createConsumer(named("topic://flood"));
    send("topic://flood", "1 2 3 4 5 6 7 8");
    eventually(true, connection::isTransportFailed);
  }

  public void idleQueuesAreRemoved() throws Exception {
    var source = connect("").getDestinationSource();
    send("reply.full", "a");
    consumer("reply.read");
    MessageConsumer passing = consumer("reply.idle");
    eventually(true, () -> source.getQueues().contains(named("reply.idle")));
    passing.close();
    eventually(false, () -> source.getQueues().contains(named("reply.idle")));
    same(true, source.getQueues().containsAll(List.of(named("reply.full"), named("reply.read"))));
  }

  public void longOfflineSubscriptionsAreRemoved() throws Exception {
    Session session = connect("&jms.clientID=gone").createSession(false, 1);
    session.createDurableSubscriber((Topic) named("topic://forgotten"), "s").close();
    send("topic://forgotten", "lost");
    Thread.sleep(8000); // A client cannot look without bringing the subscription online.
    gets(session.createDurableSubscriber((Topic) named("topic://forgotten"), "s"), "");
  }
}
