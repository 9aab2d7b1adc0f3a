import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A JMS queue, with a connection for each producer and consumer. */
abstract class Jms implements Peer {
    private static final String QUEUE = "yardstick";

    private final ConnectionFactory factory;
    private final List<Connection> consumers = new ArrayList<>();

    Jms(ConnectionFactory factory) {
        this.factory = factory;
    }

    abstract void sendWithoutWaiting(MessageProducer producer, Message message, Consumer<Exception> done) throws JMSException;

    @Override
    public Producer producer(int window) throws JMSException {
        Connection connection = factory.createConnection();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue(QUEUE));
        return new Producer() {
            @Override
            public void send(byte[] body, Consumer<Exception> done) throws JMSException {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(body);
                if (window > 1) {
                    sendWithoutWaiting(producer, message, done);
                } else {
                    producer.send(message);
                    done.accept(null);
                }
            }

            @Override
            public void close() throws JMSException {
                connection.close();
            }
        };
    }

    @Override
    public void consume(Consumer<byte[]> deliver) throws JMSException {
        Connection connection = factory.createConnection();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        session.createConsumer(session.createQueue(QUEUE)).setMessageListener(message -> {
            try {
                byte[] body = new byte[(int) ((BytesMessage) message).getBodyLength()];
                ((BytesMessage) message).readBytes(body);
                deliver.accept(body);
            } catch (JMSException e) {
                Load.fail(e);
            }
        });
        connection.start();
        consumers.add(connection);
    }

    @Override
    public void setConsuming(boolean on) throws JMSException {
        for (Connection connection : consumers) {
            if (on) {
                connection.start();
            } else {
                connection.stop();
            }
        }
    }
}
