import jakarta.jms.*;
import java.util.concurrent.Callable;
import org.apache.activemq.ActiveMQConnectionFactory;

/** What the programs of these tests share. */
final class Common {
    static final long PATIENCE = 90_000;

    static Connection connect(String url, String clientId) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("app", "secret", url).createConnection();
        if (clientId != null) connection.setClientID(clientId);
        connection.start();
        return connection;
    }

    static Session session(Connection connection) throws JMSException {
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static void eventually(String what, Callable<Boolean> holds) throws Exception {
        for (long deadline = System.currentTimeMillis() + PATIENCE; !holds.call(); Thread.sleep(20)) {
            if (System.currentTimeMillis() > deadline) throw new AssertionError("never: " + what);
        }
    }

    static void equal(Object expected, Object actual) {
        if (!java.util.Objects.equals(expected, actual)) throw new AssertionError("expected " + expected + ", got " + actual);
    }

    /** Has the test do something, and waits until it has. */
    static void ask(String step) throws Exception {
        System.out.println("step " + step);
        System.in.read();
    }
}
