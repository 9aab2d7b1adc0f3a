import jakarta.jms.MessageConsumer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.Scanner;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** Takes each message of the queue "orders" in an XA branch of its own, which it leaves prepared. Arguments: URL COUNT */
public class Branches {
    public static void main(String[] args) throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(args[0]).createXAConnection();
        connection.start();
        XASession session = connection.createXASession();
        XAResource resource = session.getXAResource();
        Scanner go = new Scanner(System.in);
        System.out.println("connected");
        go.nextLine();
        MessageConsumer consumer = session.createConsumer(session.createQueue("orders"));
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            XATransactionId xid = new XATransactionId();
            xid.setFormatId(1);
            xid.setGlobalTransactionId(("branch-" + i).getBytes());
            xid.setBranchQualifier(new byte[] {1});
            resource.start(xid, XAResource.TMNOFLAGS);
            if (consumer.receive(60_000) == null) {
                throw new IllegalStateException("message " + i + " did not come");
            }
            resource.end(xid, XAResource.TMSUCCESS);
            resource.prepare(xid);
        }
        System.out.println("prepared");
        go.nextLine();
        System.exit(0);
    }
}
