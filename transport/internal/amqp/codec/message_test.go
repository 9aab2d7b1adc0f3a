package codec

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/fsm/message"
)

const (
	testNow   = 1_700_000_000_000
	testLimit = 1 << 20
)

func marshal(t testing.TB, m *amqp.Message) []byte {
	t.Helper()
	data, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t testing.TB, sent *amqp.Message) *message.Message {
	t.Helper()
	var m message.Message
	if err := DecodeMessage(&m, marshal(t, sent), testNow, testLimit); err != nil {
		t.Fatal(err)
	}
	return m.Clone()
}

func encode(t testing.TB, m *message.Message) ([]byte, *amqp.Message) {
	t.Helper()
	out := Outgoing{Message: m, Body: m.Body, Now: testNow + 1000, Deliveries: 2}
	head, tail, err := out.Append(nil)
	if err != nil {
		t.Fatal(err)
	}
	data := append(head, tail...)
	var got amqp.Message
	if err := got.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	return data, &got
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func fullMessage() *amqp.Message {
	return &amqp.Message{
		Header:              &amqp.MessageHeader{Durable: true, Priority: 200, TTL: time.Minute},
		DeliveryAnnotations: amqp.Annotations{"x-opt-hop": "gone"},
		Annotations:         amqp.Annotations{replyToAnnotation: int8(1)},
		Properties: &amqp.MessageProperties{
			MessageID: uint64(7), To: new("orders"), Subject: new("type"), ReplyTo: new("replies"),
			CorrelationID: amqp.UUID{0: 0xab, 15: 1}, ContentType: new("text/plain"), UserID: []byte("ann"),
			AbsoluteExpiryTime: new(time.UnixMilli(testNow + 90_000)), CreationTime: new(time.UnixMilli(testNow - 5)),
			GroupID: new("group"), GroupSequence: new(uint32(3)), ReplyToGroupID: new("other"),
		},
		ApplicationProperties: map[string]any{"big": uint64(math.MaxUint64)},
		Data:                  [][]byte{[]byte("grüße")},
	}
}

func TestHeadersReachTheModel(t *testing.T) {
	m := decode(t, fullMessage())
	m.Native = nil
	equal(t, "message", m, &message.Message{
		ID: "ID:AMQP_ULONG:7", Destination: message.ParseDestination("orders"), ReplyTo: message.ParseDestination("topic://replies"),
		CorrelationID: "ID:AMQP_UUID:ab000000-0000-0000-0000-000000000001", Type: "type", ContentType: "text/plain", UserID: "ann",
		GroupID: "group", GroupSequence: 3, Priority: 9, Persistent: true, Timestamp: testNow - 5, Expiration: testNow + 90_000,
		Properties: message.Properties{{Name: "big", Value: message.String("18446744073709551615")}},
		Origin:     message.AMQP, Kind: message.TextBody, Body: []byte("grüße"),
	})
}

func TestBareMessageLeavesUnchanged(t *testing.T) {
	sent := fullMessage()
	sent.Footer = amqp.Annotations{"x-opt-signature": "abc"}
	data, got := encode(t, decode(t, sent))
	equal(t, "header", got.Header, &amqp.MessageHeader{Durable: true, Priority: 200, TTL: 89 * time.Second, DeliveryCount: 2})
	equal(t, "delivery annotations", len(got.DeliveryAnnotations), 0)
	sent.Header, sent.DeliveryAnnotations = nil, nil
	if !bytes.HasSuffix(data, marshal(t, sent)) {
		t.Errorf("the sections changed: %x", data)
	}
}

func TestDeadLetterGainsItsCauseAndLosesItsExpiry(t *testing.T) {
	m := decode(t, fullMessage())
	m.Expiration = 0
	m.Properties.Set(message.FailureCause, message.String("expired"))
	_, got := encode(t, m)
	equal(t, "properties", got.ApplicationProperties, map[string]any{"big": uint64(math.MaxUint64), message.FailureCause: "expired"})
	equal(t, "expiry", got.Properties.AbsoluteExpiryTime == nil && got.Header.TTL == 0, true)
	equal(t, "the field after it", got.Properties.ReplyToGroupID, new("other"))
}

func TestBodiesBecomeNeutral(t *testing.T) {
	typed := func(contentType, body string) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{ContentType: &contentType}, Data: [][]byte{[]byte(body)}}
	}
	stream := string(message.AppendValues(nil, []message.Value{message.String("a"), message.Short(200)}))
	nested := message.Properties{{Name: "k", Value: message.List([]message.Value{message.Int(-1), message.Int(70000)})}}
	for _, c := range []struct {
		sent *amqp.Message
		kind message.BodyKind
		body string
	}{
		{amqp.NewMessage([]byte{0, 255}), message.BytesBody, "\x00\xff"},
		{&amqp.Message{Data: [][]byte{{1}, {2}}}, message.BytesBody, "\x01\x02"},
		{typed("application/json; charset=UTF-8", "{}"), message.TextBody, "{}"},
		{typed("text/plain; charset=utf-16", "a\x00"), message.BytesBody, "a\x00"},
		{typed("text/plain", "\xff"), message.BytesBody, "\xff"},
		{typed(javaObjectType, "\xac\xed"), message.ObjectBody, "\xac\xed"},
		{&amqp.Message{Value: strings.Repeat("é", 200)}, message.TextBody, strings.Repeat("é", 200)},
		{&amqp.Message{Value: int64(-42)}, message.TextBody, "-42"},
		{&amqp.Message{Value: []any{"a", uint8(200)}}, message.StreamBody, stream},
		{&amqp.Message{Sequence: [][]any{{"a"}, {uint8(200)}}}, message.StreamBody, stream},
		{&amqp.Message{Value: map[string]any{"k": []int32{-1, 70000}}}, message.MapBody, string(message.AppendProperties(nil, nested))},
		{&amqp.Message{Header: &amqp.MessageHeader{}}, message.NoBody, ""},
	} {
		m := decode(t, c.sent)
		body := m.Body
		if m.NativeBody {
			var err error
			if body, err = NeutralBody(m, testLimit); err != nil {
				t.Fatal(err)
			}
		}
		equal(t, "kind and body", []any{m.Kind, string(body)}, []any{c.kind, c.body})
	}
}

func TestForeignMessageFollowsTheJMSMapping(t *testing.T) {
	entries := message.Properties{{Name: "n", Value: message.Short(-3)}, {Name: "n", Value: message.Long(9)}}
	_, got := encode(t, &message.Message{
		Origin: message.STOMP, Serial: 5, Destination: message.ParseDestination("/topic/a"), ReplyTo: message.ParseDestination("/temp-queue/b"),
		CorrelationID: "bad\xff", Priority: 7, Expiration: testNow + 3000, Properties: entries,
		Kind: message.MapBody, Body: message.AppendProperties(nil, entries),
	})
	equal(t, "header", got.Header, &amqp.MessageHeader{Priority: 7, TTL: 2 * time.Second, DeliveryCount: 2})
	equal(t, "annotations", got.Annotations, amqp.Annotations{bodyKindAnnotation: int8(2), toAnnotation: int8(1), replyToAnnotation: int8(2)})
	p := got.Properties
	equal(t, "properties", []any{p.MessageID, *p.To, *p.ReplyTo, p.CorrelationID, p.AbsoluteExpiryTime.UnixMilli()},
		[]any{"ID:ferry:1:1:5", "topic://a", "temp-queue://b", "bad\uFFFD", int64(testNow + 3000)})
	equal(t, "application properties", got.ApplicationProperties, map[string]any{"n": int16(-3)})
	equal(t, "body", got.Value, map[string]any{"n": int16(-3)})
}

func TestIDsKeepTheirTypeThroughOtherProtocols(t *testing.T) {
	for _, id := range []any{"plain", "ID:jms", "ID:AMQP_ULONG:1", uint64(math.MaxUint64), amqp.UUID{3: 9}, []byte{0, 0xfe}} {
		request := decode(t, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, CorrelationID: id}})
		for _, text := range []string{request.ID, request.CorrelationID} {
			_, reply := encode(t, &message.Message{CorrelationID: text})
			equal(t, text, reply.Properties.CorrelationID, id)
		}
	}
}

func TestSchedulingAnnotations(t *testing.T) {
	for name, v := range map[string]any{"x-opt-delivery-time": time.UnixMilli(testNow + 500), "x-opt-delivery-delay": int64(500)} {
		m := decode(t, &amqp.Message{Annotations: amqp.Annotations{name: v}})
		equal(t, name, m.Properties, message.Properties{{Name: message.ScheduledDelay, Value: message.Long(500)}})
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	deep := []byte{codeList0}
	for range maxDepth + 1 {
		out, start := openCompound(nil)
		deep = closeCompound(append(out, deep...), start, codeList8, 1)
	}
	for data, want := range map[string]string{
		"":                                 "no sections",
		"plain text":                       "not a section",
		"\x00\x53\x75\xb0\xff\xff\xff\xff": "cut short",
		"\x00\x53\x75\xa1\x00":             "wrong type",
		"\x00\x53\x77\x40\x00\x53\x77\x40": "cannot follow",
		"\x00\x53\x77\x40\x00\x53\x70\x45": "cannot follow",
		"\x00\x53\x77\xa1\x01\xff":         "not UTF-8",
		"\x00\x53\x77\xc1\x02\x01\x40":     "without a value",
		"\x00\x53\x77\x01":                 "not the code",
		"\x00\x53\x74\xc1\x03\x02\x43\x43": "name is not text",
		"\x00\x53\x70\xc0\x02\x01\x43":     "durable is not a boolean",
		"\x00\x53\x77" + string(deep):      "nested",
		"\x00\x53\x77\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40": "take no room",
	} {
		err := DecodeMessage(new(message.Message), []byte(data), testNow, testLimit)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want an error that says %q", data, err, want)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(marshal(f, fullMessage()))
	f.Add(marshal(f, &amqp.Message{Value: map[string]any{"k": []any{[]int32{1}, 1.5, nil}}}))
	f.Add(marshal(f, &amqp.Message{Sequence: [][]any{{"a"}, {true}}}))
	f.Add((&Control{Discharge: true, Transaction: []byte{1}}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = DecodeControl(data)
		_, _ = NeutralBody(&message.Message{Body: data}, testLimit)
		var m message.Message
		if DecodeMessage(&m, data, testNow, testLimit) != nil {
			return
		}
		// Whatever was let in must go out well formed, as it came and as a stranger's would.
		out := Outgoing{Message: &m, Body: m.Body, Now: testNow}
		m.Properties.Set(message.FailureCause, message.String("cause"))
		for _, m.Origin = range []message.Protocol{message.AMQP, message.Neutral} {
			head, tail, err := out.Append(nil)
			if err == nil {
				err = DecodeMessage(new(message.Message), append(head, tail...), testNow, 64*testLimit)
			}
			if err != nil {
				t.Fatalf("from %s: %v", m.Origin, err)
			}
			if m.NativeBody {
				if out.Body, err = NeutralBody(&m, testLimit); err != nil {
					return
				}
			}
		}
	})
}

func BenchmarkMessage(b *testing.B) {
	data := marshal(b, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 1024)}})
	var m message.Message
	var head []byte
	b.ReportAllocs()
	for b.Loop() {
		if err := DecodeMessage(&m, data, testNow, testLimit); err != nil {
			b.Fatal(err)
		}
		head, _, _ = (&Outgoing{Message: &m}).Append(head[:0])
	}
}
