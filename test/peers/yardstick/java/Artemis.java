import jakarta.jms.CompletionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.util.function.Consumer;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Artemis's core client. Argument: HOST:PORT. */
final class Artemis extends Jms {
    /** Sends that do not wait need a confirmation window. The topology would lead the client through the delay. */
    private static final String OPTIONS = "?confirmationWindowSize=1048576&producerWindowSize=1048576&useTopologyForLoadBalancing=false";

    Artemis(String[] args) {
        super(new ActiveMQConnectionFactory("tcp://" + args[0] + OPTIONS));
    }

    @Override
    void sendWithoutWaiting(MessageProducer producer, Message message, Consumer<Exception> done) throws JMSException {
        producer.send(message, new CompletionListener() {
            @Override
            public void onCompletion(Message sent) {
                done.accept(null);
            }

            @Override
            public void onException(Message sent, Exception failure) {
                done.accept(failure);
            }
        });
    }
}
