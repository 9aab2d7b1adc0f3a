package codec

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// decode reads one whole packet of any type.
func decode(version Version, packet []byte) (any, error) {
	header, err := DecodeHeader(packet)
	if err != nil {
		return nil, err
	}
	if header.Size == 0 || header.Size > len(packet) {
		return nil, errors.New("incomplete")
	}
	if err := header.CheckFlags(version); err != nil {
		return nil, err
	}
	switch body := packet[header.Length:header.Size]; header.Type {
	case TypeConnect:
		c := new(Connect)
		return c, c.Decode(body)
	case TypePublish:
		p := new(Publish)
		return p, p.Decode(version, header.Flags, body)
	case TypeSubscribe, TypeUnsubscribe:
		return DecodeSubscribe(version, header.Type, body)
	case TypeDisconnect:
		d := new(Disconnect)
		return d, d.Decode(version, body)
	default:
		return DecodeAck(version, body)
	}
}

func frame(first byte, body string) []byte {
	return append(appendHeader(nil, Type(first>>4), first&0xf, len(body)), body...)
}

var badPackets = []struct {
	name    string
	version Version
	packet  []byte
	want    Reason
}{
	{"five bytes of length", V5, []byte("\x30\xff\xff\xff\xff\x01"), MalformedPacket},
	{"padded length", V5, []byte("\xc0\x80\x00"), MalformedPacket},
	{"other protocol", V5, frame(0x10, "\x00\x04HTTP\x04\x02\x00\x00\x00\x00"), MalformedPacket},
	{"level 6", V5, frame(0x10, "\x00\x04MQTT\x06\x02\x00\x00\x00\x00"), UnsupportedVersion},
	{"reserved flag", V5, frame(0x10, "\x00\x04MQTT\x04\x03\x00\x00\x00\x00"), MalformedPacket},
	{"will QoS without will", V5, frame(0x10, "\x00\x04MQTT\x04\x0a\x00\x00\x00\x00"), MalformedPacket},
	{"password alone", V5, frame(0x10, "\x00\x04MQTT\x04\x42\x00\x00\x00\x00\x00\x00"), MalformedPacket},
	{"missing user", V5, frame(0x10, "\x00\x04MQTT\x04\x82\x00\x00\x00\x00"), MalformedPacket},
	{"bytes left over", V5, frame(0x10, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00x"), MalformedPacket},
	{"receive maximum 0", V5, frame(0x10, "\x00\x04MQTT\x05\x02\x00\x00\x03\x21\x00\x00\x00\x00"), ProtocolError},
	{"QoS 3", V311, frame(0x36, "\x00\x01a\x00\x01"), MalformedPacket},
	{"duplicate at QoS 0", V311, frame(0x38, "\x00\x01a"), MalformedPacket},
	{"packet id 0", V311, frame(0x32, "\x00\x01a\x00\x00"), ProtocolError},
	{"NUL in topic", V311, frame(0x30, "\x00\x01\x00"), MalformedPacket},
	{"surrogate in topic", V311, frame(0x30, "\x00\x03\xed\xa0\x80"), MalformedPacket},
	{"topic past the end", V311, frame(0x30, "\xff\xffa"), MalformedPacket},
	{"properties past the end", V5, frame(0x30, "\x00\x01a\x7f"), MalformedPacket},
	{"repeated property", V5, frame(0x30, "\x00\x01a\x04\x01\x01\x01\x01"), ProtocolError},
	{"foreign property", V5, frame(0x30, "\x00\x01a\x03\x21\x00\x01"), MalformedPacket},
	{"unknown property", V5, frame(0x30, "\x00\x01a\x02\xff\x00"), MalformedPacket},
	{"payload format 2", V5, frame(0x30, "\x00\x01a\x02\x01\x02"), ProtocolError},
	{"many properties", V5, frame(0x30, "\x00\x01a"+string(appendProperties(nil, V5, bytes.Repeat(AppendUser(nil, "", ""), maxUserProperties+1)))), QuotaExceeded},
	{"SUBSCRIBE flags", V311, frame(0x80, "\x00\x01\x00\x01a\x00"), MalformedPacket},
	{"no filter", V311, frame(0x82, "\x00\x01"), ProtocolError},
	{"options of 5 in 3.1.1", V311, frame(0x82, "\x00\x01\x00\x01a\x04"), MalformedPacket},
	{"retain handling 3", V5, frame(0x82, "\x00\x01\x00\x00\x01a\x30"), ProtocolError},
	{"subscription id 0", V5, frame(0x82, "\x00\x01\x02\x0b\x00\x00\x01a\x00"), ProtocolError},
	{"many filters", V311, frame(0xa2, "\x00\x01"+strings.Repeat("\x00\x01a", maxFilters+1)), QuotaExceeded},
	{"reason in 3.1.1", V311, frame(0x40, "\x00\x01\x00"), MalformedPacket},
	{"DISCONNECT with a body in 3.1.1", V311, frame(0xe0, "\x00"), MalformedPacket},
}

func TestBadPacketsAreRefusedWithTheirReason(t *testing.T) {
	for _, c := range badPackets {
		_, err := decode(c.version, c.packet)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Reason != c.want {
			t.Errorf("%s: got %#v, want reason %#x", c.name, err, c.want)
		}
	}
}

func TestVersion31IsAllowedItsLiberties(t *testing.T) {
	for _, packet := range [][]byte{
		frame(0x10, "\x00\x06MQIsdp\x03\xc2\x00\x00\x00\x01a"),
		frame(0x8a, "\x00\x01\x00\x01a\x00"),
		frame(0x6a, "\x00\x01"),
	} {
		if _, err := decode(V31, packet); err != nil {
			t.Errorf("%x: %v", packet, err)
		}
	}
}

func pahoConnect() []byte {
	var buffer bytes.Buffer
	_, _ = (&packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "id", KeepAlive: 7, CleanStart: true,
		UsernameFlag: true, Username: "ann", PasswordFlag: true, Password: []byte("\x00\xff"),
		Properties: &packets.Properties{SessionExpiryInterval: new(uint32(70_000)), ReceiveMaximum: new(uint16(300))},
		WillFlag:   true, WillQOS: 2, WillRetain: true, WillTopic: "w", WillMessage: []byte("bye"),
		WillProperties: &packets.Properties{WillDelayInterval: new(uint32(3)), User: []packets.User{{Key: "k", Value: "v"}}},
	}).WriteTo(&buffer)
	return buffer.Bytes()
}

func TestConnectFromPaho(t *testing.T) {
	decoded, err := decode(V5, pahoConnect())
	if err != nil {
		t.Fatal(err)
	}
	c := decoded.(*Connect)
	got := []any{
		c.Version, c.ClientID, c.KeepAlive, c.CleanStart, c.User, c.Password, c.Properties.Number(SessionExpiry, 0), c.Properties.Number(ReceiveMaximum, 0),
		c.Will.QoS, c.Will.Retain, c.Will.Topic, string(c.Will.Payload), c.Will.Properties.Number(WillDelay, 0), c.Will.Properties.User,
	}
	want := []any{V5, "id", uint16(7), true, "ann", "\x00\xff", uint32(70_000), uint32(300), uint8(2), true, "w", "bye", uint32(3), []Pair{{"k", "v"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEncodings(t *testing.T) {
	old, modern := Encoder{Version: V311, MaxSize: 100}, Encoder{Version: V5, MaxSize: 100}
	small, terse := Encoder{Version: V5, MaxSize: 9}, Encoder{Version: V5, MaxSize: 100, Terse: true}
	refused, reasons := Ack{1, NotAuthorized, "no"}, []Reason{1, NotAuthorized}
	for i, c := range [][2]string{
		{string(old.AppendConnAck(nil, true, []byte("ignored"))), "\x20\x02\x01\x00"},
		{string(Encoder{Version: V31}.AppendConnAck(nil, true, nil)), "\x20\x02\x00\x00"},
		{string(old.AppendRefusal(nil, BadCredentials, "no")), "\x20\x02\x00\x04"},
		{string(old.AppendRefusal(nil, MalformedPacket, "no")), ""},
		{string(modern.AppendRefusal(nil, BadCredentials, "no")), "\x20\x08\x00\x86\x05\x1f\x00\x02no"},
		{string(modern.AppendAck(nil, TypePubRel, Ack{ID: 258})), "\x62\x02\x01\x02"},
		{string(modern.AppendAck(nil, TypePubAck, refused)), "\x40\x09\x00\x01\x87\x05\x1f\x00\x02no"},
		{string(small.AppendAck(nil, TypePubAck, refused)), "\x40\x04\x00\x01\x87\x00"},
		{string(terse.AppendAck(nil, TypePubAck, refused)), "\x40\x04\x00\x01\x87\x00"},
		{string(old.AppendSubAck(nil, TypeSubAck, 1, reasons, "no")), "\x90\x04\x00\x01\x01\x80"},
		{string(old.AppendSubAck(nil, TypeUnsubAck, 1, reasons, "no")), "\xb0\x02\x00\x01"},
		{string(modern.AppendSubAck(nil, TypeSubAck, 1, reasons, "")), "\x90\x05\x00\x01\x00\x01\x87"},
		{string(old.AppendDisconnect(nil, SessionTakenOver, "no")), ""},
		{string(modern.AppendDisconnect(nil, SessionTakenOver, "n\xff")), "\xe0\x06\x8e\x04\x1f\x00\x01n"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %x, want %x", i, c[0], c[1])
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(uint8(V5), pahoConnect())
	for _, c := range badPackets {
		if len(c.packet) < 100 {
			f.Add(uint8(c.version), c.packet)
		}
	}
	f.Fuzz(func(t *testing.T, level uint8, packet []byte) {
		version := V31 + Version(level%3)
		decoded, err := decode(version, packet)
		p, ok := decoded.(*Publish)
		if err != nil || !ok {
			return
		}
		var properties []byte
		for _, pair := range p.Properties.User {
			properties = AppendUser(properties, pair.Name, pair.Value)
		}
		out := Outgoing{[]byte(p.Topic), p.QoS, p.Retain, properties, len(p.Payload)}
		head, err := Encoder{Version: version, MaxSize: len(packet)}.PublishHead(nil, &out)
		if err != nil {
			t.Fatal(err)
		}
		if p.QoS > 0 {
			head.Identify(p.ID, true)
		}
		decoded, err = decode(version, append(head.Bytes, p.Payload...))
		if err != nil {
			t.Fatal(err)
		}
		fields := func(p *Publish) []any {
			return []any{p.Topic, p.ID, p.QoS, p.Retain, p.Properties.User, string(p.Payload)}
		}
		if got := fields(decoded.(*Publish)); !reflect.DeepEqual(got, fields(p)) {
			t.Errorf("%v came back as %v", fields(p), got)
		}
	})
}
