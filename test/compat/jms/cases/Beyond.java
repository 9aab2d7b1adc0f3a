import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

/** What ferry promises beyond the behaviour it shares with ActiveMQ. */
class Beyond extends Fixture {
    private static final String EMOJI = "lift-off \ud83d\ude80";

    @Case void emoji_cross_between_jms_and_stomp_in_bodies_and_properties() throws Exception {
        Stomp stomp = connectStomp();
        stomp.subscribe("/queue/" + queue.getQueueName());
        for (String option : new String[] {"jms.useCompression=false", "jms.useCompression=true"}) {
            Session session = auto(connect(option));
            session.createProducer(queue).send(text(session, EMOJI, "mood", EMOJI));
            Stomp.Frame frame = stomp.take();
            equal(EMOJI, frame.text(), "body for STOMP");
            equal(EMOJI, frame.headers().get("mood"), "header for STOMP");
        }
        stomp.send("/queue/" + queue("back").getQueueName(), EMOJI.getBytes(UTF_8), "mood:" + EMOJI, "correlation-id:" + EMOJI);
        Message message = expect(consumer(queue("back")), EMOJI);
        equal(EMOJI, message.getStringProperty("mood"), "property for JMS");
        equal(EMOJI, message.getJMSCorrelationID(), "JMSCorrelationID");
    }

    @Case void browser_reaches_any_depth_with_any_prefetch() throws Exception {
        fill(queue, numbers(0, 600));
        for (int mode : new int[] {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED}) {
            Session session = session(connect("jms.prefetchPolicy.all=100"), mode);
            equal(List.of(numbers(0, 600)), browse(session.createBrowser(queue)), "browsed in mode " + mode);
        }
        fill(queue("pulled"), numbers(0, 3));
        equal(List.of(numbers(0, 3)), browse(auto(connect("jms.prefetchPolicy.all=0")).createBrowser(queue("pulled"))), "no prefetch");
    }

    @Case void unacknowledged_message_is_flagged_even_if_a_later_one_was_acknowledged() throws Exception {
        fill(queue, "left", "done", "unseen");
        Session session = session(connect(), org.apache.activemq.ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        expect(session.createConsumer(queue), "left", "done").acknowledge();
        session.close();
        MessageConsumer next = consumer(queue);
        expectDelivery(next, "left", 2);
        expectDelivery(next, "unseen", 1);
    }

    @Case void scheduled_repeats_are_not_taken_for_duplicates_by_a_failover_client() throws Exception {
        Session session = auto(connectWithFailover());
        MessageConsumer consumer = session.createConsumer(queue);
        session.createProducer(queue).send(text(session, "tick", "AMQ_SCHEDULED_PERIOD", 50L, "AMQ_SCHEDULED_REPEAT", 2));
        expect(consumer, "tick", "tick", "tick");
    }

    @Case void message_that_expires_in_the_clients_buffer_is_dead_lettered() throws Exception {
        Session session = auto(connect());
        MessageConsumer consumer = session.createConsumer(queue);
        Message stale = text(session, "stale");
        session.createProducer(queue).send(stale, DeliveryMode.NON_PERSISTENT, 4, 300);
        send(session, queue, "fresh");
        eventually("it expires", () -> System.currentTimeMillis() > stale.getJMSExpiration());
        expect(consumer, "fresh");
        expect(deadLetters(), "stale");
    }

    @Case void advisories_reach_a_consumer_that_pulls() throws Exception {
        ActiveMQConnection connection = connect("jms.prefetchPolicy.all=0", "jms.watchTopicAdvisories=false");
        Session session = auto(connection);
        MessageConsumer advisories = session.createConsumer(session.createTopic("ActiveMQ.Advisory.Consumer.>"));
        consumer(queue);
        take(advisories);
        connect().getDestinationSource().stop();
    }

    @Case void old_wire_version_is_refused_by_name() throws Exception {
        JMSException refusal = refused(JMSException.class, "version 1", () -> connect("wireFormat.version=1"));
        check(refusal.getMessage().contains("versions 6 to 12"), "unclear refusal: " + refusal);
    }
}
