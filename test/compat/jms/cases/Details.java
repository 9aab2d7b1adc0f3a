import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;

/** Small habits of ActiveMQ that applications have come to rely on. */
class Details extends Fixture {
    @Case void disabled_timestamp_stays_zero_and_the_broker_adds_its_own_times() throws Exception {
        long before = System.currentTimeMillis();
        Session session = auto(connect());
        MessageProducer producer = session.createProducer(queue);
        producer.setDisableMessageTimestamp(true);
        producer.send(text(session, "timeless"));
        ActiveMQMessage message = (ActiveMQMessage) expect(consumer(queue), "timeless");
        equal(0L, message.getJMSTimestamp(), "JMSTimestamp");
        long in = message.getBrokerInTime(), out = message.getBrokerOutTime();
        check(before <= in && in <= out && out <= System.currentTimeMillis(), "in at " + in + " and out at " + out);
    }

    @Case void message_names_the_transaction_that_sent_it() throws Exception {
        fill(queue, "in a transaction");
        Message message = expect(consumer(queue), "in a transaction");
        check(String.valueOf(message.getStringProperty("JMSXProducerTXID")).startsWith("TX:ID:"), "no JMSXProducerTXID");
        auto(connect()).createProducer(queue("on")).send(message);
        equal(null, expect(consumer(queue("on")), "in a transaction").getStringProperty("JMSXProducerTXID"), "sent on outside one");
    }

    @Case void destination_with_a_consumer_cannot_be_destroyed() throws Exception {
        ActiveMQConnection connection = connect();
        Destination[][] pairs = {{queue, queue}, {queue("w.x"), queue("w.>")}, {topic, topic}, {topic("w.x"), topic("w.*")}};
        for (Destination[] pair : pairs) {
            Session session = auto(connection);
            send(session, pair[0], "makes it exist");
            session.createConsumer(pair[1]);
            refused(JMSException.class, "destroying " + pair[0], () -> connection.destroyDestination((ActiveMQDestination) pair[0]));
            session.close();
            connection.destroyDestination((ActiveMQDestination) pair[0]);
        }
    }

    @Case void durable_no_local_subscriber_gets_what_a_later_connection_with_its_id_published() throws Exception {
        ActiveMQConnection first = connect("jms.clientID=" + id);
        auto(first).createDurableSubscriber(topic, "d", null, true).close();
        send(auto(first), topic, "own");
        first.close();
        ActiveMQConnection later = connect("jms.clientID=" + id);
        send(auto(later), topic, numbers(0, 10));
        later.close();
        expect(auto(connect("jms.clientID=" + id)).createDurableSubscriber(topic, "d", null, true), numbers(0, 10));
    }

    @Case void new_groups_go_to_the_consumer_with_the_fewest() throws Exception {
        Session session = auto(connect());
        MessageProducer producer = session.createProducer(queue);
        MessageConsumer busy = consumer(queue);
        for (String group : List.of("a", "b")) producer.send(text(session, group, "JMSXGroupID", group));
        expect(busy, "a", "b");
        MessageConsumer newcomer = consumer(queue);
        for (String group : List.of("c", "d")) producer.send(text(session, group, "JMSXGroupID", group));
        check(expect(newcomer, "c", "d").getBooleanProperty("JMSXGroupFirstForConsumer"), "not marked as the first");
    }

    @Case void message_after_the_end_of_a_group_starts_it_anew() throws Exception {
        Session session = auto(connect());
        MessageProducer producer = session.createProducer(queue);
        List<MessageConsumer> consumers = new ArrayList<>();
        for (int i = 0; i < 2; i++) consumers.add(auto(connect("jms.prefetchPolicy.all=1")).createConsumer(queue));
        int[] sequences = {0, 0, -1, 0, 0};
        for (int i = 0; i < sequences.length; i++) producer.send(text(session, "" + i, "JMSXGroupID", "g", "JMSXGroupSeq", sequences[i]));
        Map<String, Boolean> first = new TreeMap<>();
        eventually("all arrive", () -> {
            for (MessageConsumer consumer : consumers) {
                Message m = consumer.receiveNoWait();
                if (m != null) first.put(body(m), m.getBooleanProperty("JMSXGroupFirstForConsumer"));
            }
            return first.size() == sequences.length;
        });
        equal(List.of(true, false, false, true, false), List.copyOf(first.values()), "JMSXGroupFirstForConsumer");
    }
}
