import jakarta.jms.*;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.activemq.*;
import org.apache.activemq.command.ActiveMQDestination;

/** What the scenarios are written in. A name is a queue unless it starts with topic://. */
public class Scenario {
  static final long PATIENCE = 60_000, QUIET = 700;

  private final List<Connection> connections = new ArrayList<>();
  private Session shared;
  String user = "app";

  ActiveMQConnection connect(String options) throws JMSException {
    var factory = new ActiveMQConnectionFactory("failover:(" + Runner.urls + ")?maxReconnectAttempts=0&startupMaxReconnectAttempts=50&maxReconnectDelay=500" + options);
    factory.setAlwaysSyncSend(true);
    factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
    var connection = (ActiveMQConnection) factory.createConnection(user, "secret");
    connections.add(connection);
    connection.start();
    return connection;
  }

  Session session() throws JMSException {
    if (shared == null) shared = connect("").createSession(false, Session.AUTO_ACKNOWLEDGE);
    return shared;
  }

  Session transacted(String options) throws JMSException { return connect(options).createSession(true, 0); }

  void disconnect() {
    for (Connection connection : connections) {
      try {
        connection.close();
      } catch (JMSException closedByTheBroker) {
        continue;
      }
    }
    connections.clear();
    shared = null;
  }

  /** Waits while ActiveMQ restarts, or ferry's leader is killed. */
  void restart() throws InterruptedException {
    disconnect();
    Runner.restartWanted.set(true);
    Runner.waiting.arrive();
    Runner.restarted.await();
  }

  static ActiveMQDestination named(String name) { return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE); }

  MessageConsumer consumer(String name) throws JMSException { return session().createConsumer(named(name)); }

  MessageConsumer consumer(String name, String selector) throws JMSException { return session().createConsumer(named(name), selector); }

  /** Returns a text message with properties, given as names and values. */
  Message text(String body, Object... properties) throws JMSException {
    Message m = session().createTextMessage(body);
    for (int i = 0; i < properties.length; i += 2) m.setObjectProperty((String) properties[i], properties[i + 1]);
    return m;
  }

  void send(String name, String bodies) throws JMSException {
    for (String body : bodies.split(" ")) send(name, text(body));
  }

  void send(String name, Message m) throws JMSException { send(name, m, DeliveryMode.PERSISTENT, 4, 0); }

  void send(String name, Message m, int mode, int priority, long ttl) throws JMSException {
    MessageProducer producer = session().createProducer(null);
    producer.send(named(name), m, mode, priority, ttl);
    producer.close();
  }

  static Message next(MessageConsumer consumer) throws JMSException {
    return Objects.requireNonNull(consumer.receive(PATIENCE), "no message came");
  }

  static String body(Message m) throws JMSException { return ((TextMessage) m).getText(); }

  static String origin(Message m) { return String.valueOf(((org.apache.activemq.command.Message) m).getOriginalDestination()); }

  /** Expects these bodies in order, and nothing after them. */
  static void gets(MessageConsumer consumer, String bodies) throws JMSException {
    var got = new ArrayList<String>();
    for (int left = bodies.isEmpty() ? 0 : bodies.split(" ").length; ; left--) {
      Message m = consumer.receive(QUIET);
      // In short waits, because one that began before the broker lowered the prefetch to 0 asks for nothing.
      for (long end = System.currentTimeMillis() + PATIENCE; m == null && left > 0 && System.currentTimeMillis() < end; ) m = consumer.receive(QUIET);
      if (m == null) break;
      got.add(body(m));
    }
    same(bodies, String.join(" ", got));
  }

  void holds(String queue, String bodies) throws JMSException {
    MessageConsumer consumer = consumer(queue);
    gets(consumer, bodies);
    consumer.close();
  }

  /** Has a consumer give up on the next messages of a queue. */
  void refuse(String queue, int count) throws JMSException {
    Session session = transacted("&jms.prefetchPolicy.all=1");
    MessageConsumer consumer = session.createConsumer((Queue) named(queue));
    for (int i = 0; i < count; i++) {
      next(consumer);
      session.rollback();
    }
    session.close();
  }

  static void same(Object want, Object got) {
    if (!String.valueOf(want).equals(String.valueOf(got))) throw new AssertionError("got \"" + got + "\", want \"" + want + "\"");
  }

  static void eventually(Object want, Callable<Object> look) throws Exception {
    for (long end = System.currentTimeMillis() + PATIENCE; System.currentTimeMillis() < end; Thread.sleep(50)) {
      if (String.valueOf(want).equals(String.valueOf(look.call()))) return;
    }
    same(want, look.call());
  }
}
