package admin_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/transport/admin"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*api.Client
	t       *testing.T
	server  *admin.Server
	session *broker.Session
	address string
}

func start(t *testing.T, adjust ...func(*broker.Config)) *fixture {
	node := solo.Start(t, adjust...)
	f := &fixture{t: t, server: admin.New(admin.Config{Node: node.Cluster, Memory: node.Broker.Memory()}), session: node.Broker.Internal("")}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.server.SetBroker(node.Broker)
	go func() { _ = f.server.Serve(listener) }()
	t.Cleanup(func() { f.must(f.server.Close()) })
	f.address = listener.Addr().String()
	f.Client = api.NewClient(api.Options{Addresses: []string{f.address}})
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) store(queue string, m message.Message) {
	f.t.Helper()
	m.Destination = message.ParseDestination(queue)
	f.must(f.session.Send(&m, broker.SendOptions{}))
}

func (f *fixture) get(path string) (status int, body []byte) {
	f.t.Helper()
	f.must(f.session.Sync(f.t.Context()))
	response, err := http.Get("http://" + f.address + path)
	f.must(err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	f.must(err)
	return response.StatusCode, body
}

func TestOnlyANodeWithABrokerCallsItselfLeader(t *testing.T) {
	f := start(t)
	before, _ := f.get("/leader")
	f.server.SetBroker(nil)
	after, _ := f.get("/leader")
	if health, _ := f.get("/healthz"); before != http.StatusOK || after != http.StatusServiceUnavailable || health != http.StatusOK {
		t.Fatalf("/leader gave %d and then %d, and /healthz %d", before, after, health)
	}
}

func TestMetricsFollowConventions(t *testing.T) {
	f := start(t)
	f.store("a \"quoted\"\nname", message.Message{})
	_, text := f.get("/metrics")
	if problems, err := promlint.New(bytes.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the metrics break conventions: %v, %v", problems, err)
	}
}

func TestManyDestinationsArePagedAndTheirSeriesBounded(t *testing.T) {
	const count = 600
	f := start(t)
	for i := range count {
		f.store(fmt.Sprintf("q%03d", i), message.Message{})
	}
	f.store("q599", message.Message{})
	f.store("a"+strings.Repeat("long", 100), message.Message{})
	_, text := f.get("/metrics")
	if series := bytes.Count(text, []byte("\nferry_destination_bytes{")); series != 501 {
		t.Errorf("%d destinations have series", series)
	}
	for _, want := range []string{`{destination="queue://q599",priority="0"} 2`, `{destination="other",priority="0"} 101`, `ferry_messages{priority="0"} 602`} {
		if !bytes.Contains(text, []byte(want)) {
			t.Errorf("%s is missing", want)
		}
	}

	seen := map[string]bool{}
	for query, pages := (api.Query{Limit: 250}), 1; ; pages++ {
		page, err := f.Destinations(t.Context(), query)
		f.must(err)
		for _, d := range page.Items {
			seen[d.Name] = true
		}
		if query.After = page.Next; page.Next == "" {
			if pages != 3 || len(seen) != count+1 {
				t.Errorf("%d pages list %d destinations", pages, len(seen))
			}
			return
		}
	}
}

func TestAnyMessageCanBeShown(t *testing.T) {
	f := start(t)
	f.store("q", message.Message{
		Timestamp: math.MinInt64, Expiration: math.MaxInt64, Body: []byte{0xff, 0},
		Properties: message.Properties{
			{Name: "nan", Value: message.Double(math.NaN())}, {Name: "long", Value: message.Long(math.MaxInt64)},
			{Name: "bytes", Value: message.Bytes([]byte{1, 2})}, {Name: "null"},
		},
	})
	f.store("q", message.Message{Kind: message.TextBody, Body: []byte(strings.Repeat("世", 2000))})
	f.store("q", message.Message{Kind: message.MapBody, Body: message.AppendProperties(nil, message.Properties{{Name: "a", Value: message.Int(1)}})})
	f.store("q", message.Message{Kind: message.MapBody, Body: []byte("not a map")})
	f.must(f.session.Sync(t.Context()))
	page, err := f.Browse(t.Context(), api.Query{Destination: "q"})
	f.must(err)

	odd, long := page.Items[0], page.Items[1]
	want := map[string]any{"nan": "NaN", "long": json.Number("9223372036854775807"), "bytes": "0102", "null": nil}
	if !reflect.DeepEqual(odd.Properties, want) || !bytes.Equal(odd.Binary, []byte{0xff, 0}) || odd.Expiration.Year() != 9999 {
		t.Errorf("got %+v", odd)
	}
	if long.Body != strings.Repeat("世", 1365) || !long.Truncated || long.BodySize != 6000 {
		t.Errorf("%d bytes of long text are shown as %.20q, truncated %v", long.BodySize, long.Body, long.Truncated)
	}
	if page.Items[2].Body != `{"a":1}` || page.Items[3].Body != "not a map" {
		t.Errorf("maps are shown as %q and %q", page.Items[2].Body, page.Items[3].Body)
	}
}

func TestWhatIsSentIsWhatIsBrowsed(t *testing.T) {
	f := start(t)
	content := api.Content{
		Destination: "queue://q", CorrelationID: "c", Type: "t", ContentType: "image/png", ReplyTo: "topic://r", Group: "g", Binary: []byte{0x89},
		Properties: map[string]any{"text": "1", "int": json.Number("1"), "long": json.Number("9007199254740993"), "double": json.Number("1.5"), "flag": true},
	}
	sent, err := f.Send(t.Context(), api.Send{Content: content, Priority: new(int64(99))})
	f.must(err)
	page, err := f.Browse(t.Context(), api.Query{Destination: "q", Selector: "JMSMessageID = '" + sent.MessageID + "'"})
	f.must(err)
	if len(page.Items) != 1 || !reflect.DeepEqual(page.Items[0].Content, content) || page.Items[0].Priority != 9 {
		t.Fatalf("got %+v", page.Items)
	}
}

func TestTheAPIsRootListsItsRoutes(t *testing.T) {
	if status, body := start(t).get("/api/v1/"); status != http.StatusOK || !bytes.Contains(body, []byte(`"GET /api/v1/why"`)) {
		t.Errorf("got %d %s", status, body)
	}
}

func TestBodiesInAProtocolsOwnEncodingAreConverted(t *testing.T) {
	f := start(t)
	long := strings.Repeat("x", 2<<20)
	javaText := func(encoded string) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...)
	}
	const ship = "\xed\xa0\xbd\xed\xba\xa2"
	cases := []struct {
		origin message.Protocol
		kind   message.BodyKind
		stored []byte
		want   string
	}{
		{message.OpenWire, message.TextBody, javaText(ship), "🚢"},
		{message.OpenWire, message.TextBody, javaText(ship + long), "🚢" + long},
		{message.OpenWire, message.MapBody, []byte("\x00\x00\x00\x01\x00\x01n\x02\x07"), `{"n":7}`},
		{message.AMQP, message.MapBody, []byte("\x00\x53\x77\xc1\x06\x02\xa1\x01n\x54\x07"), `{"n":7}`},
		{message.AMQP, message.StreamBody, []byte("\x00\x53\x76\xc0\x04\x02\x41\x54\x07"), `[true,7]`},
	}
	for i, c := range cases {
		queue := fmt.Sprint("q", i)
		f.store(queue, message.Message{Origin: c.origin, Kind: c.kind, NativeBody: true, Body: c.stored})
		f.must(f.session.Sync(t.Context()))
		page, err := f.Browse(t.Context(), api.Query{Destination: queue})
		f.must(err)
		var whole strings.Builder
		shown := page.Items[0]
		f.must(f.Body(t.Context(), queue, shown.ID, &whole))
		if whole.String() != c.want || shown.Truncated != (len(c.want) > len(long)) || !shown.Truncated && shown.Body != c.want {
			t.Errorf("%s %s: shown as %.40q and downloaded as %.40q, want %.40q", c.origin, c.kind, shown.Body, whole.String(), c.want)
		}
	}
}
