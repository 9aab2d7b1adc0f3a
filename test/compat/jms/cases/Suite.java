import java.util.*;

/** The groups of cases that "run" runs. With -Dshared=true it leaves out what only ferry promises. */
public final class Suite {
    public static void main(String[] args) throws Exception {
        List<Class<?>> groups = new ArrayList<>(List.of(Wire.class, Messages.class, Queues.class, Acks.class, Flow.class, Transactions.class,
                Xa.class, Topics.class, Selectors.class, Temporary.class, Reconnect.class, Interop.class, Details.class));
        if (!Boolean.getBoolean("shared")) groups.addAll(List.of(Beyond.class, Whole.class));
        Runner.run(args, 120, groups.toArray(Class<?>[]::new));
    }
}
