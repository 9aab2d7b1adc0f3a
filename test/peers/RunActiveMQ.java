import org.apache.activemq.broker.BrokerService;

/** Runs one broker on KahaDB as it is shipped, which syncs each write. Arguments: DATA_DIR PORT. */
public final class RunActiveMQ {
    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectory(args[0]);
        broker.setUseJmx(false);
        broker.addConnector("tcp://127.0.0.1:" + args[1]);
        broker.start();
        System.out.println("ready");
        broker.waitUntilStopped();
    }
}
