import jakarta.jms.*;
import java.net.URI;
import java.util.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.transport.stomp.StompConnection;
import org.apache.activemq.transport.stomp.StompFrame;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.provider.amqp.message.AmqpJmsMessageFacade;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.MQTT;
import org.fusesource.mqtt.client.QoS;

/** Prints what real clients see of a broker. Arguments: its OpenWire, STOMP, AMQP and MQTT addresses. */
public class Clients {
  static final long WAIT = 60_000;
  /** ActiveMQ now and then garbles an advisory that it writes to an OpenWire and to a STOMP client at once. */
  static final String NO_ADVISORIES = "?jms.watchTopicAdvisories=false";
  static String[] addresses;
  static Session jms;

  public static void main(String[] args) throws Exception {
    addresses = args;
    try (Connection c = new ActiveMQConnectionFactory("tcp://" + args[0] + NO_ADVISORIES).createConnection()) {
      c.start();
      jms = c.createSession(false, Session.AUTO_ACKNOWLEDGE);
      stompTolerance();
      stompMaps();
      stompAdvisories();
      amqp();
      mqtt();
    }
    System.exit(0);
  }

  static void say(String what, Object seen) {
    System.out.println("saw " + what + ": " + String.valueOf(seen).replace("\n", "\\n"));
  }

  static StompConnection stomp() throws Exception {
    URI at = URI.create("tcp://" + addresses[1]);
    StompConnection c = new StompConnection();
    c.open(at.getHost(), at.getPort());
    c.sendFrame("CONNECT\naccept-version:1.1\nhost:x\nclient-id:" + UUID.randomUUID() + "\n\n\0");
    c.receiveFrame(WAIT); // This one waits for the line feed after the NUL.
    return c;
  }

  static String call(StompConnection c, String head, String body) throws Exception {
    c.sendFrame(head + "\nreceipt:r\n\n" + body + "\0");
    StompFrame answer = c.receive(WAIT);
    while (answer.getAction().equals("MESSAGE") && answer.getBody().equals("still")) answer = c.receive(WAIT); // A busy ActiveMQ may deliver that twice.
    return answer.getAction();
  }

  static Message receive(String queue) throws Exception {
    try (MessageConsumer consumer = jms.createConsumer(jms.createQueue(queue))) {
      return consumer.receive(WAIT);
    }
  }

  static void stompTolerance() throws Exception {
    StompConnection c = stomp();
    say("odd headers", call(c, "SEND\ndestination:/queue/odd\npath:C:\\temp\ncr:a\\rb\nword\npersistent:1", "x"));
    Message m = receive("odd");
    say("their values", List.of(m.getStringProperty("path"), m.getStringProperty("cr"), m.getStringProperty("word"), m.getJMSDeliveryMode()));
    say("a reply to nobody", call(c, "SEND\ndestination:/remote-temp-queue/ID:gone:1", "x"));
    say("durable", call(c, "SUBSCRIBE\nid:1\ndestination:/topic/t\nactivemq.subscriptionName:d", ""));
    say("deleting it in use", call(c, "UNSUBSCRIBE\nid:1\nactivemq.subscriptionName:d", ""));
    jms.createProducer(jms.createTopic("t")).send(jms.createTextMessage("still"));
    StompFrame still = c.receive(WAIT);
    say("its subscriber", still.getBody());
    say("an ACK under auto", call(c, "ACK\nsubscription:1\nmessage-id:" + still.getHeaders().get("message-id"), ""));
    say("afterwards", call(c, "BEGIN\ntransaction:t", ""));
  }

  static void stompMaps() throws Exception {
    Map<String, Object> all = new TreeMap<>(Map.of("a", "x<&\"y", "b", 5, "c", 6L, "d", true, "e", 1.5, "f", 2.5f,
        "g", (short) 7, "h", (byte) 8, "i", 'c', "j", new byte[] {1, 2, 3}));
    all.putAll(Map.of("k", "12", "l", "", "m", "true"));
    for (String form : List.of("jms-map-xml", "jms-map-json", "jms-xml", "jms-json")) {
      StompConnection c = stomp();
      call(c, "SUBSCRIBE\nid:1\ndestination:/queue/" + form + "\ntransformation:" + form, "");
      for (Map<String, Object> entries : List.of(all, Map.<String, Object>of("only", "one"), Map.<String, Object>of())) {
        MapMessage map = jms.createMapMessage();
        for (var e : entries.entrySet()) map.setObject(e.getKey(), e.getValue());
        jms.createProducer(jms.createQueue(form)).send(map);
        StompFrame f = c.receive(WAIT);
        say(form + " out", f.getHeaders().get("transformation") + " " + f.getBody());
        if (form.contains("map")) sendAs(c, form, f.getBody());
      }
      if (form.contains("map")) sendAs(c, form, "neither");
    }
  }

  /** The fields of ActiveMQ's commands that say nothing about ferry's clients. */
  static final String INSIDES = "commandId|responseRequired|password|brokerMasterConnector|manageable|clientMaster|faultTolerant|failoverReconnect|timeout|"
      + "dispatchAsync|optimizedAcknowledge|noRangeAcks|lastDeliveredSequenceId|windowSize|sentCount|brokerSequenceId|transactionId|deliveryTime|arrival|"
      + "brokerInTime|brokerOutTime|compressed|marshalledProperties|redeliveryCounter|size|readOnlyProperties|readOnlyBody|droppable|jmsXGroupFirstForConsumer";

  /** Leaves those out of JSON or XML, with the id of a connection that is not the subject, and masks what differs in each run. */
  static String comparable(String body) {
    String fields = INSIDES + (body.matches("(?s).{1,2}(DestinationInfo|RemoveSubscriptionInfo).*") ? "|connectionId" : "");
    return body.replaceAll("\"(" + fields + ")\":(\\{([^{}]|\\{[^{}]*})*}|[^,}]*),?", "").replace(",}", "}")
        .replaceAll("(?s)\\s*<(" + fields + ")[ >].*?</\\1>", "").replaceAll("ID:[^\"<]*|127[\\d.:]+|\\d{13}", "#");
  }

  static void stompAdvisories() throws Exception {
    for (String form : List.of("", "jms-xml")) {
      String name = "told" + form, topics = "Connection Consumer.*.N Producer.Queue.N MessageDLQd.Queue.N TempQueue";
      StompConnection c = stomp();
      int id = 0;
      for (String topic : topics.replace("N", name).split(" ")) {
        c.sendFrame("SUBSCRIBE\nid:" + id++ + "\ndestination:/topic/ActiveMQ.Advisory." + topic + (form.isEmpty() ? "" : "\ntransformation:" + form) + "\n\n\0");
      }
      c.sendFrame("SUBSCRIBE\nid:end\ndestination:/queue/end." + name + "\nreceipt:r\n\n\0");
      while (!c.receive(WAIT).getAction().equals("RECEIPT")) continue;
      String connection = causeAdvisories(name);
      // Replays of other connections come too, and the order between topics is not fixed.
      var seen = new TreeSet<String>();
      while (seen.size() < 12) {
        StompFrame f = c.receive(WAIT);
        if (f.getBody().contains(connection) || f.getBody().contains("RemoveSubscriptionInfo")) {
          seen.add(f.getHeaders().get("transformation") + " " + comparable(f.getBody()));
        }
      }
      for (String each : seen) say("an advisory", each);
      c.close();
    }
  }

  /** Returns the id of the connection that has caused them. */
  static String causeAdvisories(String name) throws Exception {
    String options = NO_ADVISORIES + "&jms.clientID=" + name + "&jms.redeliveryPolicy.maximumRedeliveries=0&jms.prefetchPolicy.maximumPendingMessageLimit=9";
    try (var c = (ActiveMQConnection) new ActiveMQConnectionFactory("tcp://" + addresses[0] + options).createConnection("ann", "x")) {
      c.start();
      Session s = c.createSession(true, 0);
      MessageConsumer consumer = s.createConsumer(s.createQueue(name), "a < 2");
      s.createDurableSubscriber(s.createTopic(name), "d").close();
      s.unsubscribe("d");
      s.createTemporaryQueue().delete();
      Message m = s.createTextMessage("body");
      m.setIntProperty("a", 1);
      m.setJMSCorrelationID("c/1");
      m.setJMSReplyTo(s.createTopic("back"));
      s.createProducer(s.createQueue(name)).send(m);
      s.commit();
      consumer.receive(WAIT);
      s.rollback();
      return c.getConnectionInfo().getConnectionId().getValue();
    }
  }

  static void sendAs(StompConnection c, String form, String body) throws Exception {
    call(c, "SEND\ndestination:/queue/back\ntransformation:" + form, body);
    Message m = receive("back");
    Map<String, String> seen = new TreeMap<>();
    if (m instanceof MapMessage map) {
      for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
        Object v = map.getObject((String) name);
        seen.put((String) name, v instanceof byte[] b ? Arrays.toString(b) : v == null ? "null" : v.getClass().getSimpleName() + " " + v);
      }
    }
    say(form + " in", (m instanceof TextMessage text ? text.getText() : seen) + " " + m.propertyExists("transformation-error"));
  }

  static void amqp() throws Exception {
    try (Connection c = new JmsConnectionFactory("amqp://" + addresses[2] + "?jms.forceSyncSend=true").createConnection()) {
      c.start();
      Session s = c.createSession(false, Session.AUTO_ACKNOWLEDGE);
      MessageConsumer advisories = jms.createConsumer(jms.createTopic("ActiveMQ.Advisory.Producer.Queue.amqp"));
      MessageProducer producer = s.createProducer(s.createQueue("amqp"));
      say("a sender's advisory", advisories.receive(WAIT).getIntProperty("producerCount"));
      Message m = s.createTextMessage("x");
      ((AmqpJmsMessageFacade) ((JmsMessage) m).getFacade()).setAmqpTimeToLiveOverride(1000L);
      producer.send(m, DeliveryMode.PERSISTENT, 4, 3_600_000);
      say("expiry beats ttl", receive("amqp").getJMSExpiration() > System.currentTimeMillis() + 60_000);
      producer.setDeliveryDelay(1);
      producer.send(s.createTextMessage("delayed"));
      say("delayed", receive("amqp") != null);
      producer.close();
      say("and its end", advisories.receive(WAIT).getIntProperty("producerCount"));
      for (String option : List.of("exclusive=TRUE", "nonsense=1")) {
        try {
          s.createConsumer(s.createQueue("options?consumer." + option)).close();
          say(option, "accepted");
        } catch (JMSException e) {
          say(option, "refused");
        }
      }
    }
  }

  static void mqtt() throws Exception {
    MQTT client = new MQTT();
    client.setHost("tcp://" + addresses[3]);
    client.setClientId("");
    client.setConnectAttemptsMax(1);
    BlockingConnection c = client.blockingConnection();
    c.connect();
    MessageConsumer consumer = jms.createConsumer(jms.createTopic("from.mqtt"));
    c.publish("from/mqtt", new byte[] {7}, QoS.AT_LEAST_ONCE, false);
    say("MQTT 3.1 with no client id", ((BytesMessage) consumer.receive(WAIT)).readByte());
    c.disconnect();
  }
}
