package api

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

func messageOf(text string) (*message.Message, error) {
	line, err := ParseLine([]byte(text))
	if err != nil {
		return nil, err
	}
	return line.Message()
}

func TestALineTakesTimesAsOtherProgramsWriteThem(t *testing.T) {
	want := time.Date(2025, 3, 14, 9, 30, 0, 0, time.UTC).UnixMilli()
	for _, text := range []string{"2025-03-14T09:30:00Z", "2025-03-14 09:30:00.000Z", "2025-03-14T10:30:00+0100", "2025-03-14 10:30:00+01"} {
		if m, err := messageOf(`{"destination":"orders","timestamp":"` + text + `"}`); err != nil || m.Timestamp != want {
			t.Errorf("%s is read as %+v: %v", text, m, err)
		}
	}
}

func TestABadLineIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`[`:                                     "JSON array",
		`{"destination":"orders",`:              "several lines",
		`{"destination":"a","priority":"7"}`:    "priority: it takes a whole number",
		`{"destination":"a","body":{"n":1}}`:    "body: it takes a string",
		`{"destination":"a","remark":""}`:       `unknown field "remark"`,
		`{"timestamp":"2025-03-14T09:30:00"}`:   "with a zone",
		`{"destination":"a","properties":[{}]}`: "no name",
	} {
		if _, err := messageOf(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestABodyThatIsNotOfItsKindIsExportedAsBytes(t *testing.T) {
	broken := &message.Message{Destination: message.ParseDestination("orders"), Kind: message.MapBody, Body: []byte{9, 0xff}}
	line, err := LineOf(broken, 0)
	if err != nil || line.BodyError == "" {
		t.Fatalf("%+v: %v", line, err)
	}
	if m, err := line.Message(); err != nil || m.Kind != message.BytesBody || !bytes.Equal(m.Body, broken.Body) {
		t.Errorf("it is imported as %+v: %v", m, err)
	}
}
