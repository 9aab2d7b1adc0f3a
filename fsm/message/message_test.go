package message

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"
)

func fullMessage() *Message {
	return &Message{
		ID: "id", Producer: "producer", Sequence: 7, Serial: 9, Sender: "stomp",
		Destination: Destination{Topic, "a.b"}, ReplyTo: Destination{TempQueue, "r"}, OriginalDestination: Destination{Queue, "o"},
		CorrelationID: "c", Type: "t", ContentType: "text/plain", UserID: "u", GroupID: "g", GroupSequence: -1,
		Priority: 9, Persistent: true, Timestamp: 1, Expiration: 2, Origin: AMQP, Native: []byte{1},
		Kind: TextBody, NativeBody: true, Body: []byte("body"),
		Properties: Properties{
			{"null", Value{}}, {"bool", Bool(true)}, {"byte", Byte(-1)}, {"short", Short(-2)}, {"int", Int(-3)},
			{"long", Long(math.MinInt64)}, {"char", Char('é')}, {"float", Float(float32(math.NaN()))}, {"double", Double(-0.5)},
			{"string", String("😀")}, {"bytes", Bytes([]byte{0})}, {"list", List([]Value{Map(Properties{{"k", Int(1)}})})},
		},
	}
}

func TestEveryFieldSurvivesStorage(t *testing.T) {
	m := fullMessage()
	for field, value := range reflect.ValueOf(*m).Fields() {
		if value.IsZero() {
			t.Fatalf("the test leaves %s empty", field.Name)
		}
	}
	if got := m.Clone(); !reflect.DeepEqual(got, m) {
		t.Errorf("got %+v, want %+v", got, m)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fullMessage().AppendHeader(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Message
		if m.Decode(data) != nil {
			return
		}
		if clone := m.Clone(); !bytes.Equal(clone.AppendHeader(nil), m.AppendHeader(nil)) {
			t.Fatalf("%+v became %+v", m, clone)
		}
	})
}

func TestPatternsCoverNamesAndNarrowerPatterns(t *testing.T) {
	for pattern, c := range map[string]struct{ covers, misses []string }{
		"a.b":   {[]string{"a.b"}, []string{"a", "a.b.c", "a.*", "a.bb", "a.b."}},
		"a.*":   {[]string{"a.b", "a.", "a.*"}, []string{"a", "a.b.c", "a.>"}},
		"a.>":   {[]string{"a", "a.b", "a.b.c", "a.*", "a.>"}, []string{"ab", ">", "*.b"}},
		"*.b.>": {[]string{"a.b", ".b.c"}, []string{"b", "a.*"}},
		"a*":    {[]string{"a*"}, []string{"ab"}},
	} {
		for _, name := range slices.Concat(c.covers, c.misses) {
			if got := (Destination{Queue, pattern}).Covers(Destination{Queue, name}); got != slices.Contains(c.covers, name) {
				t.Errorf("%q covers %q: got %v", pattern, name, got)
			}
		}
	}
	if (Destination{Queue, ">"}).Covers(Destination{Topic, "a"}) {
		t.Error("a queue pattern covers a topic")
	}
}

func TestCompositeListsEachPartOnce(t *testing.T) {
	got := ParseDestination("/queue/a, topic://b,/topic/c,a").Parts()
	if want := []Destination{{Queue, "a"}, {Topic, "b"}, {Topic, "c"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
