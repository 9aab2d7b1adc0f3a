import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Fills an ActiveMQ, prints "filled", and after a line of input checks that ferry holds all of it, once.
 * After another it checks what has been moved back.
 * Arguments: ActiveMQ's URL, ferry's URL, and the number of messages in the long queue.
 */
public final class Queues {
    private static final String TEXT = "na\u00efve \ud83d\ude80 nul\u0000";

    public static void main(String[] args) {
        int status = 1;
        try {
            int count = Integer.parseInt(args[2]);
            ActiveMQConnection source = connect(args[0]);
            subscribe(args[0]).close();
            fill(source, count);
            Session session = source.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Map<String, List<String>> expected = new TreeMap<>();
            for (String name : List.of("kinds", "Consumer.a.VirtualTopic.t")) expected.put(name, browse(session, name));
            System.out.println("filled");
            System.in.read();

            Session ferry = connect(args[1] + "?jms.prefetchPolicy.all=1000&jms.checkForDuplicates=false").createSession(false, Session.AUTO_ACKNOWLEDGE);
            for (var queue : expected.entrySet()) {
                equal(queue.getValue(), browse(ferry, queue.getKey()));
                equal(List.of(), browse(session, queue.getKey()));
            }
            equal(List.of(), browse(session, "long"));
            checkLong(ferry, count);
            Message renamed = ferry.createConsumer(ferry.createQueue("odd")).receive(30_000);
            equal("mine", renamed.getStringProperty("_AMQ_DUPL_ID"));
            equal(1, browse(ferry, "ActiveMQ.DLQ").size());
            equal(1, browse(session, "odd").size());
            checkBacklog(args[1]);
            System.out.println("checked");
            while (System.in.read() != '\n') continue;

            equal(expected.get("kinds"), browse(session, "kinds"));
            equal(List.of(), browse(ferry, "long"));
            Set<String> bodies = new HashSet<>();
            MessageConsumer consumer = session.createConsumer(session.createQueue("long"));
            while (bodies.size() < count) equal(true, bodies.add(((TextMessage) consumer.receive(30_000)).getText()));
            equal(List.of(), browse(session, "long"));
            checkBacklog(args[0]);
            status = 0;
        } catch (Throwable e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(status);
    }

    private static void fill(ActiveMQConnection connection, int count) throws Exception {
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(null);
        for (boolean compress : new boolean[] {false, true}) {
            connection.setUseCompression(compress);
            for (Message message : kinds(session)) {
                message.setJMSCorrelationID(TEXT);
                message.setJMSType("");
                message.setJMSReplyTo(session.createTopic("replies"));
                message.setStringProperty("JMSXGroupID", "group");
                for (Object value : List.of(true, (byte) 1, (short) 2, 3, 4L, 5.5f, 6.5, "\u4e16", List.of(1, "x"))) {
                    message.setObjectProperty(value.getClass().getSimpleName(), value);
                }
                producer.send(session.createQueue("kinds"), message, DeliveryMode.PERSISTENT, 7, 3_600_000);
            }
        }
        connection.setUseCompression(false);
        // Priorities make ActiveMQ give these up out of their producer's order.
        for (int i = 0; i < count; i++) producer.send(session.createQueue("long"), session.createTextMessage("" + i), DeliveryMode.PERSISTENT, i % 10, 0);

        session.createConsumer(session.createQueue("Consumer.a.VirtualTopic.t")).close();
        session.createConsumer(session.createQueue("Consumer.empty.VirtualTopic.u")).close();
        for (int i = 0; i < 600; i++) {
            Message message = session.createTextMessage("" + i);
            message.setStringProperty("colour", i % 2 == 0 ? "red" : "blue");
            producer.send(session.createTopic("colours"), message);
        }
        producer.send(session.createTopic("VirtualTopic.t"), session.createTextMessage("copy"));
        producer.send(session.createQueue("expiring"), session.createTextMessage("dead"), DeliveryMode.PERSISTENT, 4, 500);
        producer.send(session.createQueue("odd"), session.createTextMessage("too large ".repeat(20_000)));
        Message own = session.createMessage();
        own.setStringProperty("_AMQ_DUPL_ID", "mine");
        producer.send(session.createQueue("odd"), own);
        session.commit();
        session.close();
        Session watcher = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        while (browse(watcher, "ActiveMQ.DLQ").isEmpty()) Thread.sleep(20);
    }

    private static MessageConsumer subscription;

    private static Connection subscribe(String url) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.setClientID("billing");
        connection.start();
        Session session = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        subscription = session.createDurableSubscriber(session.createTopic("colours"), "red", "colour = 'red'", false);
        return connection;
    }

    /** Reads the subscription's backlog, and leaves it there. */
    private static void checkBacklog(String url) throws JMSException {
        Connection connection = subscribe(url);
        for (int i = 0; i < 600; i += 2) equal("" + i, ((TextMessage) subscription.receive(30_000)).getText());
        connection.close();
    }

    private static List<Message> kinds(Session session) throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, -1});
        MapMessage map = session.createMapMessage();
        map.setInt("key", 7);
        StreamMessage stream = session.createStreamMessage();
        stream.writeString(TEXT);
        return List.of(session.createTextMessage(TEXT), session.createTextMessage(), bytes, map, stream, session.createObjectMessage(TEXT), session.createMessage());
    }

    private static void checkLong(Session session, int count) throws JMSException {
        Set<String> bodies = new HashSet<>();
        int priority = 9;
        for (Object each : Collections.list(session.createBrowser(session.createQueue("long")).getEnumeration())) {
            TextMessage message = (TextMessage) each;
            equal(true, bodies.add(message.getText()));
            equal(Integer.parseInt(message.getText()) % 10, message.getJMSPriority());
            equal(true, message.getJMSPriority() <= priority);
            priority = message.getJMSPriority();
        }
        equal(count, bodies.size());
    }

    /** Describes all that an application can see of each message. */
    private static List<String> browse(Session session, String name) throws JMSException {
        List<String> descriptions = new ArrayList<>();
        QueueBrowser browser = session.createBrowser(session.createQueue(name));
        for (Object each : Collections.list(browser.getEnumeration())) {
            Message m = (Message) each;
            Map<String, String> properties = new TreeMap<>();
            for (Object property : Collections.list(m.getPropertyNames())) {
                Object value = m.getObjectProperty((String) property);
                properties.put((String) property, value.getClass() + " " + value);
            }
            descriptions.add(Arrays.asList(m.getClass(), m.getJMSMessageID(), m.getJMSTimestamp(), m.getJMSExpiration(), m.getJMSPriority(),
                    m.getJMSDeliveryMode(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(), m.getJMSRedelivered(),
                    m.getStringProperty("JMSXGroupID"), properties, body(m)).toString());
        }
        browser.close();
        return descriptions;
    }

    private static Object body(Message message) throws JMSException {
        if (message instanceof TextMessage m) return m.getText();
        if (message instanceof BytesMessage m) return m.getBodyLength() + " " + m.readShort();
        if (message instanceof MapMessage m) return m.getObject("key");
        if (message instanceof StreamMessage m) return m.readString();
        if (message instanceof ObjectMessage m) return m.getObject();
        return null;
    }

    private static ActiveMQConnection connect(String url) throws JMSException {
        ActiveMQConnection connection = (ActiveMQConnection) new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    private static void equal(Object expected, Object actual) {
        if (!expected.equals(actual)) throw new AssertionError("expected " + expected + "\n     got " + actual);
    }
}
