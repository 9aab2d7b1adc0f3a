import java.util.concurrent.atomic.LongAdder;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Threads that each have a connection and send persistent 1 KiB messages to one queue, each waiting for its confirmation.
 * Arguments: URL THREADS SECONDS. It warms up for half as long, and prints "rate=" and the messages a second.
 */
public final class Senders {
    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ActiveMQConnectionFactory(args[0]);
        long millis = Long.parseLong(args[2]) * 1000;
        LongAdder confirmed = new LongAdder();
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            Session session = factory.createConnection().createSession(false, Session.AUTO_ACKNOWLEDGE);
            new Thread(() -> send(session, confirmed)).start();
        }
        Thread.sleep(millis / 2);
        long before = confirmed.sum(), start = System.nanoTime();
        Thread.sleep(millis);
        System.out.println("rate=" + (confirmed.sum() - before) * 1e9 / (System.nanoTime() - start));
        Runtime.getRuntime().halt(0);
    }

    private static void send(Session session, LongAdder confirmed) {
        try {
            MessageProducer producer = session.createProducer(session.createQueue("bench"));
            producer.setDeliveryMode(DeliveryMode.PERSISTENT);
            for (byte[] body = new byte[1024]; ; confirmed.increment()) {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(body);
                producer.send(message);
            }
        } catch (JMSException e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
