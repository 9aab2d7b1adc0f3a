import java.util.List;
import java.util.Map;
import javax.management.ObjectName;
import org.jolokia.client.J4pClient;
import org.jolokia.client.exception.J4pRemoteException;
import org.jolokia.client.request.*;

/** Does an operator's everyday work through Jolokia's own client, by GET and then by POST. */
public class Operator {
    static final String BROKER = "org.apache.activemq:type=Broker,brokerName=amq-7";
    static J4pClient client;
    static String method;

    static String queue(String name) {
        return BROKER + ",destinationType=Queue,destinationName=" + name;
    }

    static void expect(Object got, Object want) {
        if (!String.valueOf(got).equals(String.valueOf(want))) throw new AssertionError(method + ": got " + got + ", want " + want);
    }

    static <T> T read(String bean, String attribute) throws Exception {
        J4pReadResponse response = client.execute(new J4pReadRequest(bean, attribute), method);
        return response.getValue();
    }

    static <T> T exec(String bean, String operation, Object... arguments) throws Exception {
        J4pExecResponse response = client.execute(new J4pExecRequest(bean, operation, arguments), method);
        return response.getValue();
    }

    static List<ObjectName> search(String pattern) throws Exception {
        J4pSearchResponse response = client.execute(new J4pSearchRequest(pattern), method);
        return response.getObjectNames();
    }

    static void look() throws Exception {
        J4pVersionResponse version = client.execute(new J4pVersionRequest(), method);
        expect(version.getProduct(), "ferry");
        expect(read(BROKER, "BrokerName"), "amq-7");
        expect(read(BROKER + ",service=Health", "CurrentStatus"), "Good");
        expect(read(BROKER + ",destinationType=Topic,destinationName=prices", "EnqueueCount"), 1);
        expect(exec(BROKER + ",connector=clientConnectors,connectorName=stomp", "connectionCount"), 2);

        J4pReadResponse sizes = client.execute(new J4pReadRequest(queue("*"), "QueueSize", "ConsumerCount"), method);
        expect(sizes.getValue(new ObjectName(queue("orders")), "QueueSize"), 3);
        expect(sizes.getValue(new ObjectName(queue("idle")), "ConsumerCount"), 1);
        expect(read(search(BROKER + ",endpoint=Consumer,clientId=till,*").get(0).toString(), "DestinationName"), "idle");
        List<Map<String, String>> offline = read(BROKER, "InactiveDurableTopicSubscribers");
        expect(read(offline.get(0).get("objectName"), "PendingQueueSize"), 1);

        J4pListResponse list = client.execute(new J4pListRequest(new ObjectName(queue("orders"))), method);
        Map<String, Map<String, Map<String, Object>>> described = list.getValue();
        expect(described.get("attr").get("QueueSize").get("type"), "long");
        try {
            read(queue("absent"), "QueueSize");
            throw new AssertionError("a queue that does not exist was read");
        } catch (J4pRemoteException e) {
            expect(e.getStatus() + " " + e.getErrorType(), "404 javax.management.InstanceNotFoundException");
        }
    }

    static void change() throws Exception {
        String work = queue("a/b!c"), parked = queue("parked");
        exec(BROKER, "addQueue", "a/b!c");
        String id = exec(work, "sendTextMessage(java.lang.String)", "by hand");
        expect(exec(queue("orders"), "copyMatchingMessagesTo(java.lang.String,java.lang.String)", "n <> '0'", "a/b!c"), 2);
        List<Map<String, Object>> messages = exec(work, "browse()");
        expect(messages.get(0).get("Text") + " " + ((Map<?, ?>) messages.get(2).get("StringProperties")).get("n"), "by hand 2");
        expect(exec(work, "moveMessageTo", id, "parked"), true);
        expect(exec(work, "removeMatchingMessages(java.lang.String)", "n = '1'"), 1);
        exec(work, "pause");
        expect(read(work, "Paused"), true);
        exec(work, "resume");
        expect(read(work, "EnqueueCount") + " " + read(work, "ProducerCount") + " " + read(work, "AverageEnqueueTime"), "3 0 0");
        exec(work, "resetStatistics");
        expect(read(work, "EnqueueCount") + " " + read(work, "QueueSize"), "0 1");

        List<J4pResponse<J4pRequest>> bulk = client.execute(List.<J4pRequest>of(
            new J4pReadRequest(parked, "QueueSize"), new J4pExecRequest(parked, "purge"), new J4pReadRequest(parked, "QueueSize")));
        expect(bulk.get(0).getValue() + " " + bulk.get(2).getValue(), "1 0");
        exec(BROKER, "removeQueue", "a/b!c");
        expect(search(work).size(), 0);
    }

    public static void main(String[] arguments) throws Exception {
        client = J4pClient.url(arguments[0]).user("admin").password("sesame").socketTimeout(60_000).build();
        for (String each : List.of("GET", "POST")) {
            method = each;
            look();
            change();
        }
        exec(BROKER, "destroyDurableSubscriber", "shop", "all");
        expect(Operator.<List<?>>read(BROKER, "InactiveDurableTopicSubscribers").size(), 0);
        exec(BROKER, "resetStatistics");
        expect(read(BROKER, "TotalEnqueueCount") + " " + read(BROKER, "TotalMessageCount"), "0 3");
        System.out.println("all done");
    }
}
