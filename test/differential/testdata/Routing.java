import jakarta.jms.*;
import jakarta.jms.Message;
import java.util.*;
import org.apache.activemq.*;
import org.apache.activemq.command.*;

/** Virtual and composite destinations, and the broker's own. */
public class Routing extends Scenario {
  static final String ADVISORY = "topic://ActiveMQ.Advisory.";

  public void aDeclaredConsumerQueueCollectsBeforeItsFirstConsumer() throws Exception {
    send("topic://stock", "a b");
    restart();
    MessageConsumer consumer = consumer("VT.declared.stock");
    Message first = next(consumer);
    same("a queue://VT.declared.stock topic://stock", body(first) + " " + first.getJMSDestination() + " " + origin(first));
    gets(consumer, "b");
  }

  public void aWildcardConsumerQueueCollectsWhileItsConsumerIsAway() throws Exception {
    consumer("VT.app.eng.build.>").close();
    send("topic://eng.build.done", "a");
    restart();
    send("topic://eng.build.failed", "b");
    holds("VT.app.eng.build.>", "a b");
  }

  public void aVirtualTopicMayHaveAPostfix() throws Exception {
    MessageConsumer ann = consumer("in.post.x.for.ann"), bob = consumer("in.post.x.for.bob"), direct = consumer("topic://post.x");
    send("topic://post.x", "a");
    for (MessageConsumer consumer : List.of(ann, bob, direct)) gets(consumer, "a");
  }

  public void theDefaultVirtualTopicIsGoneOnceOthersAreListed() throws Exception {
    MessageConsumer consumer = consumer("Consumer.A.VirtualTopic.X");
    send("topic://VirtualTopic.X", "a");
    gets(consumer, "");
  }

  public void aSelectorAwareQueueGetsOnlyWhatItsConsumersWant() throws Exception {
    MessageConsumer red = consumer("Picky.A.picky.paint", "colour = 'red'");
    send("topic://picky.paint", text("blue", "colour", "blue"));
    send("topic://picky.paint", text("red", "colour", "red"));
    gets(red, "red");
    red.close();
    send("topic://picky.paint", text("unwanted", "colour", "red"));
    holds("Picky.A.picky.paint", "");
  }

  public void aCopyCanKeepItsTopic() throws Exception {
    MessageConsumer consumer = consumer("Plain.A.plain");
    send("topic://plain", "a");
    Message m = next(consumer);
    same("topic://plain null", m.getJMSDestination() + " " + origin(m));
  }

  public void aCompositeQueueCanKeepItsMessages() throws Exception {
    send("tap.in", "a");
    restart();
    Message own = next(consumer("tap.in")), copy = next(consumer("tap.audit"));
    same("null", origin(own));
    same(own.getJMSMessageID() + " queue://tap.audit queue://tap.in", copy.getJMSMessageID() + " " + copy.getJMSDestination() + " " + origin(copy));
  }

  public void filtersChooseTheTargets() throws Exception {
    Session durable = connect("&jms.clientID=split").createSession(false, 1);
    MessageConsumer live = consumer("topic://split.small"), stored = durable.createDurableSubscriber((Topic) named("topic://split.*"), "s");
    send("split.in", text("big", "size", 11));
    send("split.in", text("small", "size", 1));
    for (MessageConsumer consumer : List.of(live, stored)) {
      Message m = next(consumer);
      same("small topic://split.small queue://split.in", body(m) + " " + m.getJMSDestination() + " " + origin(m));
    }
    holds("split.big", "big");
    holds("split.in", "");
  }

  public void whatNoFilterWantsCanStay() throws Exception {
    send("rest.in", text("a", "kind", "a"));
    send("rest.in", text("b", "kind", "b"));
    holds("rest.a", "a");
    holds("rest.in", "b");
  }

  public void aForwardedMessageIsRoutedAgain() throws Exception {
    MessageConsumer source = consumer("topic://news.>"), virtual = consumer("VT.desk.eng.news");
    send("topic://news.eu", "a");
    Message m = next(virtual);
    same("a topic://eng.news", body(m) + " " + origin(m));
    holds("archive", "a");
    gets(source, "");
  }

  public void copiesArePartOfTheTransaction() throws Exception {
    MessageConsumer live = consumer("topic://tx.c");
    Session session = transacted("");
    MessageProducer producer = session.createProducer(named("tx.in"));
    producer.send(text("undone"));
    session.rollback();
    producer.send(text("done"));
    gets(live, "");
    session.commit();
    gets(live, "done");
    restart();
    holds("tx.a", "done");
    holds("tx.b", "done");
  }

  static Object about(Message advisory) { return ((ActiveMQMessage) advisory).getDataStructure(); }

  public void destinationSourceListsQueuesAndTopics() throws Exception {
    send("listed.before", "a");
    var source = connect("").getDestinationSource();
    send("listed.after", "a");
    send("topic://listed.topic", "a");
    eventually(true, () -> source.getQueues().containsAll(List.of(named("listed.before"), named("listed.after"))));
    eventually(true, () -> source.getTopics().containsAll(List.of(named("topic://declared.topic"), named("topic://listed.topic"))));
    connect("").destroyDestination(named("listed.before"));
    eventually(false, () -> source.getQueues().contains(named("listed.before")));
  }

  public void consumersAreAnnouncedAndReplayed() throws Exception {
    var first = (ActiveMQMessageConsumer) consumer("watched", "a = 1");
    MessageConsumer advisories = consumer(ADVISORY + "Consumer.Queue.watched");
    Message m = next(advisories);
    var info = (ConsumerInfo) about(m);
    same(first.getConsumerId() + " queue://watched a = 1 1 Advisory",
        info.getConsumerId() + " " + info.getDestination() + " " + info.getSelector() + " " + m.getIntProperty("consumerCount") + " " + m.getJMSType());
    consumer("watched");
    same(2, next(advisories).getIntProperty("consumerCount"));
    first.close();
    m = next(advisories);
    same(first.getConsumerId() + " 1", ((RemoveInfo) about(m)).getObjectId() + " " + m.getIntProperty("consumerCount"));
  }

  public void producersAreAnnounced() throws Exception {
    MessageConsumer advisories = consumer(ADVISORY + "Producer.Topic.made");
    MessageProducer producer = session().createProducer(named("topic://made"));
    Message m = next(advisories);
    var info = (ProducerInfo) about(m);
    same("topic://made 1", info.getDestination() + " " + m.getIntProperty("producerCount"));
    producer.close();
    same(info.getProducerId(), ((RemoveInfo) about(next(advisories))).getObjectId());
  }

  public void producersWithoutADestinationCanBeAnnounced() throws Exception {
    MessageConsumer advisories = consumer(ADVISORY + "Producer.Anonymous");
    ActiveMQConnection connection = connect("");
    connection.createSession(false, 1).createProducer(null);
    String id = connection.getConnectionInfo().getConnectionId().getValue();
    while (!(about(next(advisories)) instanceof ProducerInfo info && info.getProducerId().getConnectionId().equals(id) && info.getDestination() == null)) continue;
  }

  public void aConsumerIsAnnouncedUnderWhatFeedsIt() throws Exception {
    var early = (ActiveMQMessageConsumer) consumer("VT.app.eng.drawn", "a = 1");
    MessageConsumer topics = consumer(ADVISORY + "VirtualDestination.Consumer.Topic.eng.drawn"), queues = consumer(ADVISORY + "VirtualDestination.Consumer.Queue.fed.in");
    var info = (ConsumerInfo) about(next(topics));
    same(early.getConsumerId() + " topic://eng.drawn a = 1", info.getConsumerId() + " " + info.getDestination() + " " + info.getSelector());
    var late = (ActiveMQMessageConsumer) consumer("fed.out");
    same("queue://fed.in", ((ConsumerInfo) about(next(queues))).getDestination());
    late.close();
    same(late.getConsumerId(), ((RemoveInfo) about(next(queues))).getObjectId());
  }

  public void aBrokerThatTakesOverIsAnnounced() throws Exception {
    MessageConsumer takeovers = consumer("takeovers");
    next(takeovers);
    gets(takeovers, "");
    restart();
    Message m = next(consumer("takeovers"));
    same("Advisory true null", m.getJMSType() + " " + m.propertyExists("originBrokerName") + " " + about(m));
  }

  public void aLiveSubscribersMessagesAreAnnouncedButNotAsConsumed() throws Exception {
    MessageConsumer dispatched = consumer(ADVISORY + "MessageDispatched.Topic.told.live"), expired = consumer(ADVISORY + "Expired.Topic.told.live");
    MessageConsumer consumed = consumer(ADVISORY + "MessageConsumed.Topic.told.live");
    var slow = (ActiveMQMessageConsumer) consumer("topic://told.live?consumer.prefetchSize=1");
    Message first = text("a"), stale = text("b");
    send("topic://told.live", first);
    send("topic://told.live", stale, DeliveryMode.NON_PERSISTENT, 4, 2000);
    send("topic://told.live", "c");
    Message m = next(dispatched);
    same(first.getJMSMessageID() + " " + slow.getConsumerId(), m.getStringProperty("orignalMessageId") + " " + m.getStringProperty("consumerId"));
    eventually(true, () -> System.currentTimeMillis() > stale.getJMSExpiration());
    gets(slow, "a c");
    same(stale.getJMSMessageID(), next(expired).getStringProperty("orignalMessageId"));
    // ActiveMQ calls the expired message consumed, and neither of the others.
    while ((m = consumed.receive(QUIET)) != null) same(stale.getJMSMessageID(), m.getStringProperty("orignalMessageId"));
  }

  public void connectionsAreAnnounced() throws Exception {
    MessageConsumer advisories = consumer(ADVISORY + "Connection");
    ActiveMQConnection visitor = connect("&jms.clientID=visitor");
    ConnectionId id = visitor.getConnectionInfo().getConnectionId();
    ConnectionInfo info = null;
    while (info == null) {
      if (about(next(advisories)) instanceof ConnectionInfo seen && seen.getConnectionId().equals(id)) info = seen;
    }
    same("visitor app ", info.getClientId() + " " + info.getUserName() + " " + Objects.toString(info.getPassword(), ""));
    visitor.close();
    while (!(about(next(advisories)) instanceof RemoveInfo removed && removed.getObjectId().equals(id))) continue;
  }

  public void anAdvisoryTopicCanBeForwarded() throws Exception {
    consumer("observed");
    same("queue://observed", ((ConsumerInfo) about(next(consumer("observations")))).getDestination());
  }

  public void whatHappensToAMessageIsAnnounced() throws Exception {
    MessageConsumer delivered = consumer(ADVISORY + "MessageDelivered.Queue.told.life"), consumed = consumer(ADVISORY + "MessageConsumed.Queue.told.life");
    Message sent = text("a");
    send("told.life", sent);
    same(sent.getJMSMessageID(), next(delivered).getStringProperty("orignalMessageId"));
    gets(consumed, "");
    holds("told.life", "a");
    same("a", body((Message) about(next(consumed))));
  }

  public void deadAndExpiredMessagesAreAnnounced() throws Exception {
    MessageConsumer dead = consumer(ADVISORY + "MessageDLQd.Queue.doomed"), expired = consumer(ADVISORY + "Expired.Queue.told.stale");
    Message doomed = text("a", "order", 7), stale = text("b");
    send("doomed", doomed);
    refuse("doomed", 1);
    Message inner = (Message) about(next(dead));
    same(doomed.getJMSMessageID() + " 7 null", inner.getJMSMessageID() + " " + inner.getIntProperty("order") + " " + body(inner));
    send("told.stale", stale, DeliveryMode.PERSISTENT, 4, 3000);
    same(stale.getJMSMessageID(), next(expired).getStringProperty("orignalMessageId"));
  }

  public void aMessageThatNobodyWantsIsAnnounced() throws Exception {
    MessageConsumer unheard = consumer(ADVISORY + "NoConsumer.Topic.told.void");
    send("topic://told.void", text("a"), DeliveryMode.NON_PERSISTENT, 4, 0);
    gets(unheard, "a");
  }

  MessageConsumer ask(String name, Object... properties) throws JMSException {
    Message request = text("", properties);
    request.setJMSReplyTo(session().createTemporaryQueue());
    request.setJMSCorrelationID("asked");
    MessageConsumer replies = session().createConsumer(request.getJMSReplyTo());
    send(name, request);
    return replies;
  }

  public void statisticsAreAnswered() throws Exception {
    send("counted.a", "a b c");
    holds("counted.b", "");
    consumer("counted.b");
    MessageConsumer replies = ask("ActiveMQ.Statistics.Destination.counted.>", "ActiveMQ.Statistics.Destination.List.End.With.Null", true);
    var lines = new TreeSet<String>();
    for (MapMessage m; (m = (MapMessage) next(replies)).itemExists("size"); ) {
      lines.add(m.getString("destinationName") + " " + m.getLong("size") + " " + m.getLong("enqueueCount") + " " + m.getLong("consumerCount") + " " + m.getJMSCorrelationID());
    }
    same("[queue://counted.a 3 3 0 asked, queue://counted.b 0 0 1 asked]", lines);
    same(true, ((MapMessage) next(ask("ActiveMQ.Statistics.Broker"))).getLong("size") >= 3);
  }

  public void statisticsKnowProducersAndWaits() throws Exception {
    MessageProducer producer = session().createProducer(named("timed"));
    producer.send(text("a"));
    long stored = System.currentTimeMillis();
    eventually(true, () -> System.currentTimeMillis() > stored + 300);
    holds("timed", "a");
    var m = (MapMessage) next(ask("ActiveMQ.Statistics.Destination.timed"));
    double wait = m.getDouble("averageEnqueueTime");
    same("1 true " + wait + " " + wait, m.getLong("producerCount") + " " + (wait >= 300) + " " + m.getDouble("minEnqueueTime") + " " + m.getDouble("maxEnqueueTime"));
  }

  public void oldVersionsOfOpenWireAreSpoken() throws Exception {
    for (int version = 6; version <= 8; version++) {
      ActiveMQConnection old = connect("&nested.wireFormat.version=" + version);
      Session session = old.createSession(true, 0);
      session.createProducer(named("old.out")).send(text("v" + version, "n", 7L));
      session.commit();
      send("old.in", next(consumer("old.out", "n = 7")));
      same("v" + version + " " + version, body(next(session.createConsumer(named("old.in")))) + " " + old.getProtocolVersion());
      session.commit();
      disconnect();
    }
  }

  public void scheduledMessagesAreBrowsedRemovedAndForwarded() throws Exception {
    String management = "topic://ActiveMQ.Scheduler.Management";
    for (String body : List.of("a", "b", "c")) send("later.in", text(body, "AMQ_SCHEDULED_DELAY", 3_600_000L));
    restart();
    MessageConsumer jobs = ask(management, "AMQ_SCHEDULER_ACTION", "BROWSE");
    var ids = new TreeMap<String, String>();
    while (ids.size() < 3) {
      Message job = next(jobs);
      same("queue://later.in", origin(job));
      ids.put(body(job), job.getStringProperty("scheduledJobId"));
    }
    send(management, text("", "AMQ_SCHEDULER_ACTION", "REMOVE", "scheduledJobId", ids.get("b")));
    long now = System.currentTimeMillis();
    send(management, text("", "AMQ_SCHEDULER_ACTION", "REMOVEALL", "ACTION_START_TIME", "" + now, "ACTION_END_TIME", "" + (now + 60_000)));
    gets(ask(management, "AMQ_SCHEDULER_ACTION", "BROWSE"), "a c");
    send(management, text("", "AMQ_SCHEDULER_ACTION", "REMOVEALL"));
    gets(ask(management, "AMQ_SCHEDULER_ACTION", "BROWSE"), "");
    send("later.in", text("soon", "AMQ_SCHEDULED_DELAY", 100L));
    holds("later.out", "soon");
  }
}
