import jakarta.jms.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.network.NetworkConnector;

/**
 * A whole site under steady traffic, whose applications move one at a time from ActiveMQ to ferry and back.
 * Arguments: ActiveMQ's URL, ferry's URL, and a directory for the branch broker.
 */
public final class Site {
    private static final long HOUR = 3_600_000;

    /** Numbered messages, and how often each has been received. */
    private static final class Stream {
        final AtomicInteger sent = new AtomicInteger();
        final Map<Integer, Integer> received = new ConcurrentHashMap<>();

        void note(Message m) throws JMSException { received.merge(m.getIntProperty("n"), 1, Integer::sum); }
    }

    interface Step { void run() throws Exception; }

    interface Setup { Step on(Session session) throws Exception; }

    /** An application is a connection with a loop, which stops between two transactions. */
    private static final class App {
        final String clientId;
        final Setup setup;
        volatile boolean running;
        Thread thread;

        App(String clientId, Setup setup) {
            this.clientId = clientId;
            this.setup = setup;
        }

        void start(String url) throws Exception {
            Connection connection = Common.connect(url, clientId);
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            Step step = setup.on(session);
            running = true;
            thread = new Thread(() -> {
                try (connection) {
                    while (running) step.run();
                } catch (Exception e) {
                    fail(e);
                }
            });
            thread.start();
        }

        void stop() throws InterruptedException {
            running = false;
            thread.join();
        }

        void move(String url) throws Exception {
            stop();
            start(url);
        }
    }

    private static final Map<String, Stream> streams = new TreeMap<>();
    private static final AtomicInteger firings = new AtomicInteger();

    private static Stream stream(String name) { return streams.computeIfAbsent(name, n -> new Stream()); }

    private static App producer(String name, Destination destination) {
        Stream stream = stream(name);
        return new App(name + "-producer", session -> {
            MessageProducer producer = session.createProducer(destination);
            return () -> {
                Message m = session.createMessage();
                m.setIntProperty("n", stream.sent.get());
                producer.send(m);
                session.commit();
                stream.sent.incrementAndGet();
                Thread.sleep(25);
            };
        });
    }

    interface Handler { void handle(Session session, Message m) throws Exception; }

    private static App consumer(String name, Destination destination, Handler handler) {
        return new App(name + "-consumer", session -> {
            MessageConsumer consumer = destination instanceof Topic topic
                    ? session.createDurableSubscriber(topic, "all", "n >= 0", false) : session.createConsumer(destination);
            return () -> {
                Message m = consumer.receive(50);
                if (m != null) {
                    handler.handle(session, m);
                    session.commit();
                }
            };
        });
    }

    private static App consumer(String name, Destination destination) {
        Stream stream = stream(name);
        return consumer(name, destination, (session, m) -> stream.note(m));
    }

    private static App requester(Destination requests) {
        Stream stream = stream("replies");
        return new App("requester", session -> {
            Destination replies = session.createTemporaryQueue();
            MessageConsumer consumer = session.createConsumer(replies);
            MessageProducer producer = session.createProducer(requests);
            return () -> {
                Thread.sleep(50);
                Message m = session.createMessage();
                m.setIntProperty("n", stream.sent.getAndIncrement());
                m.setJMSReplyTo(replies);
                producer.send(m);
                session.commit();
                stream.note(consumer.receive(4 * Common.PATIENCE));
                session.commit();
            };
        });
    }

    private static void respond(Session session, Message request) throws Exception {
        Message reply = session.createMessage();
        reply.setIntProperty("n", request.getIntProperty("n"));
        // The request can overtake word of its temporary queue, as between two ActiveMQs.
        Common.eventually("a temporary queue", () -> {
            try (MessageProducer producer = session.createProducer(request.getJMSReplyTo())) {
                producer.send(reply);
                return true;
            } catch (InvalidDestinationException e) {
                return false;
            }
        });
    }

    /** Waits until every stream, but for those named, has moved on. */
    private static void awaitTraffic(String... resting) throws Exception {
        for (var each : streams.entrySet()) {
            int next = each.getValue().sent.get() + 1;
            if (!List.of(resting).contains(each.getKey())) {
                Common.eventually("traffic in " + each.getKey(), () -> each.getValue().received.keySet().stream().anyMatch(n -> n >= next));
            }
        }
    }

    private static void moveSubscribers(String step, String url, App... subscribers) throws Exception {
        for (App app : subscribers) app.stop();
        awaitTraffic("prices", "rates");
        Common.ask(step);
        for (App app : subscribers) app.start(url);
    }

    /** A branch would send what is under way to its next broker too, so its producer pauses. */
    private static NetworkConnector redial(BrokerService branch, NetworkConnector old, String url, App producer) throws Exception {
        producer.stop();
        var sales = branch.getDestination(new org.apache.activemq.command.ActiveMQQueue("sales")).getDestinationStatistics();
        Common.eventually("the branch to be empty", () -> sales.getMessages().getCount() == 0);
        NetworkConnector connector = dial(branch, old, url);
        producer.start("vm://branch?create=false");
        return connector;
    }

    private static NetworkConnector dial(BrokerService branch, NetworkConnector old, String url) throws Exception {
        if (old != null) {
            old.stop();
            branch.removeNetworkConnector(old);
        }
        NetworkConnector connector = branch.addNetworkConnector("static:(" + url + ")?maxReconnectDelay=500");
        connector.setBrokerName(branch.getBrokerName());
        connector.setDuplex(true);
        connector.setNetworkTTL(2);
        connector.setUserName("app");
        connector.setPassword("secret");
        connector.start();
        return connector;
    }

    private static long schedule(String url, Destination jobs) throws JMSException {
        try (Connection connection = Common.connect(url, null)) {
            Session session = Common.session(connection);
            Message later = session.createTextMessage("later"), often = session.createTextMessage("often");
            later.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, HOUR);
            often.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_PERIOD, 2000);
            often.setIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT, 900);
            session.createProducer(jobs).send(later);
            session.createProducer(jobs).send(often);
            return later.getJMSTimestamp() + HOUR;
        }
    }

    private static List<String> jobs(String url, long from, long to) throws JMSException {
        try (Connection connection = Common.connect(url, null)) {
            Session session = Common.session(connection);
            Message request = session.createMessage();
            request.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION, ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE);
            request.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION_START_TIME, "" + from);
            request.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION_END_TIME, "" + to);
            request.setJMSReplyTo(session.createTemporaryQueue());
            MessageConsumer consumer = session.createConsumer(request.getJMSReplyTo());
            session.createProducer(session.createTopic(ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION)).send(request);
            session.createProducer(request.getJMSReplyTo()).send(session.createTextMessage("end"));
            List<String> bodies = new ArrayList<>();
            for (String body; !(body = ((TextMessage) consumer.receive(Common.PATIENCE)).getText()).equals("end"); ) bodies.add(body);
            Collections.sort(bodies);
            return bodies;
        }
    }

    private static void expectJobs(String url, String emptyUrl, long due) throws Exception {
        Common.equal(List.of("later", "often"), jobs(url, 1, due + HOUR));
        Common.equal(List.of("later"), jobs(url, due - 2000, due + 15_000));
        Common.equal(List.of(), jobs(emptyUrl, 1, due + HOUR));
        int before = firings.get();
        Common.eventually("the job to fire again", () -> firings.get() > before);
    }

    private static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    public static void main(String[] args) {
        try {
            run(args[0], args[1], args[2]);
        } catch (Throwable e) {
            fail(e);
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(String old, String ferry, String directory) throws Exception {
        BrokerService branch = new BrokerService();
        branch.setBrokerName("branch");
        branch.setDataDirectory(directory);
        branch.setUseJmx(false);
        branch.start();
        NetworkConnector connector = dial(branch, null, old);

        Destination orders = queue("orders"), prices = new org.apache.activemq.command.ActiveMQTopic("prices"), jobs = queue("jobs");
        App ordersIn = consumer("orders", orders), subscriber = consumer("prices", prices), mail = consumer("virtual", queue("Consumer.mail.VirtualTopic.events"));
        App salesIn = consumer("sales", queue("sales")), responder = consumer("responder", queue("requests"), Site::respond);
        App jobsIn = consumer("jobs", jobs, (session, m) -> firings.incrementAndGet());
        App ordersOut = producer("orders", orders), publisher = producer("prices", prices), requester = requester(queue("requests"));
        App events = producer("virtual", new org.apache.activemq.command.ActiveMQTopic("VirtualTopic.events")), salesOut = producer("sales", queue("sales"));
        // This publisher moves after its subscriber, and the other one before.
        Destination rates = new org.apache.activemq.command.ActiveMQTopic("rates");
        App ratesIn = consumer("rates", rates), ratesOut = producer("rates", rates);
        for (App app : List.of(ordersIn, subscriber, ratesIn, mail, salesIn, responder, jobsIn, ordersOut, publisher, ratesOut, requester, events)) app.start(old);
        salesOut.start("vm://branch?create=false");
        long due = schedule(old, jobs);
        awaitTraffic();
        Common.ask("begin");

        for (App app : List.of(ordersIn, publisher, events, responder, salesIn)) {
            app.move(ferry);
            awaitTraffic();
        }
        moveSubscribers("move the subscriptions", ferry, subscriber, ratesIn);
        // When one ActiveMQ stops its bridge to another, that can delete the other's temporary queues, so the requester restarts.
        requester.stop();
        connector = redial(branch, connector, ferry, salesOut);
        requester.start(old);
        for (App app : List.of(ordersOut, ratesOut, mail, requester, jobsIn)) {
            app.move(ferry);
            awaitTraffic();
        }
        Common.ask("finish");
        expectJobs(ferry, old, due);

        for (App app : List.of(ordersOut, mail, requester, publisher, jobsIn)) {
            app.move(old);
            awaitTraffic();
        }
        moveSubscribers("move the subscriptions back", old, subscriber, ratesIn);
        redial(branch, connector, old, salesOut);
        for (App app : List.of(ordersIn, ratesOut, events, responder, salesIn)) {
            app.move(old);
            awaitTraffic();
        }
        Common.ask("finish the way back");
        expectJobs(old, ferry, due);

        for (App app : List.of(ordersOut, publisher, ratesOut, requester, events, salesOut)) app.stop();
        for (var each : streams.entrySet()) {
            Stream stream = each.getValue();
            try {
                Common.eventually("all of " + each.getKey(), () -> stream.received.size() == stream.sent.get());
            } finally {
                long twice = stream.received.values().stream().filter(n -> n > 1).count();
                System.out.printf("%s: sent %d, received %d, twice %d%n", each.getKey(), stream.sent.get(), stream.received.size(), twice);
                Common.equal(0L, twice);
            }
        }
    }

    private static Destination queue(String name) { return new org.apache.activemq.command.ActiveMQQueue(name); }
}
