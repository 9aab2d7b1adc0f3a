package codec

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func fromWire(t *testing.T, w *Message) *message.Message {
	t.Helper()
	var m message.Message
	if err := new(Converter).FromWire(w, &m); err != nil {
		t.Fatal(err)
	}
	return m.Clone()
}

// toWire returns m as a peer reads it.
func toWire(t *testing.T, m *message.Message, format Format) *Message {
	t.Helper()
	var w Message
	if err := new(Converter).ToWire(m, format.Version, &w); err != nil {
		t.Fatal(err)
	}
	return must(format.Decode(must(format.Append(nil, &w)))).(*Message)
}

func TestMessagesLeaveAsTheyCame(t *testing.T) {
	for _, s := range samples() {
		if w, ok := must(s.format.Decode(s.frame)).(*Message); ok && w.Data == nil { // Only a broker makes advisories.
			if got := must(s.format.Append(nil, toWire(t, fromWire(t, w), s.format))); !bytes.Equal(got, s.frame) {
				t.Errorf("%s %v:\n got %x\nwant %x", s.name, s.format, got, s.frame)
			}
		}
	}
}

func TestBodiesCrossBothWays(t *testing.T) {
	for name, body := range map[string][]byte{
		"text":   []byte(sampleText),
		"bytes":  {0, 1, 0xff},
		"object": []byte("\xac\xed\x00\x05t\x00\x01oy"),
		"map":    message.AppendProperties(nil, message.Properties{{Name: "key", Value: message.String(sampleText)}}),
		"stream": message.AppendValues(nil, []message.Value{
			message.Bool(true), message.Byte(-1), message.Char('x'), message.Short(-2), message.Int(-3), message.Long(-4),
			message.Float(1.5), message.Double(2.5), message.String(sampleText), message.Bytes([]byte{9}),
		}),
	} {
		for _, prefix := range []string{"", "compressed-"} {
			if got, err := NeutralBody(fromWire(t, decodeSample(prefix+name).(*Message)), 1000); err != nil || !bytes.Equal(got, body) {
				t.Errorf("%s%s: got %q, %v; want %q", prefix, name, got, err, body)
			}
		}
		java := decodeSample(name).(*Message)
		got := toWire(t, &message.Message{Origin: message.AMQP, Kind: bodyKinds[java.Kind], Body: body}, StoreFormat)
		if got.Kind != java.Kind || !bytes.Equal(got.Content, java.Content) {
			t.Errorf("%s: wrote type %d %q where Java writes %q", name, got.Kind, got.Content, java.Content)
		}
	}
}

func TestInflationIsBounded(t *testing.T) {
	if _, err := NeutralBody(fromWire(t, decodeSample("compressed-text").(*Message)), 5); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestTextThatIsNotUTF8BecomesBytes(t *testing.T) {
	if w := toWire(t, &message.Message{Kind: message.TextBody, Body: []byte("caf\xe9")}, newest); w.Kind != TypeBytesMessage || string(w.Content) != "caf\xe9" {
		t.Errorf("got type %d with %q", w.Kind, w.Content)
	}
}

func TestEmojiInPropertiesSuitTheReader(t *testing.T) {
	m := &message.Message{Properties: message.Properties{{Name: "p", Value: message.String("🚀")}}}
	for version, want := range map[int]string{12: "🚀", 11: "\xED\xA0\xBD\xED\xBA\x80"} {
		if w := toWire(t, m, Format{Version: version}); !strings.HasSuffix(string(w.Properties), want) {
			t.Errorf("version %d got %q", version, w.Properties)
		}
	}
}

func TestForeignMessagesSurviveTheStore(t *testing.T) {
	sent := &message.Message{
		Origin: message.STOMP, Serial: 7<<40 + 5, ContentType: "text/xml", Kind: message.TextBody, Body: []byte("<a/>"),
		Destination: message.Destination{Kind: message.Queue, Name: "q"}, Priority: 9, Persistent: true,
		Properties: message.Properties{{Name: "long", Value: message.String(strings.Repeat("é", 40_000))}},
	}
	var got message.Message
	if deliveries := must(DecodeStored(must(AppendStored(nil, sent, 1, 2)), &got)); deliveries != 2 {
		t.Errorf("got %d deliveries", deliveries)
	}
	if got.MessageID() != sent.MessageID() || got.Sequence != 5 {
		t.Errorf("got id %s with sequence %d, want %s with 5", got.MessageID(), got.Sequence, sent.MessageID())
	}
	got.Origin, got.Serial, got.ID, got.Producer, got.Sequence = sent.Origin, sent.Serial, "", "", 0
	if !reflect.DeepEqual(&got, sent) {
		t.Errorf("got %.200v", got)
	}
}

func TestOldStoresAreRead(t *testing.T) {
	for _, version := range []int{9, 11} {
		var m message.Message
		must(DecodeStored(sampleNamed("text", Format{Version: version}).frame, &m))
		if m.MessageID() != "ID:host-1-2-1:1:2:3:4" || m.CorrelationID != sampleText || m.GroupSequence != -1 || m.Priority != 7 {
			t.Errorf("version %d: got %+v", version, m)
		}
	}
}

func TestHostileProperties(t *testing.T) {
	entry := "\x00\x00\x00\x01\x00\x01k"
	for cause, properties := range map[string]string{
		"nest more than":         entry + strings.Repeat("\x0c\x00\x00\x00\x01", 100_000),
		"more than 10000 values": entry + "\x0c\x7f\xff\xff\xff" + strings.Repeat("\x00", 100_000),
		"needs 2147483647 bytes": entry + "\x0a\x7f\xff\xff\xff",
		"unknown type 99":        entry + "\x63",
	} {
		err := new(Converter).FromWire(&Message{Kind: TypeMessage, Properties: []byte(properties)}, new(message.Message))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestNamesThatJavaCannotRead(t *testing.T) {
	for name, readable := range map[string]bool{"a?b=c": true, "a,topic://b": true, " ": false, "a?b=%": false, "a,queue://": false} {
		if err := CheckName(message.Destination{Kind: message.Queue, Name: name}); (err == nil) != readable {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

// relay returns one trip of an ordinary message through everything that a send and a dispatch use.
func relay(tb testing.TB) func() {
	w := decodeSample("plain-text").(*Message)
	w.Content = appendLongText(nil, strings.Repeat("x", 1024), modifiedUTF8)
	w.Properties = must(appendMap(nil, message.Properties{{Name: "n", Value: message.Int(1)}}, modifiedUTF8))
	frame, out := must(newest.Append(nil, w)), make([]byte, 0, 2048)
	decoder, encoder := &Decoder{Format: newest}, &Encoder{Format: newest}
	var from, to Converter
	var m message.Message
	dispatch := &MessageDispatch{Message: w}
	return func() {
		if from.FromWire(must(decoder.Decode(frame)).(*Message), &m) != nil || to.ToWire(&m, MaxVersion, w) != nil {
			tb.Fatal("cannot convert")
		}
		must(encoder.Append(out, dispatch))
	}
}

func TestRelayDoesNotAllocate(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, relay(t)); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkRelay(b *testing.B) {
	b.ReportAllocs()
	for trip := relay(b); b.Loop(); {
		trip()
	}
}

func TestASendersObjectsDoNotReachConsumers(t *testing.T) {
	exception := &ExceptionResponse{Exception: Exception{Class: "com.example.Anything", Message: "argument"}}
	sent := Message{Kind: TypeMessage, Extras: Extras{
		Data: exception, Cluster: []Object{&BrokerID{Value: "a"}, exception}, BrokerPath: []Object{&BrokerID{Value: "b"}},
	}}
	var m message.Message
	var got Message
	if err := new(Converter).FromWire(&sent, &m); err != nil {
		t.Fatal(err)
	}
	if err := new(Converter).ToWire(&m, MaxVersion, &got); err != nil {
		t.Fatal(err)
	}
	if got.Data != nil || got.Cluster != nil || len(got.BrokerPath) != 1 {
		t.Errorf("a consumer gets %+v", got.Extras)
	}
}
