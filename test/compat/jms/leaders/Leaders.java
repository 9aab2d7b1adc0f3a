import java.util.*;
import java.util.regex.*;
import javax.jms.*;
import javax.jms.Message;
import javax.jms.Queue;
import javax.transaction.xa.XAResource;
import org.apache.activemq.*;
import org.apache.activemq.command.ActiveMQQueue;

/**
 * Crashes of consumers and of leaders harm no message. Queues limited.> need max_deliveries = 2, and retry.> need 4.
 * The one further argument is the HOST:PORT of another cluster.
 */
public class Leaders extends Scenario {
    public static void main(String[] args) {
        run(Leaders.class, args);
    }

    /** Handles messages, one to a transaction, and drops its connection on the one that is deadly. */
    private boolean crashesOn(Queue from, String deadly, List<String> handled, int all, String... options) throws Exception {
        ActiveMQConnection connection = join(String.join("&", options) + "&maxReconnectAttempts=0&startupMaxReconnectAttempts=-1");
        Session session = transacted(connection);
        ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) session.createConsumer(from);
        for (long deadline = now() + PATIENCE_MS; handled.size() < all; ) {
            check(now() < deadline, "only " + handled.size() + " were handled");
            Message m = consumer.receive(100);
            if (m == null) continue;
            if (body(m).equals(deadly)) {
                Faults.cut(connection);
                return true;
            }
            session.commit();
            handled.add(body(m));
        }
        connection.close();
        return false;
    }

    @Case void only_the_message_that_crashes_its_consumers_reaches_the_brokers_limit() throws Exception {
        Queue limited = new ActiveMQQueue("limited." + id);
        store(limited, numbers(0, 300));
        List<String> handled = new ArrayList<>();
        for (int crashes = 1; crashesOn(limited, "0", handled, 299, "jms.watchTopicAdvisories=false"); crashes++) {
            check(crashes <= 4, "it is never given up on");
            if (crashes > 2) continue;
            equal(300, waiting(limited).size(), "waiting after crash " + crashes);
            killLeader();
        }
        equal(List.of(numbers(1, 300)), handled, "handled");
        equal(List.of("0"), dead(), "dead letters");
    }

    @Case void only_the_message_that_crashes_its_consumers_reaches_the_clients_limit() throws Exception {
        store(queue, numbers(0, 100));
        List<String> handled = new ArrayList<>();
        for (int crashes = 1; crashesOn(queue, "5", handled, 99, "jms.redeliveryPolicy.maximumRedeliveries=1"); crashes++) {
            check(crashes <= 5, "it is never given up on");
        }
        equal(List.of("5"), dead(), "dead letters");
    }

    @Case void client_that_retries_nothing_gets_all_that_it_had_only_prefetched() throws Exception {
        store(queue, numbers(0, 500));
        Session session = transacted(join("jms.redeliveryPolicy.maximumRedeliveries=0"));
        MessageConsumer consumer = session.createConsumer(queue);
        List<String> handled = new ArrayList<>();
        for (boolean killed = false; handled.size() < 500; ) {
            Message m = consumer.receive(PATIENCE_MS);
            check(m != null, handled.size() + " of 500 were handled");
            check(!killed || m.getJMSRedelivered(), "a repeat has no flag");
            try {
                session.commit();
                handled.add(body(m));
            } catch (TransactionRolledBackException inDoubt) {
                continue;
            }
            if (handled.size() == 10) {
                killLeader();
                session.createProducer(queue); // a round trip, so that the client has noticed
                await("the repeats arrive", () -> ((ActiveMQMessageConsumer) consumer).getMessageSize() > 0);
                killed = true;
            }
        }
        equal(List.of(), dead(), "dead letters");
    }

    @Case void brokers_retries_reach_a_client_that_retries_nothing() throws Exception {
        Queue retried = new ActiveMQQueue("retry." + id);
        store(retried, "x");
        Session session = transacted(join("jms.redeliveryPolicy.maximumRedeliveries=0"));
        MessageConsumer consumer = session.createConsumer(retried);
        for (int nth = 1; nth <= 4; nth++) {
            expectDelivery(consumer, "x", nth);
            session.rollback();
        }
        await("it is a dead letter", () -> dead().equals(List.of("x")));
    }

    @Case void broker_keeps_its_id_and_name_across_leaders() throws Exception {
        String brokerId = join().getResourceManagerId();
        Matcher form = Pattern.compile("(\\d+)-(\\d+)-(\\d+):(\\d+)$").matcher(brokerId);
        check(form.find(), ".NET cannot read " + brokerId);
        Integer.parseInt(form.group(1));
        Long.parseLong(form.group(2));
        Short.parseShort(form.group(3));
        Short.parseShort(form.group(4));
        killLeader();
        equal(brokerId, join().getResourceManagerId(), "the id");
        equal("harbour", join().getBrokerName(), "the name");
    }

    @Case void transaction_over_two_clusters_has_a_branch_on_each() throws Exception {
        store(queue, "order");
        XASession from = xaSession(url()), to = xaSession("tcp://" + arguments.get(0));
        XAResource source = from.getXAResource(), target = to.getXAResource();
        check(!target.isSameRM(source), "two clusters pass for one");
        check(xaSession(url()).getXAResource().isSameRM(source), "one cluster passes for two");
        Branch taken = Branch.of(source, () -> expect(from.createConsumer(queue), "order"));
        Branch given = Branch.of(target, () -> send(to, queue, "order"));
        source.prepare(taken);
        target.prepare(given);
        source.commit(taken, false);
        target.commit(given, false);
        equal(List.of(), waiting(queue), "at the source");
        expect(auto(open("tcp://" + arguments.get(0))).createConsumer(queue), "order");
    }

    private XASession xaSession(String url) throws JMSException {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        closeLater(connection::close);
        connection.start();
        return connection.createXASession();
    }
}
