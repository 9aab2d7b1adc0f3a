import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.util.function.Consumer;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;

/** ActiveMQ Classic's client with its defaults, for ActiveMQ and for ferry. Argument: HOST:PORT[,HOST:PORT...]. */
final class Classic extends Jms {
    Classic(String[] args) {
        super(new ActiveMQConnectionFactory("failover:(tcp://" + args[0].replace(",", ",tcp://") + ")"));
    }

    @Override
    void sendWithoutWaiting(MessageProducer producer, Message message, Consumer<Exception> done) throws JMSException {
        ((ActiveMQMessageProducer) producer).send(message, new AsyncCallback() {
            @Override
            public void onSuccess() {
                done.accept(null);
            }

            @Override
            public void onException(JMSException failure) {
                done.accept(failure);
            }
        });
    }
}
