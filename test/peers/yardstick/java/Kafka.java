import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * A topic with a partition for each consumer. Arguments: HOST:PORT[,HOST:PORT...], and one of "share" (a share group),
 * "flush" (the same, with a flush on every message) and "groups" (a consumer group).
 */
final class Kafka implements Peer {
    private static final ByteArrayDeserializer BYTES = new ByteArrayDeserializer();

    private final String servers, mode;
    private final Map<Boolean, KafkaProducer<byte[], byte[]>> producers = new HashMap<>();

    Kafka(String[] args) throws Exception {
        servers = args[0];
        mode = args[1];
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", servers))) {
            Map<String, String> settings = mode.equals("flush") ? Map.of("flush.messages", "1") : Map.of();
            admin.createTopics(List.of(new NewTopic(mode, 4, (short) 3).configs(settings))).all().get();
            AlterConfigOp fromTheStart = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, mode), List.of(fromTheStart))).all().get();
        }
    }

    /** All threads share one producer, as Kafka advises. It does not linger for those that wait for each send. */
    @Override
    public Producer producer(int window) {
        KafkaProducer<byte[], byte[]> producer = producers.computeIfAbsent(window > 1, pipelined -> new KafkaProducer<>(
                Map.of("bootstrap.servers", servers, "acks", "all", "linger.ms", pipelined ? 5 : 0, "batch.size", 256 << 10),
                new ByteArraySerializer(), new ByteArraySerializer()));
        return (body, done) -> producer.send(new ProducerRecord<>(mode, body), (position, failure) -> done.accept(failure));
    }

    /** Each poll acknowledges all that the one before it brought. */
    @Override
    public void consume(Consumer<byte[]> deliver) {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", servers, "group.id", mode, "max.poll.records", 1000));
        Function<Duration, ConsumerRecords<byte[], byte[]>> poll;
        if (mode.equals("groups")) {
            settings.putAll(Map.of("auto.offset.reset", "earliest", "group.protocol", "consumer"));
            KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(settings, BYTES, BYTES);
            consumer.subscribe(List.of(mode));
            poll = consumer::poll;
        } else {
            KafkaShareConsumer<byte[], byte[]> consumer = new KafkaShareConsumer<>(settings, BYTES, BYTES);
            consumer.subscribe(List.of(mode));
            poll = consumer::poll;
        }
        new Thread(() -> {
            while (true) {
                poll.apply(Duration.ofSeconds(10)).forEach(record -> deliver.accept(record.value()));
            }
        }).start();
    }
}
