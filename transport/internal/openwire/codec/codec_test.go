package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

// sample is a frame that ActiveMQ's own marshallers wrote. See testdata/Frames.java.
type sample struct {
	name   string
	format Format
	frame  []byte
}

const sampleText = "naïve 🚀 nul\x00"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func samples() (all []sample) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/frames.txt")))) {
		f := strings.Fields(line)
		all = append(all, sample{f[0], Format{must(strconv.Atoi(f[1])), f[2] == "tight"}, must(hex.DecodeString(f[3]))})
	}
	return all
}

func sampleNamed(name string, format Format) sample {
	for _, s := range samples() {
		if s.name == name && s.format == format {
			return s
		}
	}
	panic("no sample " + name)
}

var newest = Format{MaxVersion, true}

func decodeSample(name string) Object { return must(newest.Decode(sampleNamed(name, newest).frame)) }

func TestJavaFramesComeBackByteForByte(t *testing.T) {
	var encoder Encoder // shared, so that its guess at the size of the flags is often wrong
	for _, s := range samples() {
		o, err := s.format.Decode(s.frame)
		if err != nil {
			t.Errorf("%s %v: %v", s.name, s.format, err)
			continue
		}
		encoder.Format = s.format
		if got := must(encoder.Append([]byte("before"), o)); !bytes.Equal(got[6:], s.frame) {
			t.Errorf("%s %v:\n got %x\nwant %x", s.name, s.format, got[6:], s.frame)
		}
	}
}

func TestFieldsLandInTheirPlaces(t *testing.T) {
	const host = "ID:host-1-2-1:1"
	consumer, orders := ConsumerID{host, -1, 70_000}, message.Destination{Kind: message.Queue, Name: "orders"}
	want := map[string]Object{
		"connection": &ConnectionInfo{
			Header: Header{7, true}, ID: ConnectionID{host}, ClientID: "client", User: "user", Password: "secret",
			BrokerPath: []Object{&BrokerID{"b"}}, ClientMaster: true, FailoverReconnect: true,
		},
		"consumer": &ConsumerInfo{
			ID: consumer, Destination: message.Destination{Kind: message.Topic, Name: "prices.>"}, Prefetch: 100,
			Selector: "a > 1", SubscriptionName: "sub", NoLocal: true, Priority: 0xFE,
		},
		"ack": &MessageAck{
			Destination: orders, Consumer: consumer, Kind: PoisonAck, Count: 3,
			Transaction: TransactionID{Kind: TypeLocalTransactionID, Value: 1 << 40, Connection: ConnectionID{host}},
			Last:        MessageID{Producer: ProducerID{host, 2, 3}, Sequence: 4},
			PoisonCause: Exception{"java.lang.Throwable", "why"},
		},
		"remove":    &RemoveInfo{ID: &consumer, LastDelivered: UnknownDelivered},
		"prepare":   &TransactionInfo{Connection: ConnectionID{host}, ID: must(ParseBranch("-5:0102:")), Step: Prepare},
		"exception": &ExceptionResponse{Exception: Exception{"javax.jms.InvalidSelectorException", sampleText}},
	}
	for _, s := range samples() {
		if got := must(s.format.Decode(s.frame)); want[s.name] != nil && !reflect.DeepEqual(got, want[s.name]) {
			t.Errorf("%s %v:\n got %+v\nwant %+v", s.name, s.format, got, want[s.name])
		}
	}
}

func TestOffers(t *testing.T) {
	java := must(DecodeOffer(sampleNamed("offer", Format{Version: 12}).frame))
	if want := (Offer{newest, 30 * time.Second, 10 * time.Second, 1<<63 - 1}); java != want {
		t.Errorf("Java offers %+v, want %+v", java, want)
	}
	own := Offer{Format{10, false}, time.Minute, time.Second, 1 << 20}
	if got := must(DecodeOffer(must(own.Append(nil)))); got != own {
		t.Errorf("%+v came back as %+v", own, got)
	}
	if got, want := own.Agree(java), (Offer{Format{10, false}, 30 * time.Second, time.Second, 1 << 20}); got != want {
		t.Errorf("agreed on %+v, want %+v", got, want)
	}
}

func frameOf(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, s := range samples() {
		for end := PrefixSize; end < len(s.frame); end++ {
			if _, err := s.format.Decode(frameOf(s.frame[PrefixSize:end])); !errors.Is(err, errMalformed) {
				t.Fatalf("%s %v cut to %d bytes: got %v", s.name, s.format, end, err)
			}
		}
	}
}

func TestHostileFramesCostLittle(t *testing.T) {
	header := "\x00\x00\x00\x01\x00"
	response := header + "\x00\x00\x00\x01"
	for cause, content := range map[string]string{
		"nest more than":           "\x20" + response + strings.Repeat("\x01\x20"+response, 100_000),
		"more than 1024 objects":   "\x21" + response + "\x01\xff\xff" + strings.Repeat("\x01\x0a"+header, 0xffff),
		"needs 4294967295 bytes":   "\x01ActiveMQ\x00\x00\x00\x0c\x01\xff\xff\xff\xff",
		"type 200 is unknown":      "\xc8",
		"where type 123 belongs":   "\x13" + header + "\x01\x64",
		"follow its last field":    "\x0a" + header + "x",
		"does not start with":      "\x01Activemq\x00\x00\x00\x0c\x00",
		"where a destination belo": "\x11" + header + "\x01\x0a",
	} {
		frame := frameOf([]byte(content))
		var err error
		allocations := testing.AllocsPerRun(1, func() { _, err = Format{Version: 12}.Decode(frame) })
		if err == nil || !strings.Contains(err.Error(), cause) || allocations > 100 {
			t.Errorf("got %v after %v allocations, want %q", err, allocations, cause)
		}
	}
	if _, err := FrameSize([]byte{0xff, 0xff, 0xff, 0xff}, 1<<20); err == nil {
		t.Error("a frame of 4 GiB was accepted")
	}
}

func TestLongText(t *testing.T) {
	for _, size := range []int{32767, 32768, 65535} {
		sent := &ControlCommand{Command: strings.Repeat("x", size)}
		if got := must(newest.Decode(must(newest.Append(nil, sent)))); !reflect.DeepEqual(got, sent) {
			t.Errorf("text of %d bytes changed", size)
		}
	}
	if got, err := newest.Append([]byte("kept"), &ControlCommand{Command: strings.Repeat("🚀", 11_000)}); err == nil || string(got) != "kept" {
		t.Errorf("text past the limit gave %d bytes and %v", len(got), err)
	}
}

func TestText(t *testing.T) {
	for text, wire := range map[string]string{
		"plain é世":            "plain é世",
		"\x00🚀":               "\xC0\x80\xED\xA0\xBD\xED\xBA\x80",
		"half \xED\xA0\xBD é": "half \xED\xA0\xBD é",
	} {
		if got := string(appendText(nil, text, modifiedUTF8)); got != wire {
			t.Errorf("%q was written as %q, want %q", text, got, wire)
		}
		for _, form := range []string{wire, text} {
			if got := decodeText([]byte(form)); got != text {
				t.Errorf("%q was read as %q, want %q", form, got, text)
			}
		}
	}
	if got := string(appendText(nil, "a\xffb", modifiedUTF8)); got != "a\uFFFDb" {
		t.Errorf("a byte that is not text was written as %q", got)
	}
}

// FuzzDecode checks that whatever decodes can be written again, stored and converted.
func FuzzDecode(f *testing.F) {
	for _, s := range samples() {
		f.Add(uint8(s.format.Version-MinVersion), s.format.Tight, s.frame[PrefixSize:])
	}
	f.Fuzz(func(t *testing.T, version uint8, tight bool, content []byte) {
		format, frame := Format{MinVersion + int(version)%(MaxVersion-MinVersion+1), tight}, frameOf(content)
		_, _ = DecodeOffer(frame)
		o, err := format.Decode(frame)
		if err != nil {
			return
		}
		if written, err := format.Append(nil, o); err == nil {
			if _, err := format.Decode(written); err != nil {
				t.Fatalf("cannot read its own output: %v", err)
			}
		}
		var m message.Message
		if w, ok := o.(*Message); ok && new(Converter).FromWire(w, &m) == nil {
			_, _ = NeutralBody(&m, 1<<16)
			if stored, err := AppendStored(nil, m.Clone(), 1, 0); err == nil {
				if _, err := DecodeStored(stored, &m); err != nil {
					t.Fatalf("cannot read what it stored: %v", err)
				}
			}
		}
	})
}
