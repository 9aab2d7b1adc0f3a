/** The groups of cases that "run" runs. */
public final class Suite {
    public static void main(String[] args) throws Exception {
        Runner.run(args, 38, Wire.class, Messages.class, Queues.class, Acks.class, Flow.class, Transactions.class,
                Xa.class, Topics.class, Selectors.class, Temporary.class, Reconnect.class, Interop.class, Beyond.class);
    }
}
