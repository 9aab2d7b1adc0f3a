import jakarta.jms.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** Spring Boot's listener container and JmsTemplate, configured only by properties, while a leader dies. */
public class SpringBoot extends Scenario {
    private static final int MESSAGES = 200;

    public static void main(String[] args) {
        run(SpringBoot.class, args);
    }

    /** Moves each message in the container's transaction, and always fails on the one that says "poison". */
    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class Application {
        final AtomicInteger handled = new AtomicInteger();

        @JmsListener(destination = "${in}", concurrency = "${threads}")
        @JmsListener(destination = "${in}", concurrency = "${threads}")
        @JmsListener(destination = "${in}", concurrency = "${threads}")
        void handle(TextMessage message, Session session) throws Exception {
            if (message.getText().equals("poison")) throw new IllegalArgumentException("poison");
            MessageProducer producer = session.createProducer(session.createQueue(message.getStringProperty("caseId") + ".out"));
            producer.send(session.createTextMessage(message.getText()));
            producer.close();
            handled.incrementAndGet();
            Thread.sleep(20); // the leader is to die in the middle of the work
        }
    }

    private void movesEachMessageOnce(String factory, String... properties) throws Exception {
        ConfigurableApplicationContext context = new SpringApplicationBuilder(Application.class).bannerMode(Banner.Mode.OFF)
                .properties("spring.activemq.broker-url=" + url(FAST_RETRY), "in=" + queue.getQueueName(), "logging.level.root=off").properties(properties).run();
        closeLater(context);
        equal(factory, context.getBean(ConnectionFactory.class).getClass().getSimpleName(), "connection factory");
        JmsTemplate template = context.getBean(JmsTemplate.class);
        template.send(queue, session -> text(session, "poison"));
        await("the poison is a dead letter", () -> !dead().isEmpty());
        store(queue, numbers(0, MESSAGES - 1));
        await("work has begun", () -> context.getBean(Application.class).handled.get() > 10);
        killLeader();
        await("all are handled", () -> waiting(queue).isEmpty());
        template.send(queue, session -> text(session, "" + (MESSAGES - 1)));
        await("the last is handled", () -> waiting(queue).isEmpty());
        expectEachOnce(queue("out"), MESSAGES);
        equal(List.of("poison"), dead(), "dead letters");
    }

    @Case void with_the_caching_connection_factory() throws Exception {
        movesEachMessageOnce("CachingConnectionFactory", "spring.jms.cache.enabled=true", "threads=3");
    }

    /** One thread a container: after a failed commit, one would close the pooled sessions that the others are using. */
    @Case void with_the_pooled_connection_factory() throws Exception {
        movesEachMessageOnce("JmsPoolConnectionFactory", "spring.activemq.pool.enabled=true", "threads=1");
    }
}
