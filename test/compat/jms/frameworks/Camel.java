import java.util.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;

/** Camel routes, one transacted and one that answers requests, while a leader dies. */
public class Camel extends Scenario {
    public static void main(String[] args) {
        run(Camel.class, args);
    }

    @Case void routes_carry_on_under_the_next_leader() throws Exception {
        AtomicInteger handled = new AtomicInteger();
        DefaultCamelContext camel = new DefaultCamelContext();
        closeLater(camel);
        camel.addComponent("jms", JmsComponent.jmsComponent(new ActiveMQConnectionFactory(url(FAST_RETRY))));
        camel.addRoutes(new RouteBuilder() {
            @Override
            public void configure() {
                from("jms:" + id + ".q?transacted=true&lazyCreateTransactionManager=false&cacheLevelName=CACHE_CONSUMER&concurrentConsumers=2")
                        .process(exchange -> {
                            handled.incrementAndGet();
                            Thread.sleep(20); // the leader is to die in the middle of the work
                        })
                        .to("jms:" + id + ".out?transacted=true&lazyCreateTransactionManager=false");
                from("jms:" + id + ".service").transform(body().append("!"));
            }
        });
        camel.start();
        ProducerTemplate template = camel.createProducerTemplate();
        equal("before!", template.requestBody("jms:" + id + ".service", "before"), "reply");
        store(queue, numbers(0, 150));
        await("work has begun", () -> handled.get() > 10);
        killLeader();
        await("all are routed", () -> waiting(queue).isEmpty());
        expectEachOnce(queue("out"), 150);
        equal("after!", template.requestBody("jms:" + id + ".service", "after"), "reply");
        equal(List.of(), dead(), "dead letters");
    }
}
