import com.arjuna.ats.arjuna.common.*;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import jakarta.jms.*;
import jakarta.transaction.TransactionManager;
import java.sql.ResultSet;
import java.util.*;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.postgresql.xa.PGXADataSource;

/**
 * A real transaction manager takes an order from a queue, books it in PostgreSQL and sends an invoice, while the
 * leader dies at a chosen step. The one further argument is the JDBC URL. The property "directory" is where its log goes.
 */
public class Narayana extends Scenario {
    private static final TransactionManager MANAGER;

    static {
        System.setProperty("ObjectStoreEnvironmentBean.objectStoreDir", System.getProperty("directory"));
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryModuleClassNames(
                List.of(AtomicActionRecoveryModule.class.getName(), XARecoveryModule.class.getName()));
        MANAGER = com.arjuna.ats.jta.TransactionManager.transactionManager();
    }

    private XASession session;
    private MessageConsumer orders;
    private javax.sql.XAConnection database;
    private java.sql.Connection sql;

    public static void main(String[] args) {
        run(Narayana.class, args);
    }

    private XASession xaSession(String url) throws JMSException {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        closeLater(connection::close);
        connection.start();
        return connection.createXASession();
    }

    private void setUp(String url) throws Exception {
        PGXADataSource source = new PGXADataSource();
        source.setUrl(arguments.get(0));
        database = source.getXAConnection();
        closeLater(database::close);
        sql = database.getConnection();
        sql.createStatement().execute("create table " + id + " (body text)");
        store(queue, "order");
        session = xaSession(url);
        orders = session.createConsumer(queue);
    }

    /** Kills the leader just before the manager takes the named step. */
    private record Killing(XAResource resource, String step) implements XAResource {
        private XAResource before(String next) {
            try {
                if (next.equals(step)) killLeader();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
            return resource;
        }

        public int prepare(Xid xid) throws XAException { return before("prepare").prepare(xid); }
        public void commit(Xid xid, boolean onePhase) throws XAException { before("commit").commit(xid, onePhase); }
        public void start(Xid xid, int flags) throws XAException { resource.start(xid, flags); }
        public void end(Xid xid, int flags) throws XAException { resource.end(xid, flags); }
        public void rollback(Xid xid) throws XAException { resource.rollback(xid); }
        public void forget(Xid xid) throws XAException { resource.forget(xid); }
        public Xid[] recover(int flags) throws XAException { return resource.recover(flags); }
        public boolean isSameRM(XAResource other) throws XAException { return resource.isSameRM(other); }
        public int getTransactionTimeout() { return 0; }
        public boolean setTransactionTimeout(int seconds) { return false; }
    }

    private void book(String killBefore) throws Exception {
        MANAGER.begin();
        MANAGER.getTransaction().enlistResource(new Killing(session.getXAResource(), killBefore));
        MANAGER.getTransaction().enlistResource(database.getXAResource());
        sql.createStatement().execute("insert into " + id + " values ('" + body(orders.receive(PATIENCE_MS)) + "')");
        send(session, queue("out"), "invoice");
        MANAGER.commit();
    }

    private void expectBooked(int times) throws Exception {
        ResultSet rows = sql.createStatement().executeQuery("select count(*) from " + id);
        rows.next();
        equal(times, rows.getInt(1), "rows");
        equal(Collections.nCopies(times, "invoice"), waiting(queue("out")), "invoices");
        equal(Collections.nCopies(1 - times, "order"), waiting(queue), "orders");
        equal(0, xaSession(url()).getXAResource().recover(XAResource.TMSTARTRSCAN).length, "branches in doubt");
    }

    @Case void leader_dies_between_prepare_and_commit() throws Exception {
        setUp(url(FAST_RETRY));
        book("commit");
        expectBooked(1);
    }

    @Case void leader_dies_before_prepare() throws Exception {
        setUp(url(FAST_RETRY));
        refused(jakarta.transaction.RollbackException.class, "the commit", () -> book("prepare"));
        expectBooked(0);
        book("");
        expectBooked(1);
    }

    @Case void recovery_commits_what_a_client_without_failover_left_prepared() throws Exception {
        setUp(url(FAST_RETRY, "maxReconnectAttempts=0", "startupMaxReconnectAttempts=-1"));
        book("commit");
        XAResource recovery = xaSession(url()).getXAResource();
        equal(1, recovery.recover(XAResource.TMSTARTRSCAN).length, "branches in doubt");
        RecoveryManager manager = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
        XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(new XAResourceRecoveryHelper() {
            @Override
            public boolean initialise(String parameter) {
                return true;
            }

            @Override
            public XAResource[] getXAResources() {
                return new XAResource[] {recovery};
            }
        });
        await("recovery commits the branch", () -> {
            manager.scan();
            return !waiting(queue("out")).isEmpty();
        });
        expectBooked(1);
    }
}
