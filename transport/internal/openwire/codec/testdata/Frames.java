import java.util.*;
import org.apache.activemq.command.*;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.openwire.OpenWireFormatFactory;
import org.apache.activemq.util.ByteSequence;

/**
 * Prints frames.txt: what ActiveMQ's own marshallers make of each command.
 * Run: java -cp '/usr/share/activemq/lib/*' Frames.java > frames.txt
 */
class Frames {
    static final String TEXT = "na\u00efve \ud83d\ude80 nul\u0000";
    static final ConnectionId CONNECTION = new ConnectionId("ID:host-1-2-1:1");
    static final SessionId SESSION = new SessionId(CONNECTION, -1);
    static final ProducerId PRODUCER = new ProducerId(new SessionId(CONNECTION, 2), 3);
    static final ConsumerId CONSUMER = new ConsumerId(SESSION, 70_000);
    static final ActiveMQQueue QUEUE = new ActiveMQQueue("orders");

    public static void main(String[] args) throws Exception {
        print("offer", 12, false, ((OpenWireFormat) new OpenWireFormatFactory().createWireFormat()).getPreferedWireFormatInfo());
        for (var entry : samples().entrySet()) {
            boolean versioned = List.of("text", "consumer", "ack").contains(entry.getKey());
            for (int version = versioned ? 9 : 12; version <= 12; version++) {
                print(entry.getKey(), version, false, entry.getValue());
                print(entry.getKey(), version, true, entry.getValue());
            }
        }
    }

    static void print(String name, int version, boolean tight, Object command) throws Exception {
        OpenWireFormat format = new OpenWireFormat(version);
        format.setTightEncodingEnabled(tight);
        ByteSequence frame = format.marshal(command);
        System.out.println(name + " " + version + " " + (tight ? "tight " : "loose ")
                + HexFormat.of().formatHex(frame.data, frame.offset, frame.offset + frame.length));
    }

    static Map<String, Object> samples() throws Exception {
        Map<String, Object> all = new LinkedHashMap<>();
        for (boolean compress : new boolean[] {false, true}) messages(all, compress);

        ConnectionInfo connection = new ConnectionInfo(CONNECTION);
        connection.setCommandId(7);
        connection.setResponseRequired(true);
        connection.setClientId("client");
        connection.setUserName("user");
        connection.setPassword("secret");
        connection.setFailoverReconnect(true);
        connection.setBrokerPath(new BrokerId[] {new BrokerId("b")});
        all.put("connection", connection);
        all.put("session", new SessionInfo(SESSION));

        ProducerInfo producer = new ProducerInfo(PRODUCER);
        producer.setDestination(new ActiveMQTempTopic("t:1"));
        producer.setWindowSize(8192);
        all.put("producer", producer);
        all.put("producer-ack", new ProducerAck(PRODUCER, 1030));

        ConsumerInfo consumer = new ConsumerInfo(CONSUMER);
        consumer.setDestination(new ActiveMQTopic("prices.>"));
        consumer.setPrefetchSize(100);
        consumer.setSelector("a > 1");
        consumer.setSubscriptionName("sub");
        consumer.setNoLocal(true);
        consumer.setPriority((byte) -2);
        all.put("consumer", consumer);
        all.put("remove", consumer.createRemoveCommand());

        MessagePull pull = new MessagePull();
        pull.configure(consumer);
        pull.setTimeout(-1);
        all.put("pull", pull);
        ConsumerControl control = new ConsumerControl();
        control.setConsumerId(CONSUMER);
        control.setPrefetch(5);
        all.put("consumer-control", control);

        MessageDispatch dispatch = new MessageDispatch();
        dispatch.setConsumerId(CONSUMER);
        dispatch.setDestination(QUEUE);
        dispatch.setMessage((Message) all.get("bytes"));
        dispatch.setRedeliveryCounter(2);
        all.put("dispatch", dispatch);
        MessageAck ack = new MessageAck(dispatch, MessageAck.POISON_ACK_TYPE, 3);
        ack.setTransactionId(new LocalTransactionId(CONNECTION, 1L << 40));
        ack.setPoisonCause(new Throwable("why"));
        all.put("ack", ack);

        XATransactionId xid = new XATransactionId();
        xid.setFormatId(-5);
        xid.setGlobalTransactionId(new byte[] {1, 2});
        xid.setBranchQualifier(new byte[0]);
        all.put("prepare", new TransactionInfo(CONNECTION, xid, TransactionInfo.PREPARE));
        all.put("recovered", new DataArrayResponse(new DataStructure[] {xid}));
        all.put("vote", new IntegerResponse(3));
        all.put("exception", new ExceptionResponse(new javax.jms.InvalidSelectorException(TEXT)));
        ConnectionError error = new ConnectionError();
        error.setException(new java.io.IOException());
        all.put("error", error);
        RemoveSubscriptionInfo unsubscribe = new RemoveSubscriptionInfo();
        unsubscribe.setSubscriptionName("sub");
        all.put("unsubscribe", unsubscribe);
        ConnectionControl members = new ConnectionControl();
        members.setConnectedBrokers("tcp://a:1,tcp://b:2");
        members.setReconnectTo(null);
        all.put("members", members);
        BrokerInfo broker = new BrokerInfo();
        broker.setBrokerId(new BrokerId("b"));
        broker.setBrokerName("name");
        all.put("broker", broker);
        all.put("keep-alive", new KeepAliveInfo());
        all.put("shutdown", new ShutdownInfo());
        return all;
    }

    static void messages(Map<String, Object> all, boolean compress) throws Exception {
        ActiveMQTextMessage text = new ActiveMQTextMessage();
        text.setText(TEXT);
        ActiveMQBytesMessage bytes = new ActiveMQBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, -1});
        ActiveMQMapMessage map = new ActiveMQMapMessage();
        map.setString("key", TEXT);
        ActiveMQStreamMessage stream = new ActiveMQStreamMessage();
        for (Object value : List.of(true, (byte) -1, 'x', (short) -2, -3, -4L, 1.5f, 2.5, TEXT, new byte[] {9})) stream.writeObject(value);
        ActiveMQObjectMessage object = new ActiveMQObjectMessage();
        object.setObject("o");
        Map<String, ActiveMQMessage> messages = new TreeMap<>(Map.of("text", text, "bytes", bytes, "map", map, "stream", stream, "object", object));
        if (!compress) {
            text.setJMSCorrelationID(TEXT);
            text.setJMSType("");
            text.setReplyTo(new ActiveMQTempQueue("t:2"));
            text.setGroupID("group");
            text.setGroupSequence(-1);
            text.setExpiration(1_800_000_000_000L);
            text.setProperty("nested", new HashMap<>(Map.of("list", List.of(1, TEXT))));
            ActiveMQTextMessage plain = new ActiveMQTextMessage();
            plain.setText("gr\u00fc\u00dfe");
            ActiveMQBlobMessage blob = new ActiveMQBlobMessage();
            blob.setRemoteBlobUrl("http://example.com/blob");
            ActiveMQMessage advisory = new ActiveMQMessage();
            advisory.setDataStructure(new DestinationInfo(CONNECTION, DestinationInfo.REMOVE_OPERATION_TYPE, QUEUE));
            messages.putAll(Map.of("plain-text", plain, "null-text", new ActiveMQTextMessage(), "blob", blob, "advisory", advisory));
        }
        for (var entry : messages.entrySet()) {
            ActiveMQMessage message = entry.getValue();
            message.setProducerId(PRODUCER);
            message.setMessageId(new MessageId(PRODUCER, 4));
            message.setDestination(QUEUE);
            message.setPersistent(true);
            message.setPriority((byte) 7);
            message.onSend();
            message.storeContent();
            if (compress) message.compress();
            all.put((compress ? "compressed-" : "") + entry.getKey(), message);
        }
    }
}
