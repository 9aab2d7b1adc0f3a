import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.*;
import org.apache.activemq.command.MessageAck;
import org.apache.activemq.command.TransactionInfo;
import javax.jms.Message;

/** A broken connection tears no transaction, strands no message and makes no dead letter. ActiveMQ fails these. */
class Whole extends Fixture {
    private String url(String options) {
        return "failover:(tcp://" + openwire + ")?" + FAST_RETRY + options;
    }

    private List<String> waiting(Queue in) throws JMSException {
        return browse(auto(connect()).createBrowser(in));
    }

    @Case void commit_that_is_cut_after_its_acknowledgement_is_all_or_nothing() throws Exception {
        fill(queue, "order");
        Tap tap = new Tap(this, url("&jms.checkForDuplicates=false"));
        Session session = transacted(tap.connection);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "order");
        send(session, queue("out"), "torn");
        tap.cutBefore = command -> command instanceof TransactionInfo t && t.getType() == TransactionInfo.COMMIT_ONE_PHASE;
        refused(TransactionRolledBackException.class, "the commit", session::commit);
        equal(List.of(), waiting(queue("out")), "output");
        expect(consumer, "order");
        send(session, queue("out"), "invoice");
        session.commit();
        equal(List.of("invoice"), waiting(queue("out")), "output");
        equal(List.of(), waiting(queue), "input");
    }

    @Case void processed_message_whose_acknowledgement_was_lost_is_gone() throws Exception {
        fill(queue, "processed");
        Tap tap = new Tap(this, url(""));
        tap.lose = command -> command instanceof MessageAck ack && ack.isStandardAck();
        MessageConsumer consumer = auto(tap.connection).createConsumer(queue);
        expect(consumer, "processed");
        Faults.cutAndAwaitReconnect(tap.connection);
        eventually("the queue is empty", () -> waiting(queue).isEmpty());
        expectNothing(consumer);
        expectNothing(deadLetters());
    }

    @Case void message_that_awaits_its_individual_acknowledgement_comes_again() throws Exception {
        fill(queue, "done", "held");
        ActiveMQConnection connection = open(url(""));
        Session session = session(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "done").acknowledge();
        String heldId = expect(consumer, "held").getJMSMessageID();
        eventually("the acknowledgement is stored", () -> waiting(queue).size() == 1);
        Faults.cutAndAwaitReconnect(connection);
        Message again = expectDelivery(consumer, "held", 2);
        equal(heldId, again.getJMSMessageID(), "JMSMessageID");
        again.acknowledge();
        eventually("the queue is empty", () -> waiting(queue).isEmpty());
    }

    @Case void first_message_that_awaits_its_individual_acknowledgement_comes_again() throws Exception {
        fill(queue, "held");
        ActiveMQConnection connection = open(url(""));
        MessageConsumer consumer = session(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, "held");
        Faults.cutAndAwaitReconnect(connection);
        expectDelivery(consumer, "held", 2).acknowledge();
        eventually("the queue is empty", () -> waiting(queue).isEmpty());
    }

    @Case void rollback_that_a_failover_forces_is_not_held_against_the_message() throws Exception {
        fill(queue, "innocent");
        ActiveMQConnection connection = open(url("&jms.redeliveryPolicy.maximumRedeliveries=0"));
        Session session = transacted(connection);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "innocent");
        Faults.cutAndAwaitReconnect(connection);
        Thread.sleep(QUIET_MS); // nothing shows that the client has swallowed the repeat
        refused(TransactionRolledBackException.class, "the commit", session::commit);
        expect(consumer, "innocent");
        session.commit();
        expectNothing(deadLetters());
    }

    @Case void one_phase_consumer_goes_on_after_a_commit_that_the_client_failed_by_itself() throws Exception {
        fill(queue, "first");
        XAConnection connection = new ActiveMQXAConnectionFactory(url("")).createXAConnection();
        closeLater(connection::close);
        connection.start();
        XASession session = connection.createXASession();
        XAResource xa = session.getXAResource();
        MessageConsumer consumer = session.createConsumer(queue);
        Branch broken = Branch.of(xa, () -> {
            send(session, queue("out"), body(take(consumer)));
            Faults.cutAndAwaitReconnect((ActiveMQConnection) connection);
            Thread.sleep(2 * QUIET_MS); // nothing shows that the client has swallowed the repeat
        });
        // After this error a transaction manager does not call rollback.
        equal(XAException.XA_RBINTEGRITY, refused(XAException.class, "the commit", () -> xa.commit(broken, true)).errorCode, "error code");
        fill(queue, "second");
        eventually("both are moved", () -> {
            try {
                xa.commit(Branch.of(xa, () -> {
                    Message m = consumer.receive(100);
                    if (m != null) send(session, queue("out"), body(m));
                }), true);
            } catch (XAException rolledBack) {
                return false;
            }
            return waiting(queue).isEmpty();
        });
        equal(List.of("first", "second"), waiting(queue("out")), "output");
    }

    @Case void copy_that_the_client_redelivers_from_memory_does_not_block_it_once_another_consumer_has_had_it() throws Exception {
        fill(queue, "taken");
        ActiveMQConnection connection = open("failover:(tcp://" + openwire + ")?jms.redeliveryPolicy.maximumRedeliveries=-1"
                + "&jms.redeliveryPolicy.initialRedeliveryDelay=700&jms.redeliveryPolicy.redeliveryDelay=100");
        Session session = transacted(connection);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "taken");
        MessageConsumer other = consumer(queue("q?consumer.priority=9"));
        session.rollback();
        Faults.cutAndAwaitReconnect(connection);
        expect(other, "taken");
        other.close();
        fill(queue, "next");
        List<String> committed = new ArrayList<>();
        eventually("the next message is committed", () -> {
            Message m = consumer.receive(100);
            try {
                session.commit();
                if (m != null) committed.add(body(m));
            } catch (TransactionRolledBackException expected) {
                return false;
            }
            return !committed.isEmpty();
        });
        equal(List.of("next"), committed, "committed");
    }

    @Case void closing_a_session_counts_nothing_against_what_another_of_its_consumers_only_prefetched() throws Exception {
        fill(queue("idle"), "unread");
        for (int i = 0; i < 3; i++) {
            Session session = auto(connect());
            ActiveMQMessageConsumer idle = (ActiveMQMessageConsumer) session.createConsumer(queue("idle"));
            eventually("it is prefetched", () -> idle.getMessageSize() == 1);
            send(session, queue, "read");
            expect(session.createConsumer(queue), "read");
            session.close();
        }
        check(expect(consumer(queue("idle")), "unread").getIntProperty("JMSXDeliveryCount") <= 2, "it was counted");
    }
}
