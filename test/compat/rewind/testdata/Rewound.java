import jakarta.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Consumes three messages, and then expects them again on the same connection, which remembers their ids. */
public class Rewound {
    public static void main(String[] args) throws Exception {
        try (Connection connection = new ActiveMQConnectionFactory(args[0]).createConnection()) {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Queue orders = session.createQueue("orders");
            MessageProducer producer = session.createProducer(orders);
            MessageConsumer consumer = session.createConsumer(orders);
            String[] ids = new String[3];
            for (int i = 0; i < ids.length; i++) {
                MapMessage order = session.createMapMessage();
                order.setInt("number", i);
                producer.send(order);
                ids[i] = consumer.receive().getJMSMessageID();
            }
            session.createProducer(session.createQueue("other")).send(session.createMessage()); // Its answer covers the acknowledgements.
            System.out.println("consumed " + ids[0]);
            StringBuilder again = new StringBuilder("again");
            for (String id : ids) {
                MapMessage order = (MapMessage) consumer.receive();
                boolean marked = order.getBooleanProperty("ferryRewound") && id.equals(order.getStringProperty("ferryOriginalMessageId"));
                again.append(' ').append(order.getInt("number")).append(marked ? "" : " unmarked");
            }
            System.out.println(again);
        }
    }
}
