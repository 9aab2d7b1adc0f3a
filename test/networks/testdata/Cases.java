import jakarta.jms.*;
import java.util.*;
import java.util.concurrent.*;

/**
 * Runs the cases of a bridge in each direction that it has, all at once. An argument is PREFIX|FROM|TO|DUPLEX,
 * and the bridge carries the destinations under that prefix.
 */
public final class Cases implements AutoCloseable {
    interface Case { void run(Cases c) throws Exception; }

    private final String name, toUrl;
    private final Connection fromConnection, toConnection;
    private final Session from, to;

    public static void main(String[] args) throws Exception {
        Map<String, Case> oneWay = Map.of("queue", Cases::queue, "selector", Cases::selector, "topic", Cases::topic,
                "durable", Cases::durable, "virtual", c -> c.virtual("VirtualTopic."), "drawn", c -> c.virtual("VirtualTopic.drawn."));
        Map<String, Case> duplex = Map.of("reply", Cases::reply, "replay", Cases::replay);
        ExecutorService pool = Executors.newFixedThreadPool(8);
        Map<String, Future<?>> results = new TreeMap<>();
        for (String argument : args) {
            String[] part = argument.split("\\|");
            boolean isDuplex = Boolean.parseBoolean(part[3]);
            for (int back = 0; back < (isDuplex ? 2 : 1); back++) {
                Map<String, Case> cases = new HashMap<>(oneWay);
                if (isDuplex) cases.putAll(duplex);
                for (var each : cases.entrySet()) {
                    String name = part[0] + "." + (back == 0 ? "out" : "back") + "." + each.getKey(), from = part[1 + back], to = part[2 - back];
                    results.put(name, pool.submit(() -> {
                        try (Cases c = new Cases(name, from, to)) { each.getValue().run(c); }
                        return null;
                    }));
                }
            }
        }
        int status = 0;
        for (var result : results.entrySet()) {
            try {
                result.getValue().get();
                System.out.println("ok " + result.getKey());
            } catch (ExecutionException e) {
                status = 1;
                System.out.println("FAILED " + result.getKey() + ": " + e.getCause() + " " + Arrays.asList(e.getCause().getStackTrace()).subList(0, 3));
            }
        }
        Runtime.getRuntime().halt(status);
    }

    private Cases(String name, String fromUrl, String toUrl) throws JMSException {
        this.name = name;
        this.toUrl = toUrl;
        from = Common.session(fromConnection = Common.connect(fromUrl, null));
        to = Common.session(toConnection = Common.connect(toUrl, null));
    }

    @Override public void close() throws JMSException {
        fromConnection.close();
        toConnection.close();
    }

    private List<String> send(Destination destination, int first, int end) throws JMSException {
        Session session = fromConnection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(destination);
        List<String> ids = new ArrayList<>();
        for (int i = first; i < end; i++) {
            Message m = session.createTextMessage("" + i);
            m.setIntProperty("n", i);
            producer.send(m);
            ids.add(m.getJMSMessageID());
        }
        session.commit();
        session.close();
        return ids;
    }

    private static List<String> expect(MessageConsumer consumer, int first, int end) throws JMSException {
        List<String> ids = new ArrayList<>();
        for (int i = first; i < end; i++) {
            TextMessage m;
            do m = (TextMessage) consumer.receive(Common.PATIENCE); while (m != null && m.getText().equals("probe"));
            Common.equal("" + i, m == null ? null : m.getText());
            ids.add(m.getJMSMessageID());
        }
        return ids;
    }

    private static int depth(Session session, Destination queue) throws JMSException {
        QueueBrowser browser = session.createBrowser((jakarta.jms.Queue) queue);
        int depth = Collections.list((Enumeration<?>) browser.getEnumeration()).size();
        browser.close();
        return depth;
    }

    /** Publishes until the consumer gets something, since a topic keeps nothing for demand that is still on its way. */
    private void awaitDemand(Topic topic, MessageConsumer consumer) throws Exception {
        MessageProducer producer = from.createProducer(topic);
        Common.eventually("demand for " + topic, () -> {
            producer.send(from.createTextMessage("probe"));
            return consumer.receive(200) != null;
        });
    }

    private void queue() throws Exception {
        Destination queue = from.createQueue(name);
        List<String> ids = send(queue, 0, 150);
        Common.equal(150, depth(from, queue));
        Common.equal(ids, expect(to.createConsumer(queue), 0, 150));
        Common.eventually("an empty queue", () -> depth(from, queue) == 0);
    }

    private void selector() throws Exception {
        Destination queue = from.createQueue(name);
        send(queue, 0, 10);
        expect(to.createConsumer(queue, "n >= 5"), 5, 10);
        expect(to.createConsumer(queue, "n < 5"), 0, 5);
    }

    private void topic() throws Exception {
        Topic topic = from.createTopic(name + ".x");
        MessageConsumer exact = to.createConsumer(topic), wide = to.createConsumer(to.createTopic(name + ".>")), local = from.createConsumer(topic);
        awaitDemand(from.createTopic(name + ".y"), wide);
        for (int round = 0; round < 2; round++) {
            send(topic, 20 * round, 20 * round + 20);
            // ActiveMQ's own bridge sends it once for each of the two patterns, and ferry delivers it once.
            for (MessageConsumer consumer : List.of(exact, wide, local)) expect(consumer, 20 * round, 20 * round + 20);
        }
    }

    private void durable() throws Exception {
        Topic topic = from.createTopic(name);
        try (Connection subscriber = Common.connect(toUrl, name)) {
            awaitDemand(topic, Common.session(subscriber).createDurableSubscriber(topic, "s"));
        }
        send(topic, 0, 20);
        try (Connection subscriber = Common.connect(toUrl, name)) {
            MessageConsumer consumer = Common.session(subscriber).createDurableSubscriber(topic, "s");
            expect(consumer, 0, 20);
            send(topic, 20, 21);
            expect(consumer, 20, 21);
        }
    }

    /** The bridges include the consumer queue under one prefix, and the topic under the other. */
    private void virtual(String prefix) throws Exception {
        Topic topic = from.createTopic(prefix + name);
        MessageConsumer consumer = to.createConsumer(to.createQueue("Consumer.a." + prefix + name));
        awaitDemand(topic, consumer);
        send(topic, 0, 20);
        expect(consumer, 0, 20);
        send(topic, 20, 21);
        expect(consumer, 20, 21);
    }

    private void reply() throws Exception {
        Destination queue = from.createQueue(name);
        MessageConsumer server = to.createConsumer(queue);
        for (Destination replies : List.of(from.createTemporaryQueue(), from.createTemporaryQueue())) {
            MessageConsumer client = from.createConsumer(replies);
            Message request = from.createTextMessage("question");
            request.setJMSReplyTo(replies);
            from.createProducer(queue).send(request);
            Destination replyTo = server.receive(Common.PATIENCE).getJMSReplyTo();
            // ActiveMQ creates the stand-in for a temporary queue on a thread of its own, so the request can overtake it.
            Common.eventually("a temporary queue", () -> {
                try {
                    to.createProducer(replyTo).send(to.createTextMessage("0"));
                    return true;
                } catch (InvalidDestinationException e) {
                    return false;
                }
            });
            expect(client, 0, 1);
        }
    }

    private void replay() throws Exception {
        Destination queue = from.createQueue(name);
        MessageConsumer leaver = to.createConsumer(queue);
        List<String> ids = send(queue, 0, 30);
        Common.eventually("all to cross", () -> depth(to, queue) == 30 && depth(from, queue) == 0);
        leaver.close();
        Common.equal(ids, expect(from.createConsumer(queue), 0, 30));
    }
}
