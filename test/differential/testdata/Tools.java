import jakarta.jms.*;
import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.*;
import java.util.*;
import javax.management.ObjectName;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathFactory;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.http.message.BasicHeader;
import org.jolokia.client.J4pClient;
import org.jolokia.client.exception.J4pRemoteException;
import org.jolokia.client.request.*;

/** Jolokia, the XML pages, the REST API and Java key stores. */
public class Tools extends Scenario {
  static final String WEB = "http://" + System.getProperty("web"), BROKER = "org.apache.activemq:type=Broker,brokerName=localhost";

  private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final J4pClient jolokia = J4pClient.url(WEB + "/api/jolokia").user("admin").password("admin").socketTimeout((int) PATIENCE)
      .setDefaultHttpHeaders(List.of(new BasicHeader("Origin", WEB))).build();

  private HttpResponse<String> ask(String method, String path, String body, String... headers) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(WEB + path)).method(method, HttpRequest.BodyPublishers.ofString(body))
        .header("Authorization", "Basic " + Base64.getEncoder().encodeToString("admin:admin".getBytes())).header("Origin", WEB);
    return http.send((headers.length > 0 ? request.headers(headers) : request).build(), HttpResponse.BodyHandlers.ofString());
  }

  private static String queue(String name) { return BROKER + ",destinationType=Queue,destinationName=" + name; }

  private String read(String bean, String... attributes) throws Exception {
    J4pReadResponse response = jolokia.execute(new J4pReadRequest(bean, attributes));
    var values = new StringJoiner(" ");
    for (String attribute : attributes) values.add(String.valueOf(response.<Object>getValue(attribute)));
    return values.toString();
  }

  private <T> T exec(String bean, String operation, Object... arguments) throws Exception {
    J4pExecResponse response = jolokia.execute(new J4pExecRequest(bean, operation, arguments), "POST");
    return response.getValue();
  }

  private List<ObjectName> search(String pattern) throws Exception {
    J4pSearchResponse response = jolokia.execute(new J4pSearchRequest(pattern));
    return response.getObjectNames();
  }

  /** Returns attributes of the first element that an XPath finds on a page. */
  private String onPage(String page, String element, String... attributes) throws Exception {
    byte[] xml = ask("GET", "/admin/xml/" + page + ".jsp", "").body().strip().getBytes();
    var document = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new ByteArrayInputStream(xml));
    var values = new StringJoiner(" ");
    for (String attribute : attributes) values.add(XPathFactory.newInstance().newXPath().evaluate(element + "/" + attribute, document));
    return values.toString();
  }

  private TopicSubscriber subscribe(String client, String topic) throws JMSException {
    return connect("&jms.clientID=" + client).createSession(false, 1).createDurableSubscriber((Topic) named("topic://" + topic), "all");
  }

  public void jolokiaReadsAQueue() throws Exception {
    send("counted", "a b c");
    same("a", body(next(connect("&jms.prefetchPolicy.all=0").createSession(false, 1).createConsumer(named("counted")))));
    eventually("counted 2 3 1 1 false", () -> read(queue("counted"), "Name", "QueueSize", "EnqueueCount", "DequeueCount", "ConsumerCount", "Paused"));
    J4pListResponse list = jolokia.execute(new J4pListRequest(new ObjectName(queue("counted"))));
    same("long", list.<Map<String, Map<String, Map<String, Object>>>>getValue().get("attr").get("QueueSize").get("type"));
    restart();
    eventually("2 0", () -> read(queue("counted"), "QueueSize", "ConsumerCount"));
  }

  public void jolokiaReadsTheBrokerAndItsConnector() throws Exception {
    session();
    same("localhost false true", read(BROKER, "BrokerName", "Slave", "Persistent"));
    same("Good", read(BROKER + ",service=Health", "CurrentStatus"));
    same(true, this.<Number>exec(BROKER + ",connector=clientConnectors,connectorName=openwire", "connectionCount").intValue() > 0);
    J4pVersionResponse version = jolokia.execute(new J4pVersionRequest());
    same(false, version.getProtocolVersion().isEmpty());
    try {
      same("a refusal", read(queue("absent"), "QueueSize"));
    } catch (J4pRemoteException refused) {
      same("404 javax.management.InstanceNotFoundException", refused.getStatus() + " " + refused.getErrorType());
    }
  }

  public void jolokiaTakesPatternsAndBulkRequests() throws Exception {
    send("many.a", "1");
    send("many.b", "1 2");
    same(2, search(queue("many.*")).size());
    J4pReadResponse sizes = jolokia.execute(new J4pReadRequest(queue("many.*"), "QueueSize"));
    same(2, sizes.getValue(new ObjectName(queue("many.b")), "QueueSize"));
    List<J4pResponse<J4pRequest>> bulk = jolokia.execute(List.<J4pRequest>of(
        new J4pReadRequest(queue("many.a"), "QueueSize"), new J4pExecRequest(queue("many.a"), "purge()"), new J4pReadRequest(queue("many.a"), "QueueSize")));
    same("1 0", bulk.get(0).getValue() + " " + bulk.get(2).getValue());
  }

  public void jolokiaChangesQueues() throws Exception {
    exec(BROKER, "addQueue", "work");
    exec(BROKER, "addQueue", "spare");
    String id = exec(queue("work"), "sendTextMessage(java.lang.String)", "by-hand");
    for (int n = 1; n <= 3; n++) send("work", text("m" + n, "n", n));
    List<Map<String, Object>> messages = exec(queue("work"), "browse()");
    var texts = messages.stream().map(m -> m.get("Text") + "" + m.get("IntProperties")).sorted().toList(); // ActiveMQ lists what is not persistent last.
    same("[by-hand{}, m1{\"n\":1}, m2{\"n\":2}, m3{\"n\":3}]", texts);
    same(2, exec(queue("work"), "copyMatchingMessagesTo(java.lang.String,java.lang.String)", "n > 1", "copies"));
    same(true, exec(queue("work"), "moveMessageTo", id, "parked"));
    same(1, exec(queue("work"), "removeMatchingMessages(java.lang.String)", "n = 2"));
    holds("parked", "by-hand");
    exec(BROKER, "removeQueue", "spare");
    same(0, search(queue("spare")).size());
    restart();
    holds("work", "m1 m3");
    holds("copies", "m2 m3");
  }

  public void jolokiaPausesAQueue() throws Exception {
    exec(BROKER, "addQueue", "held");
    exec(queue("held"), "pause");
    send("held", "a");
    MessageConsumer consumer = consumer("held");
    gets(consumer, "");
    same(true, read(queue("held"), "Paused"));
    exec(queue("held"), "resume");
    gets(consumer, "a");
  }

  public void jolokiaShowsAndDestroysASubscription() throws Exception {
    subscribe("shop", "prices").close();
    send("topic://prices", "1 2");
    same(2, read(BROKER + ",destinationType=Topic,destinationName=prices", "EnqueueCount"));
    restart();
    session();
    String pattern = BROKER + ",endpoint=Consumer,clientId=shop,*";
    eventually("shop all prices 2 false", () ->
        read(search(pattern).get(0).toString(), "ClientId", "SubscriptionName", "DestinationName", "PendingQueueSize", "Active"));
    exec(BROKER, "destroyDurableSubscriber", "shop", "all");
    same(0, search(pattern).size());
  }

  public void thePagesListQueuesTopicsAndSubscribers() throws Exception {
    send("paged", "a b");
    subscribe("pager", "news").close();
    send("topic://news", "1");
    eventually("2 0 2 0", () -> onPage("queues", "/queues/queue[@name='paged']/stats", "@size", "@consumerCount", "@enqueueCount", "@dequeueCount"));
    eventually("0 1", () -> onPage("topics", "/topics/topic[normalize-space(@name)='news']/stats", "@size", "@enqueueCount"));
    eventually("all news no 1", () ->
        onPage("subscribers", "/subscribers/subscriber[@clientId='pager']", "@subscriptionName", "@destinationName", "@active", "stats/@pendingQueueSize"));
  }

  public void restSendsWhatJmsReceives() throws Exception {
    String form = "application/x-www-form-urlencoded";
    same(200, ask("POST", "/api/message/rest/in?type=queue&JMSCorrelationID=c1&JMSDeliveryMode=persistent", "body=a+hat&region=eu", "Content-Type", form).statusCode());
    same(200, ask("POST", "/api/message?destination=queue://rest.in&JMSDeliveryMode=persistent", "<plain/>", "Content-Type", "text/xml").statusCode());
    restart();
    MessageConsumer consumer = consumer("rest.in");
    Message m = next(consumer);
    same("a hat c1 eu", body(m) + " " + m.getJMSCorrelationID() + " " + m.getStringProperty("region"));
    same("<plain/>", body(next(consumer)).strip());
  }

  public void restReceivesWhatJmsSends() throws Exception {
    send("rest.out", text("a", "region", "eu"));
    send("rest.out", text("b", "region", "us"));
    // This release of ActiveMQ looks for 10 ms, and gives 500 if asked to wait any longer. So ask again.
    String poll = "/api/message/rest.out?type=queue&oneShot=true&readTimeout=0";
    eventually("200 b us queue://rest.out", () -> {
      var answer = ask("GET", poll, "", "selector", "region = 'us'");
      return answer.statusCode() + " " + answer.body() + " " + answer.headers().firstValue("region").orElse("")
          + " " + answer.headers().firstValue("destination").orElse("");
    });
    eventually("a", () -> ask("DELETE", poll, "").body());
    same(204, ask("GET", poll, "").statusCode());
  }

  private Connection secure(String keyStore) throws Exception {
    var factory = new ActiveMQSslConnectionFactory("failover:(" + System.getProperty("ssl") + ")?maxReconnectAttempts=0&startupMaxReconnectAttempts=3");
    factory.setTrustStore(System.getProperty("stores") + "/trusted.p12");
    factory.setTrustStorePassword("password");
    factory.setKeyStore(System.getProperty("stores") + "/" + keyStore);
    factory.setKeyStorePassword("password");
    Connection connection = factory.createConnection();
    connection.start();
    return connection;
  }

  public void theKeyStoresLetInOnlyTrustedClients() throws Exception {
    send("secret", "a");
    try (Connection trusted = secure("client.p12")) {
      gets(trusted.createSession(false, 1).createConsumer(named("secret")), "a");
    }
    try (Connection stranger = secure("stranger.p12")) {
      same("a refusal", "a connection");
    } catch (JMSException refused) {
      return;
    }
  }
}
