package codec

import (
	"math"
	"strings"
	"testing"
)

// sampleFrames pairs each kind of frame with what it must decode to.
func sampleFrames() map[string]any {
	cause := &Error{"amqp:not-found", strings.Repeat("long ", 60), Map{"n": int64(-1), "b": true, "s": "text"}}
	open := Open{"id", 512, 7, 1000, []string{"a"}, []string{"b", "c"}, Map{"product": "ferry"}}
	begin := Begin{Some[uint16](300), 1, 2, 3, 4}
	attach := Attach{
		Name: "link", Handle: 256, SenderMode: SendSettled, SettleSecond: true, DeliveryCount: 9, MaxMessageSize: 1 << 40,
		Source: &Terminus{
			Address: "a", Durable: 2, ExpiryPolicy: "never", Dynamic: true, DistributionMode: "copy",
			DefaultOutcome: State{Kind: Modified, Failed: true}, Outcomes: []string{"o"}, Capabilities: []string{"topic"},
		},
		Target: &Terminus{Coordinator: true, Capabilities: []string{"local"}},
	}
	flow := Flow{Some[uint32](0), 1, 2, 3, Some[uint32](4), Some[uint32](5), Some[uint32](6), true, true, nil}
	transfer := Transfer{Handle: 1, DeliveryID: Some[uint32](0), Tag: []byte{1}, More: true, State: State{Transaction: []byte{7}}, Aborted: true}
	disposition := Disposition{Receiver, 1, math.MaxUint32, true, State{Kind: Rejected, Error: cause, Transaction: []byte{7}}}
	detach := Detach{1, true, cause}
	return map[string]any{
		string(open.Append(nil)): open, string(begin.Append(nil, 1)): begin, string(attach.Append(nil, 1)): attach,
		string(flow.Append(nil, 1)): flow, string(transfer.Append(nil, 1, 0)): transfer,
		string(disposition.Append(nil, 1)): disposition, string(detach.Append(nil, 1)): detach,
		string(AppendEnd(nil, 1, cause)): cause, string(AppendClose(nil, nil)): (*Error)(nil),
		"\x00\x00\x00\x1e\x02\x00\x00\x00\x00\xa3\x10amqp:detach:list\xc0\x02\x01\x43": Detach{},
	}
}

func decodeFrame(data []byte) (any, error) {
	f, err := ParseFrame(data)
	switch f.Kind {
	case OpenFrame:
		return f.Open()
	case BeginFrame:
		return f.Begin()
	case AttachFrame:
		return f.Attach()
	case FlowFrame:
		return f.Flow()
	case TransferFrame:
		return f.Transfer()
	case DispositionFrame:
		return f.Disposition()
	case DetachFrame:
		return f.Detach()
	case EndFrame, CloseFrame:
		return f.Cause()
	case SASLInitFrame:
		mechanism, _, err := f.SASLInit()
		return mechanism, err
	case SASLResponseFrame:
		return f.SASLResponse()
	}
	return nil, err
}

func TestFramesRoundTrip(t *testing.T) {
	for data, want := range sampleFrames() {
		got, err := decodeFrame([]byte(data))
		equal(t, "frame", got, want)
		equal(t, "error", err, nil)
	}
}

func TestTransferOverheadIsBounded(t *testing.T) {
	largest := Transfer{Handle: math.MaxUint32, DeliveryID: Some[uint32](math.MaxUint32), Tag: make([]byte, 8), More: true}
	if size := len(largest.Append(nil, 0, 0)); size > MaxTransferOverhead {
		t.Errorf("a transfer takes %d bytes", size)
	}
}

func FuzzFrame(f *testing.F) {
	for data := range sampleFrames() {
		f.Add([]byte(data))
	}
	f.Add([]byte("\x00\x00\x00\x12\x02\x01\x00\x00\x00\x53\x41\xc0\x06\x02\xa3\x01P\xa0\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The broker repeats parts of an attach, so those must stay well formed.
		frame, err := decodeFrame(data)
		if attach, ok := frame.(Attach); ok && err == nil {
			if _, err := decodeFrame(attach.Append(nil, 0)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
