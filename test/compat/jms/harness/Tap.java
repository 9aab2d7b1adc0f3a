import java.io.IOException;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;
import java.util.function.Predicate;
import javax.jms.JMSException;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.FlushCommand;
import org.apache.activemq.transport.*;

/** A connection whose commands a case can lose, or break the socket ahead of. */
final class Tap {
    final ActiveMQConnection connection;
    volatile Predicate<Object> lose = command -> false;
    /** Used up by the first request that it matches. */
    volatile Predicate<Object> cutBefore = command -> false;

    Tap(Fixture fixture, String url) throws JMSException {
        CountDownLatch interrupted = new CountDownLatch(1);
        connection = (ActiveMQConnection) new ActiveMQConnectionFactory(url) {
            @Override
            protected Transport createTransport() throws JMSException {
                return new TransportFilter(super.createTransport()) {
                    @Override
                    public void oneway(Object command) throws IOException {
                        super.oneway(lose.test(command) ? new FlushCommand() : command); // a lost command has used up its number too
                    }

                    @Override
                    public Object request(Object command) throws IOException {
                        intercept(command);
                        return super.request(command);
                    }

                    @Override
                    public Object request(Object command, int timeout) throws IOException {
                        intercept(command);
                        return super.request(command, timeout);
                    }

                    private void intercept(Object command) throws IOException {
                        if (!cutBefore.test(command)) return;
                        cutBefore = other -> false;
                        narrow(Socket.class).close();
                        try {
                            interrupted.await();
                        } catch (InterruptedException e) {
                            throw new IOException(e);
                        }
                    }
                };
            }
        }.createConnection();
        connection.addTransportListener(new DefaultTransportListener() {
            @Override
            public void transportInterupted() {
                interrupted.countDown();
            }
        });
        fixture.closeLater(connection::close);
        connection.start();
    }
}
