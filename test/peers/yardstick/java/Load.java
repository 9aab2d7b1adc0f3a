import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * The workloads of the Go program, for brokers whose best client is in Java. Arguments: the class of a Peer, and its own.
 * Each line of input is the flags of one run, and is answered with a line of JSON. So the JVM and its four consumers stay warm.
 * "-consumers 0" holds the consumers back until all is sent.
 */
public final class Load {
    private static final int CONSUMERS = 4;
    private static final long SECOND = 1_000_000_000, PATIENCE = 60 * SECOND;

    private final Peer peer;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final byte[] noise = new byte[2 << 20]; // Bodies neither repeat nor compress.
    private volatile Ledger ledger = new Ledger(0);

    private record Workload(int producers, int consumers, int window, int size, int rate, long nanos) {
        static Workload of(String line) {
            Map<String, String> flags = new HashMap<>(Map.of("-producers", "4", "-consumers", "4", "-window", "256", "-size", "1024", "-rate", "0"));
            String[] words = line.trim().split(" +");
            for (int i = 0; i < words.length; i += 2) {
                flags.put(words[i], words[i + 1]);
            }
            return new Workload(Integer.parseInt(flags.get("-producers")), Integer.parseInt(flags.get("-consumers")),
                    Integer.parseInt(flags.get("-window")), Integer.parseInt(flags.get("-size")), Integer.parseInt(flags.get("-rate")),
                    (long) (Double.parseDouble(flags.get("-for").replace("s", "")) * SECOND));
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
        Load load = new Load((Peer) Class.forName(args[0]).getDeclaredConstructor(String[].class).newInstance((Object) Arrays.copyOfRange(args, 1, args.length)));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int run = 0;
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(load.measure(++run, Workload.of(line)));
        }
        Runtime.getRuntime().halt(0);
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private Load(Peer peer) throws Exception {
        this.peer = peer;
        new Random().nextBytes(noise);
        for (int i = 0; i < CONSUMERS; i++) {
            peer.consume(body -> ledger.receive(body));
        }
    }

    private String measure(int run, Workload w) throws Exception {
        ledger = new Ledger(run);
        List<Peer.Producer> producers = new ArrayList<>();
        while (producers.size() < w.producers) {
            producers.add(peer.producer(w.window));
        }
        if (w.consumers == 0) {
            peer.setConsuming(false);
        }
        long start = System.nanoTime();
        for (Future<Void> sending : threads.invokeAll(producers.stream().map(p -> (Callable<Void>) () -> produce(p, w, start)).toList())) {
            sending.get();
        }
        long sent = System.nanoTime();
        if (w.consumers == 0) {
            peer.setConsuming(true);
        }
        while (ledger.owed() > 0 && System.nanoTime() - sent < PATIENCE) {
            Thread.sleep(2);
        }
        String result = ledger.result(sent - start, System.nanoTime() - start);
        for (Peer.Producer producer : producers) {
            producer.close();
        }
        return result;
    }

    private Void produce(Peer.Producer producer, Workload w, long start) throws Exception {
        Semaphore window = new Semaphore(w.window);
        Random random = new Random();
        for (long next = start; System.nanoTime() - start < w.nanos; ) {
            next += w.rate > 0 ? SECOND * w.producers / w.rate : 0;
            while (next - System.nanoTime() > 0) {
                LockSupport.parkNanos(next - System.nanoTime());
            }
            window.acquire();
            long due = w.rate > 0 ? next : System.nanoTime();
            int from = random.nextInt(noise.length - w.size);
            byte[] body = Arrays.copyOfRange(noise, from, from + w.size);
            int number = ledger.stamp(body);
            producer.send(body, failure -> {
                if (failure != null) {
                    fail(failure);
                }
                ledger.confirm(number, System.nanoTime() - due);
                window.release();
            });
        }
        window.acquire(w.window);
        return null;
    }
}
