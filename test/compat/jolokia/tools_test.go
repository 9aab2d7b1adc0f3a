// Package jolokia tests the routes that tools written for ActiveMQ use: Jolokia, the XML pages and the REST API.
package jolokia

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

const form = "application/x-www-form-urlencoded"

// site is three nodes with users. Every request goes to a follower.
type site struct {
	*harness.Cluster
	t       *testing.T
	address string
}

func start(t *testing.T) site {
	c := harness.Start(t, harness.Options{Nodes: 3, Config: fmt.Sprintf(`
[users.admin]
password_hash = %[1]q
read = [">"]
write = [">"]
admin = [">"]
[users.monitor]
password_hash = %[1]q
monitor = [">"]
`, harness.Hash("sesame"))})
	s := site{c, t, c.Followers()[0].AdminAddress}
	subscriber := s.dial("client-id:shop").Subscribe("/topic/prices", "activemq.subscriptionName:all")
	subscriber.Call("DISCONNECT")
	sender := s.dial()
	sender.Send("/topic/prices", "1.50")
	for n := range 3 {
		sender.Send("/queue/orders", fmt.Sprint("order-", n), fmt.Sprint("n:", n))
	}
	return s
}

func (s site) dial(headers ...string) *stomptest.Conn {
	return stomptest.Dial(s.t, s.Leader().Address, append(headers, "login:admin", "passcode:sesame")...)
}

// ask checks an answer's status, and returns its headers and body. Headers are names and values in turn.
func (s site) ask(status int, user, call, body string, headers ...string) (http.Header, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.SetBasicAuth(user, "sesame")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("%s: %s, want %d: %s, %v", call, response.Status, status, answer, err)
	}
	return response.Header, string(answer)
}

func (s site) expect(user, call, want string, headers ...string) {
	s.t.Helper()
	if _, body := s.ask(http.StatusOK, user, call, "", headers...); !strings.Contains(body, want) {
		s.t.Errorf("%s: %q is missing from %s", call, want, body)
	}
}

func TestToolsForActiveMQWorkThroughAFollower(t *testing.T) {
	s := start(t)
	for _, tool := range []func(){s.keda, s.probes, s.telegraf, s.guards, s.restQueues, s.restTopics} {
		tool()
	}
}

const (
	root   = "/org.apache.activemq:type=Broker,brokerName=whichever"
	orders = root + ",destinationType=Queue,destinationName=orders"
)

// KEDA's scaler makes up an Origin from its endpoint, and wants both statuses to be 200 and the value to be an integer.
func (s site) keda() {
	var answer struct{ Value, Status, Timestamp int }
	_, body := s.ask(http.StatusOK, "monitor", "GET /api/jolokia/read"+orders+"/QueueSize", "", "Content-Type", "application/json", "Origin", "http://"+s.address)
	if err := json.Unmarshal([]byte(body), &answer); err != nil || answer.Value != 3 || answer.Status != http.StatusOK || answer.Timestamp == 0 {
		s.t.Errorf("KEDA gets %s: %v", body, err)
	}
	s.expect("monitor", "GET /api/jolokia/read"+orders+"x/QueueSize", "InstanceNotFoundException")
}

// Probes are curl commands, with an Origin that only satisfies ActiveMQ's check, and a grep for "Good".
func (s site) probes() {
	for _, origin := range []string{"localhost", "http://localhost", "http://127.0.0.1:8161"} {
		s.expect("monitor", "GET /api/jolokia/read"+root+",service=Health/CurrentStatus", `"value":"Good"`, "Origin", origin)
	}
	s.expect("monitor", "GET /api/jolokia/read/org.apache.activemq:type=Broker,brokerName=*,service=Health/CurrentStatus", `{"CurrentStatus":"Good"}`)
	s.expect("monitor", "GET /api/jolokia/exec"+root+",service=Health/healthStatus", `"value":"Good"`)
	s.expect("monitor", "GET /api/jolokia/read"+root+"/Slave", `"value":false`)
	s.expect("monitor", "GET /api/jolokia/", `"agent"`)
}

// Telegraf's input reads the three pages, and these of their attributes.
func (s site) telegraf() {
	type item struct {
		XMLName xml.Name
		Name    string `xml:"name,attr"`
		Client  string `xml:"clientId,attr"`
		Active  string `xml:"active,attr"`
		Stats   struct {
			Size     int `xml:"size,attr"`
			Enqueued int `xml:"enqueueCount,attr"`
			Pending  int `xml:"pendingQueueSize,attr"`
		} `xml:"stats"`
	}
	for page, want := range map[string]string{"queues": "{{ queue} orders   {3 3 0}}", "topics": "{{ topic} prices   {0 1 0}}", "subscribers": "{{ subscriber}  shop no {0 0 1}}"} {
		var list struct {
			XMLName xml.Name
			Items   []item `xml:",any"`
		}
		_, body := s.ask(http.StatusOK, "monitor", "GET /admin/xml/"+page+".jsp", "")
		if err := xml.Unmarshal([]byte(body), &list); err != nil || list.XMLName.Local != page || fmt.Sprint(list.Items) != "["+want+"]" {
			s.t.Errorf("%s is read as %v, want %s: %v\n%s", page, list.Items, want, err, body)
		}
	}
}

func (s site) guards() {
	purge, take := "GET /api/jolokia/exec"+orders+"/purge()", "GET /api/message/orders?type=queue"
	s.ask(http.StatusUnauthorized, "nobody", "GET /admin/xml/queues.jsp", "")
	for _, call := range []string{purge, "GET /api/jolokia/exec" + orders + "/resetStatistics", "GET /api/jolokia/exec" + root + "/resetStatistics"} {
		s.expect("monitor", call, "SecurityException")
	}
	s.expect("monitor", "GET /api/jolokia/exec"+orders+"/browse()", "SecurityException")
	s.ask(http.StatusForbidden, "monitor", take, "")
	for _, call := range []string{purge, take} {
		s.ask(http.StatusForbidden, "admin", call, "", "Origin", "http://shop.example")
		s.ask(http.StatusForbidden, "admin", call, "", "User-Agent", "Mozilla/5.0") // as for an image on another site's page
	}
	s.expect("admin", "GET /api/jolokia/read"+orders+"/QueueSize", `"value":3`)
}

func (s site) restQueues() {
	s.ask(http.StatusOK, "admin", "POST /api/message/shop/orders?type=queue&JMSCorrelationID=c1&Set-Cookie=x", "body=%3Chat%2F%3E&region=eu", "Content-Type", form)
	s.ask(http.StatusOK, "admin", "POST /api/message?destination=queue://shop.orders", `{"a": "b&c=d"}`, "Content-Type", form)
	s.ask(http.StatusBadRequest, "admin", "POST /api/message/shop.orders?type=queue&JMSPriority=high", "")
	s.expect("admin", "GET /api/message/shop.orders?type=queue&readTimeout=0", `{"a": "b&c=d"}`, "selector", "region IS NULL")
	header, body := s.ask(http.StatusOK, "admin", "DELETE /api/message/shop.orders?type=queue", "")
	got := fmt.Sprint(body, header["Region"], header["Destination"], header["Jmscorrelationid"], header["Set-Cookie"], header["Content-Type"])
	if want := "<hat/>[eu] [queue://shop.orders] [c1] [] [application/xml; charset=utf-8]"; got != want {
		s.t.Errorf("got %s, want %s", got, want)
	}
	s.ask(http.StatusNoContent, "admin", "GET /api/message/shop.orders?type=queue&readTimeout=10", "")
}

func (s site) restTopics() {
	const poll = "GET /api/message/news?clientId=ticker&readTimeout=0"
	s.ask(http.StatusNoContent, "admin", poll, "")
	for _, text := range []string{"first", "second"} {
		s.ask(http.StatusOK, "admin", "POST /api/message/news", text, "Content-Type", "text/plain")
	}
	s.expect("admin", poll, "first")
	s.expect("admin", poll, "second")
	s.ask(http.StatusOK, "admin", "POST /api/message/news?clientId=ticker&action=unsubscribe", "")
	s.ask(http.StatusOK, "admin", "POST /api/message/news", "missed")
	s.ask(http.StatusNoContent, "admin", poll, "")
}
