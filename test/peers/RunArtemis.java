import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** Runs the broker that the URL of a broker.xml describes. */
public final class RunArtemis {
    public static void main(String[] args) throws Exception {
        new EmbeddedActiveMQ().setConfigResourcePath(args[0]).start();
        Thread.currentThread().join();
    }
}
