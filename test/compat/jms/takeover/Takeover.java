import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/**
 * Work that is begun under one leader and finished under the next.
 * Arguments: the failover URL, and the first leader's own. It prints "ready", and goes on after a line of input.
 */
public final class Takeover {
    private static final long WAIT_MS = 30_000;
    private static String failover, firstLeader;

    /** What is left of a scenario once the leader has been killed. */
    private interface Rest {
        void run() throws Exception;
    }

    public static void main(String[] args) {
        int status = 1;
        try {
            failover = args[0];
            firstLeader = args[1];
            Map<String, Rest> scenarios = new LinkedHashMap<>();
            scenarios.put("a recovered XA branch commits", recoveredBranch(true));
            scenarios.put("a recovered XA branch rolls back", recoveredBranch(false));
            scenarios.put("a replayed XA branch commits once", replayedBranch());
            scenarios.put("a transacted consumer commits what it had", transactedConsumer());
            scenarios.put("temporary queues and durable subscriptions carry on", temporaryAndDurable());
            scenarios.put("a client that knew one node finds the others", clusterUpdate());
            scenarios.put("Spring sends and listens", spring());
            System.out.println("ready");
            System.in.read();
            for (var scenario : scenarios.entrySet()) {
                scenario.getValue().run();
                System.out.println("ok " + scenario.getKey());
            }
            status = 0;
        } catch (Throwable e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(status);
    }

    /** The application dies with the leader, and a transaction manager finds the branch later. */
    private static Rest recoveredBranch(boolean commit) throws Exception {
        String name = "recovered-" + commit;
        Xid xid = new Branch(name);
        prepare(firstLeader, xid, name);
        return () -> {
            XAResource resource = xaSession(failover).getXAResource();
            check(isPrepared(resource, xid), "the new leader does not list " + name);
            expectOnly(name + ".in");
            expectOnly(name + ".out");
            if (commit) resource.commit(xid, false);
            else resource.rollback(xid);
            check(!isPrepared(resource, xid), name + " is still listed");
            expectOnly(name + (commit ? ".out" : ".in"), commit ? "invoice" : "order");
            expectOnly(name + (commit ? ".in" : ".out"));
        };
    }

    /** The application lives on, and its client repeats the whole branch to the new leader. */
    private static Rest replayedBranch() throws Exception {
        Xid xid = new Branch("replayed");
        XASession session = prepare(failover, xid, "replayed");
        return () -> {
            session.getXAResource().commit(xid, false);
            session.close();
            expectOnly("replayed.out", "invoice");
            expectOnly("replayed.in");
        };
    }

    private static XASession prepare(String url, Xid xid, String name) throws Exception {
        send(name + ".in", "order");
        XASession session = xaSession(url);
        XAResource resource = session.getXAResource();
        MessageConsumer consumer = session.createConsumer(queue(name + ".in"));
        resource.start(xid, XAResource.TMNOFLAGS);
        expect(consumer, "order");
        session.createProducer(queue(name + ".out")).send(session.createTextMessage("invoice"));
        resource.end(xid, XAResource.TMSUCCESS);
        check(resource.prepare(xid) == XAResource.XA_OK, "wrong vote");
        return session;
    }

    /** The client may roll back and try again by itself, but its acknowledgement still names the messages as the old leader delivered them. */
    private static Rest transactedConsumer() throws Exception {
        send("transacted", "a", "b", "c");
        ActiveMQConnection connection = connect(failover);
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue("transacted"));
        expect(consumer, "a", "b", "c");
        return () -> {
            send("transacted", "d");
            expect(consumer, "d");
            try {
                session.commit();
            } catch (TransactionRolledBackException interrupted) {
                expect(consumer, "a", "b", "c", "d");
                session.commit();
            }
            connection.close();
            expectOnly("transacted");
        };
    }

    private static Rest temporaryAndDurable() throws Exception {
        Session session = session(connect(failover + "&jms.clientID=takeover"));
        TemporaryQueue replies = session.createTemporaryQueue();
        Topic topic = session.createTopic("takeover");
        MessageConsumer consumer = session.createConsumer(replies);
        session.createDurableSubscriber(topic, "durable").close();
        session.createProducer(topic).send(session.createTextMessage("kept"));
        return () -> {
            Session other = session(connect(failover));
            other.createProducer(replies).send(other.createTextMessage("reply"));
            expect(consumer, "reply");
            expect(session.createDurableSubscriber(topic, "durable"), "kept");
        };
    }

    private static Rest clusterUpdate() throws Exception {
        Session session = session(connect("failover:(" + firstLeader + ")?maxReconnectDelay=100&timeout=" + WAIT_MS));
        return () -> {
            session.createProducer(queue("updated")).send(session.createTextMessage("found"));
            expectOnly("updated", "found");
        };
    }

    /** Keeps sending while the leader dies. A message may come twice only if it is flagged. */
    private static Rest spring() throws Exception {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(failover);
        Set<Integer> received = ConcurrentHashMap.newKeySet(), unflagged = ConcurrentHashMap.newKeySet();
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setDestinationName("spring");
        container.setConcurrentConsumers(3);
        container.setSessionTransacted(true);
        container.setRecoveryInterval(100);
        container.setMessageListener((MessageListener) message -> {
            try {
                int number = Integer.parseInt(((TextMessage) message).getText());
                if (!received.add(number) && !message.getJMSRedelivered()) unflagged.add(number);
            } catch (JMSException e) {
                throw new RuntimeException(e);
            }
        });
        container.afterPropertiesSet();
        container.start();

        JmsTemplate template = new JmsTemplate(new CachingConnectionFactory(factory));
        CountDownLatch killed = new CountDownLatch(1);
        FutureTask<Integer> sender = new FutureTask<>(() -> {
            int sent = 0;
            for (int more = 100; more > 0; more -= killed.await(2, TimeUnit.MILLISECONDS) ? 1 : 0) template.convertAndSend("spring", "" + sent++);
            return sent;
        });
        new Thread(sender).start();
        await("the listener gets its first messages", () -> received.size() >= 20);
        return () -> {
            killed.countDown();
            int sent = sender.get(WAIT_MS, TimeUnit.MILLISECONDS);
            await("the listener gets all " + sent, () -> received.size() == sent);
            check(unflagged.isEmpty(), "delivered again without JMSRedelivered: " + unflagged);
            template.setReceiveTimeout(WAIT_MS);
            template.convertAndSend("spring.map", Map.of("key", 7));
            check(Map.of("key", 7).equals(template.receiveAndConvert("spring.map")), "JmsTemplate did not get its map back");
        };
    }

    private record Branch(String name) implements Xid {
        public int getFormatId() { return 1; }
        public byte[] getGlobalTransactionId() { return name.getBytes(StandardCharsets.UTF_8); }
        public byte[] getBranchQualifier() { return new byte[] {0}; }
    }

    private static boolean isPrepared(XAResource resource, Xid xid) throws Exception {
        return Arrays.stream(resource.recover(XAResource.TMSTARTRSCAN))
                .anyMatch(listed -> Arrays.equals(listed.getGlobalTransactionId(), xid.getGlobalTransactionId()));
    }

    private static XASession xaSession(String url) throws JMSException {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        connection.start();
        return connection.createXASession();
    }

    private static ActiveMQConnection connect(String url) throws JMSException {
        ActiveMQConnection connection = (ActiveMQConnection) new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    private static Session session(Connection connection) throws JMSException {
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private static Queue queue(String name) {
        return new ActiveMQQueue(name);
    }

    private static void send(String name, String... bodies) throws JMSException {
        Connection connection = connect(failover);
        Session session = session(connection);
        for (String body : bodies) session.createProducer(queue(name)).send(session.createTextMessage(body));
        connection.close();
    }

    private static void expect(MessageConsumer consumer, String... bodies) throws JMSException {
        for (String body : bodies) {
            TextMessage message = (TextMessage) consumer.receive(WAIT_MS);
            check(message != null && message.getText().equals(body), "expected " + body + ", got " + message);
        }
    }

    /** Takes all that the queue holds. Without a prefetch, "nothing more" is the broker's word and not a timeout. */
    private static void expectOnly(String name, String... bodies) throws JMSException {
        Connection connection = connect(failover + "&jms.prefetchPolicy.all=0&jms.checkForDuplicates=false");
        MessageConsumer consumer = session(connection).createConsumer(queue(name));
        expect(consumer, bodies);
        Message extra = consumer.receiveNoWait();
        check(extra == null, name + " also holds " + extra);
        connection.close();
    }

    private static void await(String what, Callable<Boolean> condition) throws Exception {
        for (long deadline = System.currentTimeMillis() + WAIT_MS; !condition.call(); Thread.sleep(10)) {
            check(System.currentTimeMillis() < deadline, "timed out: " + what);
        }
    }

    private static void check(boolean condition, String complaint) {
        if (!condition) throw new AssertionError(complaint);
    }
}
