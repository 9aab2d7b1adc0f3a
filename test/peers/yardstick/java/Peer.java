import java.util.function.Consumer;

/** A queue on one kind of broker, through that broker's own client. */
interface Peer {
    /** Opens a producer of persistent messages, whose caller keeps at most so many unconfirmed. */
    Producer producer(int window) throws Exception;

    /** Starts a consumer that lasts as long as the program. It acknowledges what it has handed over. */
    void consume(Consumer<byte[]> deliver) throws Exception;

    /** Stops or resumes all consumers. */
    default void setConsuming(boolean on) throws Exception {
        throw new UnsupportedOperationException("these consumers cannot be stopped");
    }

    interface Producer extends AutoCloseable {
        /** Sends, and calls done with the failure or with null. */
        void send(byte[] body, Consumer<Exception> done) throws Exception;

        @Override
        default void close() throws Exception {}
    }
}
