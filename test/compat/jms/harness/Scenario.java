import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;

/** Cases that run one after another against a cluster, and may have the test that started them kill its leader. */
abstract class Scenario extends Fixture {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
    /** How long something may take that waits for a failover or a framework. */
    static final long PATIENCE_MS = 60_000;

    /** The nodes, each HOST:PORT. */
    static List<String> nodes;
    /** The further arguments of the program. */
    static List<String> arguments;

    /** Runs the cases of a class. The arguments are a comma list of the nodes, and any more that the cases want. */
    static void run(Class<? extends Scenario> cases, String[] args) {
        nodes = List.of(args[0].split(","));
        arguments = List.of(args).subList(1, args.length);
        int failed = 0;
        for (Method c : Arrays.stream(cases.getDeclaredMethods()).sorted(Comparator.comparing(Method::getName)).toList()) {
            if (!c.isAnnotationPresent(Case.class) || !c.getName().contains(System.getProperty("only", ""))) continue;
            try {
                Scenario scenario = cases.getDeclaredConstructor().newInstance();
                scenario.init(null, null, "s" + UUID.randomUUID().toString().substring(0, 8));
                c.invoke(scenario);
                scenario.cleanUp();
                System.out.println("ok   " + c.getName());
            } catch (ReflectiveOperationException e) {
                System.out.println("FAIL " + c.getName());
                Objects.requireNonNullElse(e.getCause(), e).printStackTrace(System.out);
                failed++;
            }
        }
        System.out.println("step: done");
        Runtime.getRuntime().halt(failed == 0 ? 0 : 1);
    }

    /** Returns once another node leads. */
    static void killLeader() throws Exception {
        System.out.println("step: kill");
        INPUT.readLine();
    }

    static String url(String... options) {
        return "failover:(tcp://" + String.join(",tcp://", nodes) + ")?maxReconnectDelay=100"
                + (options.length == 0 ? "" : "&" + String.join("&", options));
    }

    final ActiveMQConnection join(String... options) throws JMSException {
        return open(url(options));
    }

    final void store(Destination to, String... bodies) throws JMSException {
        Connection connection = join();
        Session session = transacted(connection);
        send(session, to, bodies);
        session.commit();
        connection.close();
    }

    final List<String> waiting(Queue in) throws JMSException {
        return waiting(in, null);
    }

    /** The bodies of this case's dead letters. */
    final List<String> dead() throws JMSException {
        return waiting(new org.apache.activemq.command.ActiveMQQueue("ActiveMQ.DLQ"), "caseId = '" + id + "'");
    }

    private List<String> waiting(Queue in, String selector) throws JMSException {
        Connection connection = join();
        try {
            return browse(auto(connection).createBrowser(in, selector));
        } finally {
            connection.close();
        }
    }

    static void await(String what, java.util.concurrent.Callable<Boolean> condition) throws Exception {
        for (long deadline = now() + PATIENCE_MS; !condition.call(); Thread.sleep(20)) {
            check(now() < deadline, "never happened: " + what);
        }
    }

    /** Checks that a queue holds each number below the count once, in any order. */
    final void expectEachOnce(Queue in, int count) throws JMSException {
        List<String> surplus = waiting(in), missing = new ArrayList<>();
        for (String number : numbers(0, count)) if (!surplus.remove(number)) missing.add(number);
        check(missing.isEmpty() && surplus.isEmpty(), in + " lacks " + missing + " and has too many of " + surplus);
    }
}
