import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/**
 * Leaves messages, subscriptions and prepared XA branches at one broker, prints "filled", and after a
 * line of input checks that another broker has exactly those. Arguments: the first broker's URL, and
 * a file that by then holds the second's.
 */
public final class Stored {
    private static final String TEXT = "na\u00efve \ud83d\ude80";
    private static final String END = "end";
    private static String url;

    public static void main(String[] args) {
        int status = 1;
        try {
            url = args[0];
            List<String> kinds = fillQueues();
            fillTopics();
            prepare();
            System.out.println("filled");
            System.in.read();
            url = java.nio.file.Files.readString(java.nio.file.Path.of(args[1]));
            checkQueues(kinds);
            checkBranches();
            checkTopics();
            status = 0;
        } catch (Throwable e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(status);
    }

    private static Connection connect(String clientId) throws Exception {
        Connection connection = new ActiveMQConnectionFactory(url + "?jms.watchTopicAdvisories=false").createConnection();
        connection.setClientID(clientId);
        connection.start();
        return connection;
    }

    private static Session session(Connection connection) throws Exception {
        return connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
    }

    private static void send(Session session, Destination to, int priority, String... texts) throws Exception {
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            message.setStringProperty("text", text);
            session.createProducer(to).send(message, DeliveryMode.PERSISTENT, priority, 0);
        }
    }

    private static List<String> fillQueues() throws Exception {
        Connection connection = connect("filler");
        Session session = session(connection);
        Queue kinds = session.createQueue("kinds");
        for (boolean compress : new boolean[] {false, true}) {
            ((ActiveMQConnection) connection).setUseCompression(compress);
            MapMessage map = session.createMapMessage();
            map.setDouble(TEXT, 1.5);
            StreamMessage stream = session.createStreamMessage();
            stream.writeString(TEXT);
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(new byte[700_000]);
            for (Message message : List.of(session.createTextMessage(TEXT), map, stream, bytes, session.createMessage())) {
                message.setJMSCorrelationID(TEXT);
                message.setJMSType("type");
                message.setJMSReplyTo(session.createTopic("replies"));
                for (Object value : List.of(true, (byte) 1, (short) 2, 3, 4L, 5.5f, 6.5, "\u4e16")) {
                    message.setObjectProperty(value.getClass().getSimpleName(), value);
                }
                session.createProducer(kinds).send(message, DeliveryMode.PERSISTENT, 7, 3_600_000);
            }
        }
        for (int priority : new int[] {0, 4, 9}) send(session, session.createQueue("ranked"), priority, priority + "a", priority + "b");
        send(session, session.createQueue("in.commit"), 4, "taken");
        send(session, session.createQueue("in.rollback"), 4, "returned");
        List<String> described = browse(session, kinds);
        equal(10, described.size());
        connection.close();
        return described;
    }

    private static List<String> browse(Session session, Queue queue) throws Exception {
        List<String> described = new ArrayList<>();
        for (Object m : Collections.list((Enumeration<?>) session.createBrowser(queue).getEnumeration())) described.add(describe((Message) m));
        return described;
    }

    private static String describe(Message m) throws Exception {
        Map<String, String> properties = new TreeMap<>();
        for (Object name : Collections.list((Enumeration<?>) m.getPropertyNames())) {
            Object value = m.getObjectProperty((String) name);
            properties.put((String) name, value.getClass().getName() + value);
        }
        Object body = m instanceof TextMessage text ? text.getText() : m instanceof MapMessage map ? map.getObject(TEXT)
            : m instanceof StreamMessage stream ? stream.readString() : m instanceof BytesMessage bytes ? bytes.getBodyLength() : "none";
        return List.of(m.getClass(), m.getJMSMessageID(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(), m.getJMSPriority(),
            m.getJMSTimestamp(), m.getJMSExpiration(), m.getJMSDeliveryMode(), properties, body).toString();
    }

    private static void checkQueues(List<String> kinds) throws Exception {
        Session session = session(connect("checker"));
        equal(kinds, browse(session, session.createQueue("kinds")));
        equal(List.of("9a", "9b", "4a", "4b", "0a", "0b"), drain(session, "ranked"));
    }

    private static List<String> drain(Session session, String name) throws Exception {
        Queue queue = session.createQueue(name);
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, 0, END);
        return untilEnd(consumer);
    }

    private static List<String> untilEnd(MessageConsumer consumer) throws Exception {
        List<String> texts = new ArrayList<>();
        for (String text; !(text = next(consumer).getText()).equals(END); ) texts.add(text);
        return texts;
    }

    private static TextMessage next(MessageConsumer consumer) throws Exception {
        return (TextMessage) Objects.requireNonNull(consumer.receive(60_000), "nothing came");
    }

    private static MessageConsumer subscribe(Session session, String name) throws Exception {
        Topic topic = session.createTopic(name.equals("wide") ? "news.>" : "news.eu");
        return session.createDurableSubscriber(topic, name, name.equals("picky") ? "text = 'b'" : null, false);
    }

    private static void fillTopics() throws Exception {
        Connection connection = connect("reader");
        Session session = session(connection);
        for (String name : List.of("idle", "wide", "picky")) subscribe(session, name).close();
        MessageConsumer busy = subscribe(session, "busy");
        send(session, session.createTopic("news.eu"), 4, "a");
        next(busy).acknowledge();
        send(session, session.createTopic("news.eu"), 6, "b");
        send(session, session.createTopic("news.us"), 4, "c");
        subscribe(session, "late").close();
        connection.close();
    }

    private static void checkTopics() throws Exception {
        Session session = session(connect("reader"));
        Map<String, List<String>> expected = Map.of("idle", List.of("a", "b", "xa"), "wide", List.of("a", "b", "c", "xa"),
            "picky", List.of("b"), "busy", List.of("b", "xa"), "late", List.of("xa"));
        Map<String, List<String>> received = new HashMap<>();
        for (String name : expected.keySet()) {
            MessageConsumer consumer = subscribe(session, name);
            List<String> texts = new ArrayList<>();
            for (Message m; (m = consumer.receive(texts.size() < expected.get(name).size() ? 20_000 : 200)) != null; ) {
                texts.add(((TextMessage) m).getText());
            }
            Collections.sort(texts);
            received.put(name, texts);
        }
        equal(expected, received);
    }

    private static XASession xaSession() throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        connection.start();
        return connection.createXASession();
    }

    private static Xid xid(String name) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(86);
        xid.setGlobalTransactionId(name.getBytes());
        xid.setBranchQualifier(new byte[] {1, 2});
        return xid;
    }

    private static void prepare() throws Exception {
        for (String name : List.of("commit", "rollback")) {
            XASession session = xaSession();
            session.getXAResource().start(xid(name), XAResource.TMNOFLAGS);
            next(session.createConsumer(session.createQueue("in." + name)));
            send(session, session.createQueue("out"), 4, name);
            send(session, session.createTopic("news.eu"), 4, name.equals("commit") ? "xa" : "never");
            session.getXAResource().end(xid(name), XAResource.TMSUCCESS);
            session.getXAResource().prepare(xid(name));
        }
    }

    private static void checkBranches() throws Exception {
        XAResource resource = xaSession().getXAResource();
        equal(Set.of(xid("commit"), xid("rollback")), Set.of(resource.recover(XAResource.TMSTARTRSCAN)));
        Session session = session(connect("manager"));
        equal(List.of(), browse(session, session.createQueue("out")));
        resource.commit(xid("commit"), false);
        resource.rollback(xid("rollback"));
        equal(List.of("commit"), drain(session, "out"));
        equal(List.of(), drain(session, "in.commit"));
        equal(List.of("returned"), drain(session, "in.rollback"));
    }

    private static void equal(Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) throw new AssertionError("expected " + expected + "\nbut got  " + actual);
    }
}
