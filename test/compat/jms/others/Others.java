import jakarta.jms.*;
import java.util.*;
import org.apache.activemq.transport.stomp.StompConnection;
import org.apache.activemq.transport.stomp.StompFrame;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The Java clients of the other protocols: Qpid JMS, and ActiveMQ's STOMP client. */
public class Others extends Scenario {
    public static void main(String[] args) {
        run(Others.class, args);
    }

    private Connection qpid(String options) throws JMSException {
        String url = "failover:(amqp://" + String.join(",amqp://", nodes) + ")?failover.maxReconnectDelay=100" + options;
        Connection connection = new JmsConnectionFactory(url).createConnection();
        closeLater(connection);
        connection.start();
        return connection;
    }

    @Case void qpid_consumer_that_closes_counts_nothing_against_what_it_prefetched() throws Exception {
        store(queue, numbers(0, 10));
        Session session = auto(qpid("&jms.redeliveryPolicy.maxRedeliveries=5"));
        for (String body : numbers(0, 10)) {
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue.getQueueName()));
            expectDelivery(consumer, body, 1);
            consumer.close();
        }
    }

    @Case void qpid_rollback_and_close_count_once() throws Exception {
        store(queue, "failing", "unseen");
        Session session = transacted(qpid(""));
        for (int nth = 1; nth <= 3; nth++) {
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue.getQueueName()));
            expectDelivery(consumer, "failing", nth);
            session.rollback();
            consumer.close();
        }
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue.getQueueName()));
        expectDelivery(consumer, "failing", 4);
        expectDelivery(consumer, "unseen", 1);
    }

    @Case void qpid_session_that_closes_has_what_it_received_flagged() throws Exception {
        store(queue, "seen");
        for (int mode : new int[] {Session.CLIENT_ACKNOWLEDGE, 101 /* individual */}) {
            Session session = session(qpid(""), mode);
            Message m = expect(session.createConsumer(session.createQueue(queue.getQueueName())), "seen");
            equal(mode != Session.CLIENT_ACKNOWLEDGE, m.getJMSRedelivered(), "JMSRedelivered");
            session.close();
        }
        check(expect(auto(join()).createConsumer(queue), "seen").getJMSRedelivered(), "no flag");
    }

    @Case void qpid_transactions_move_each_message_once_while_leaders_die() throws Exception {
        store(queue, numbers(0, 100));
        Session session = transacted(qpid("&jms.redeliveryPolicy.maxRedeliveries=1"));
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue.getQueueName()));
        MessageProducer producer = session.createProducer(session.createQueue(id + ".out"));
        int[] received = {0};
        await("all are moved", () -> {
            for (Message m; (m = consumer.receive(100)) != null; ) {
                producer.send(session.createTextMessage(body(m)));
                if (++received[0] == 10 || received[0] == 30) killLeader();
                try {
                    session.commit();
                } catch (TransactionRolledBackException expected) {
                    break;
                }
            }
            return waiting(queue).isEmpty();
        });
        expectEachOnce(queue("out"), 100);
        equal(List.of(), dead(), "dead letters");
    }

    @Case void stomp_client_sends_and_acknowledges_in_transactions() throws Exception {
        String[] leader = join().getTransport().getRemoteAddress().replaceAll(".*/", "").split(":");
        StompConnection stomp = new StompConnection();
        stomp.open(leader[0], Integer.parseInt(leader[1]));
        closeLater(stomp::close);
        stomp.connect("", "");
        String destination = "/queue/" + queue.getQueueName();
        stomp.begin("sending");
        for (String body : numbers(0, 3)) stomp.send(destination, body, "sending", null);
        stomp.commit("sending");
        stomp.subscribe(destination, "client");
        stomp.begin("receiving");
        for (String body : numbers(0, 3)) {
            StompFrame frame = stomp.receive(PATIENCE_MS);
            equal(body, frame.getBody(), "body");
            stomp.ack(frame, "receiving");
        }
        stomp.commit("receiving");
        await("the queue is empty", () -> waiting(queue).isEmpty());
    }
}
