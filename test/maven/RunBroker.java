import java.io.OutputStream;
import java.net.URI;
import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;

/** Runs ActiveMQ from a configuration URI until standard input ends, so that it cannot outlive its test. */
public class RunBroker {
    public static void main(String[] args) {
        try {
            BrokerService broker = BrokerFactory.createBroker(new URI(args[0]), true);
            broker.waitUntilStarted();
            System.out.println("the broker serves");
            System.in.transferTo(OutputStream.nullOutputStream());
            broker.stop();
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }
}
