import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Locale;
import java.util.zip.CRC32C;

/** What became of every message of one run. A body starts with a checksum of the rest, the run's number and its own. */
final class Ledger {
    private final int run;
    private final BitSet confirmed = new BitSet(), received = new BitSet();
    private long[] latencies = new long[1 << 16];
    private int sent, confirmations, receptions, owed, repeated, damaged;

    Ledger(int run) {
        this.run = run;
    }

    /** Makes the body that of a new message, and returns its number. */
    int stamp(byte[] body) {
        int number;
        synchronized (this) {
            number = sent++;
        }
        ByteBuffer.wrap(body).putInt(4, run).putInt(8, number).putInt(0, checksum(body));
        return number;
    }

    private static int checksum(byte[] body) {
        CRC32C sum = new CRC32C();
        sum.update(body, 4, body.length - 4);
        return (int) sum.getValue();
    }

    synchronized void confirm(int number, long nanos) {
        if (confirmations == latencies.length) {
            latencies = Arrays.copyOf(latencies, 2 * confirmations);
        }
        latencies[confirmations++] = nanos;
        confirmed.set(number);
        owed += received.get(number) ? 0 : 1;
    }

    void receive(byte[] body) {
        ByteBuffer stamp = ByteBuffer.wrap(body);
        boolean intact = body.length >= 12 && stamp.getInt(0) == checksum(body);
        synchronized (this) {
            if (!intact) {
                damaged++;
            } else if (stamp.getInt(4) != run || received.get(stamp.getInt(8))) {
                repeated++;
            } else {
                received.set(stamp.getInt(8));
                receptions++;
                owed -= confirmed.get(stamp.getInt(8)) ? 1 : 0;
            }
        }
    }

    /** Returns how many messages are confirmed and not yet received. */
    synchronized int owed() {
        return owed;
    }

    /** Returns the figures as JSON, under the names that the Go program gives them. */
    synchronized String result(long sendNanos, long receiveNanos) {
        Arrays.sort(latencies, 0, confirmations);
        return String.format(Locale.ROOT, "{\"confirmed\":%d,\"sent_per_s\":%.0f,\"received_per_s\":%.0f,\"confirm_p50_ms\":%.3f,"
                + "\"confirm_p99_ms\":%.3f,\"confirm_p999_ms\":%.3f,\"lost\":%d,\"repeated\":%d,\"damaged\":%d}",
                confirmations, confirmations * 1e9 / sendNanos, receptions * 1e9 / receiveNanos,
                millis(0.5), millis(0.99), millis(0.999), owed, repeated, damaged);
    }

    private double millis(double quantile) {
        return latencies[(int) (quantile * Math.max(confirmations - 1, 0))] / 1e6;
    }
}
