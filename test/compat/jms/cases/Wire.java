import java.util.concurrent.atomic.AtomicReference;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

/** URLs, wire format options and connection identity. */
class Wire extends Fixture {
    /** Trades messages both ways with a default client, so the broker must re-encode for each side. */
    private void exchange(Connection connection) throws Exception {
        Session unusual = transacted(connection), usual = transacted(connect());
        pass(unusual, usual);
        pass(usual, unusual);
        connection.close();
    }

    private void pass(Session from, Session to) throws Exception {
        MessageProducer producer = from.createProducer(queue);
        for (String body : numbers(0, 3)) {
            Message message = text(from, body, "big", 1L << 40);
            message.setJMSCorrelationID("r\u00e9f-" + body);
            message.setJMSReplyTo(topic);
            producer.send(message);
        }
        from.commit();
        MessageConsumer consumer = to.createConsumer(queue);
        Message last = expect(consumer, numbers(0, 3));
        equal(1L << 40, last.getObjectProperty("big"), "property");
        equal("r\u00e9f-2", last.getJMSCorrelationID(), "JMSCorrelationID");
        equal(topic, last.getJMSReplyTo(), "JMSReplyTo");
        to.commit();
        consumer.close();
    }

    @Case void tcp_and_nio_urls_exchange_messages() throws Exception {
        ActiveMQConnection connection = connect();
        eventually("the broker tells its name", () -> connection.getBrokerName() != null);
        exchange(connection);
        exchange(open("nio://" + openwire));
    }

    @Case void tight_and_loose_encoding_with_cache_on_and_off() throws Exception {
        for (boolean tight : new boolean[] {true, false}) {
            for (boolean cache : new boolean[] {true, false}) {
                exchange(connect("wireFormat.tightEncodingEnabled=" + tight, "wireFormat.cacheEnabled=" + cache));
            }
        }
    }

    @Case void client_asking_for_no_size_prefix_is_served() throws Exception {
        exchange(connect("wireFormat.sizePrefixDisabled=true"));
        exchange(connect("wireFormat.sizePrefixDisabled=true", "wireFormat.tightEncodingEnabled=false"));
    }

    @Case void older_wire_versions_9_to_11() throws Exception {
        for (int version = 9; version <= 11; version++) exchange(connect("wireFormat.version=" + version));
    }

    @Case void small_marshalling_cache_wraps_without_mixing_up_values() throws Exception {
        Session session = auto(connect("wireFormat.cacheSize=128"));
        MessageConsumer consumer = session.createConsumer(topic);
        MessageProducer producer = session.createProducer(topic);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (int i = 0; i < 400; i++) {
            Message message = text(session, "" + i);
            message.setJMSReplyTo(queue("reply" + i % 150));
            producer.send(message);
        }
        for (int i = 0; i < 400; i++) equal(queue("reply" + i % 150), expect(consumer, "" + i).getJMSReplyTo(), "JMSReplyTo");
    }

    @Case void idle_connection_is_kept_alive() throws Exception {
        Connection connection = connect("wireFormat.maxInactivityDuration=1500", "wireFormat.maxInactivityDurationInitalDelay=1000");
        AtomicReference<JMSException> failure = new AtomicReference<>();
        connection.setExceptionListener(failure::set);
        Thread.sleep(4000);
        equal(null, failure.get(), "connection failure while idle");
        exchange(connection);
    }

    @Case void duplicate_client_id_is_refused_until_its_owner_leaves() throws Exception {
        Connection owner = connect("jms.clientID=" + id);
        refused(InvalidClientIDException.class, "second use of a client id", () -> connect("jms.clientID=" + id));
        exchange(owner);
        exchange(connect("jms.clientID=" + id));
    }
}
