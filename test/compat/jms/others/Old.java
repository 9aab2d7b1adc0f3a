import java.util.*;
import javax.jms.*;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** What an application does with a client from years ago. The one further argument is the wire version that it speaks. */
public class Old extends Scenario {
    public static void main(String[] args) {
        run(Old.class, args);
    }

    @Case void messages_keep_their_properties_in_both_encodings() throws Exception {
        for (boolean tight : new boolean[] {true, false}) {
            org.apache.activemq.ActiveMQConnection connection = open(url().replaceAll("(:\\d+)", "$1?wireFormat.tightEncodingEnabled=" + tight));
            equal(Integer.valueOf(arguments.get(0)), connection.getProtocolVersion(), "wire version");
            Session session = auto(connection);
            TemporaryQueue replies = session.createTemporaryQueue();
            MapMessage request = session.createMapMessage();
            request.setString("name", "Åse");
            request.setLongProperty("n", 7);
            request.setJMSReplyTo(replies);
            session.createProducer(queue).send(request);
            MapMessage got = (MapMessage) take(session.createConsumer(queue, "n = 7"));
            send(session, got.getJMSReplyTo(), got.getString("name"));
            expect(session.createConsumer(replies), "Åse");
            connection.close();
        }
    }

    @Case void message_that_keeps_failing_is_a_dead_letter() throws Exception {
        store(queue, "poison");
        Session session = transacted(join(FAST_RETRY, "jms.redeliveryPolicy.maximumRedeliveries=1"));
        MessageConsumer consumer = session.createConsumer(queue);
        for (int i = 0; i < 2; i++) {
            expect(consumer, "poison");
            session.rollback();
        }
        await("it is a dead letter", () -> dead().equals(List.of("poison")));
    }

    @Case void subscription_and_prepared_branch_outlive_the_leader() throws Exception {
        MessageConsumer subscriber = auto(join("jms.clientID=" + id)).createDurableSubscriber(topic, "d");
        XAConnection connection = new ActiveMQXAConnectionFactory(url()).createXAConnection();
        closeLater(connection::close);
        XASession session = connection.createXASession();
        XAResource xa = session.getXAResource();
        Branch branch = Branch.of(xa, () -> send(session, topic, "news"));
        xa.prepare(branch);
        killLeader();
        check(branch.listedByRecover(xa), "recover does not list the branch");
        xa.commit(branch, false);
        equal("news", body(subscriber.receive(PATIENCE_MS)), "body");
        expectNothing(subscriber);
    }
}
