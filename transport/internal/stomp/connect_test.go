package stomp_test

import (
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
)

var versions = []string{"1.0", "1.1", "1.2"}

func start(t *testing.T, adjust ...func(*broker.Config)) string {
	t.Parallel()
	return stomptest.Serve(t, solo.Start(t, adjust...).Broker, nil).Addresses()[0]
}

// wantHeaders checks headers given as name:value. A bare name must be absent.
func wantHeaders(t *testing.T, f stomptest.Frame, headers ...string) {
	t.Helper()
	for _, h := range headers {
		name, want, wanted := strings.Cut(h, ":")
		if got, ok := f.Headers[name]; got != want || ok != wanted {
			t.Errorf("want %q in %q", h, f.Headers)
		}
	}
}

func TestVersionAndHeartBeatsAreAgreed(t *testing.T) {
	address := start(t)
	for offer, want := range map[string]string{
		"accept-version:":            "version:1.0",
		"accept-version:1.1, 1.0":    "version:1.1",
		"accept-version:1.0,1.2,2.0": "version:1.2",
		"heart-beat:7000,9000":       "heart-beat:9000,7000",
		"heart-beat:0,1":             "heart-beat:100,0",
		"request-id:7":               "response-id:7",
	} {
		wantHeaders(t, stomptest.Dial(t, address, offer).Connected, want)
	}
	c := stomptest.Open(t, address)
	c.Post("CONNECT", "", "accept-version:9.9")
	wantHeaders(t, c.Fails("version"), "version:1.0,1.1,1.2")
	stomptest.Open(t, address).Refused("heart-beat", "CONNECT", "", "heart-beat:often")
	stomptest.Open(t, address).Refused("first frame", "SEND", "", "destination:/queue/a")
}

func TestIdleConnectionGetsHeartBeats(t *testing.T) {
	c := stomptest.Dial(t, start(t), "heart-beat:0,100")
	for range 3 {
		c.HeartBeat()
	}
}

func TestSilentClientIsDropped(t *testing.T) {
	stomptest.Dial(t, start(t), "heart-beat:100,0").Fails("heart-beat")
}

func TestConnectIsNeverUnescaped(t *testing.T) {
	control, err := access.New(access.Config{Accounts: []access.Account{
		{Name: "ann", PasswordHash: harness.Hash(`a\nb\t`)},
		{Name: "bob", PasswordHash: harness.Hash("a:b")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	address := start(t, func(c *broker.Config) { c.Access = control })
	c := stomptest.Dial(t, address, "login:ann", `passcode:a\nb\t`, `client-id:x:\c`)
	wantHeaders(t, c.Connected, `session:x:\c`)
	c.Refused("ann", "SEND", "", "destination:/queue/forbidden")
	stomptest.Open(t, address).Refused("password", "CONNECT", "", "login:bob", `passcode:a\cb`)
	for _, password := range []string{"a:b", `a\cb`} {
		c := stomptest.Open(t, address)
		c.Post("STOMP", "", "accept-version:1.2", "login:bob", "passcode:"+password)
		c.Expect("CONNECTED")
	}
}

func TestEveryMistakeGetsAnErrorThatNamesIt(t *testing.T) {
	address := start(t, func(c *broker.Config) { c.Limits.MaxMessageSize = 1000 })
	const to = "destination:/queue/a"
	for _, c := range [][]string{
		{"destination", "SEND"},
		{"priority", "SEND", to, "priority:high"},
		{"expires", "SEND", to, "expires:soon"},
		{"AMQ_SCHEDULED_DELAY", "SEND", to, "AMQ_SCHEDULED_DELAY:later"},
		{"JMSXGroupSeq", "SEND", to, "JMSXGroupSeq:x"},
		{"amq-msg-type", "SEND", to, "amq-msg-type:map"},
		{"ferry-sequence", "SEND", to, "ferry-producer:p"},
		{"limit of 1000", "SEND", to, "content-length:1001"},
		{"no name", "SEND", "destination:/queue/"},
		{"transaction", "SEND", to, "transaction:none"},
		{"client-individual", "SUBSCRIBE", to, "id:2", "ack:clinet"},
		{"already in use", "SUBSCRIBE", to, "id:1"},
		{"header id", "SUBSCRIBE", to},
		{"prefetchSize", "SUBSCRIBE", to, "id:2", "activemq.prefetchSize:-1"},
		{"position 5", "SUBSCRIBE", to, "id:2", "selector:a = = 1"},
		{"client id", "SUBSCRIBE", "destination:/topic/a", "id:2", "activemq.subscriptionName:d"},
		{"ferry-limit", "SUBSCRIBE", to, "id:2", "ferry-limit:3"},
		{"no subscription", "UNSUBSCRIBE", "id:2"},
		{"ack header", "ACK", "id:1-x-1"},
		{"ack header", "NACK", "id:"},
		{"transaction", "COMMIT"},
		{"already connected", "CONNECT"},
		{"unknown command", "PUBLISH"},
	} {
		client := stomptest.Dial(t, address).Subscribe("/queue/b", "id:1")
		client.Refused(c[0], c[1], "", c[2:]...)
	}
	stomptest.Dial(t, address, "accept-version:1.0").Refused("1.1", "NACK", "", "message-id:1")
	stomptest.Dial(t, address).Subscribe("/queue/a").ReceiveOnly("/queue/a")
}

func TestASendRefusedWithoutAReceiptStopsLaterFrames(t *testing.T) {
	address := start(t)
	c := stomptest.Dial(t, address)
	c.Raw(stomptest.Encode("SEND", "before", "destination:a", "receipt:1") +
		stomptest.Encode("SEND", "bad", "destination:a", "priority:x") +
		strings.Repeat(stomptest.Encode("SEND", "after", "destination:a", "receipt:3"), 10_000))
	wantHeaders(t, c.Expect("RECEIPT"), "receipt-id:1")
	wantHeaders(t, c.Fails("priority"), "receipt-id")
	stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "before")
}

func TestClientThatEndsItsOutputStillGetsItsReceipts(t *testing.T) {
	c := stomptest.Dial(t, start(t))
	c.Post("SEND", "x", "destination:a", "receipt:1")
	if err := c.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	c.Expect("RECEIPT")
	c.Ends()
}

func TestClientThatComesBackEvictsItsStaleConnection(t *testing.T) {
	address := start(t)
	stale := stomptest.Dial(t, address, "client-id:a", "ferry-connection:1")
	stomptest.Open(t, address).Refused("client id", "CONNECT", "", "client-id:a", "ferry-connection:2")
	stomptest.Dial(t, address, "client-id:a", "ferry-connection:1")
	stale.Fails("connected again")
}
