package amqp_test

import (
	"bytes"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

var accepted = codec.State{Kind: codec.Accepted}

func TestOtherVersionsAreToldOurs(t *testing.T) {
	s := start(t)
	for _, header := range []string{"AMQP\x00\x00\x09\x01", "AMQP\x01\x01\x00\x0a", "AMQP\x02\x01\x00\x00"} {
		p := s.socket()
		p.write([]byte(header))
		s.equal("the answer", string(decoded(io.ReadAll(p.in))), codec.Header)
	}
}

func TestPlainWithoutInitialResponseIsChallenged(t *testing.T) {
	p := start(t).socket()
	p.write([]byte(codec.SASLHeader + "\x00\x00\x00\x15\x02\x01\x00\x00\x00\x53\x41\xc0\x08\x01\xa3\x05PLAIN"))
	p.header(codec.SASLHeader)
	p.read(codec.SASLMechanismsFrame)
	p.read(codec.SASLChallengeFrame)
	p.write([]byte("\x00\x00\x00\x14\x02\x01\x00\x00\x00\x53\x43\xc0\x07\x01\xa0\x04\x00u\x00p"))
	p.header(string(codec.AppendSASLOutcome(nil, codec.SASLAccepted)))
}

func TestIdleTimeouts(t *testing.T) {
	s := startAt(t, "amqp://127.0.0.1:0?wireFormat.maxInactivityDuration=1000")
	p := s.socket()
	p.write((&codec.Open{IdleTimeout: 100}).Append([]byte(codec.Header)))
	p.header(codec.Header)
	s.equal("idle-time-out", decoded(p.read(codec.OpenFrame).Open()).IdleTimeout, uint32(500))
	frame := p.read(0)
	for frame.Kind == 0 {
		frame = p.next()
	}
	s.equal("condition", decoded(frame.Cause()).Condition, "amqp:resource-limit-exceeded")
}

func TestCreditEchoAndDrain(t *testing.T) {
	s := start(t)
	s.fill("q", "a", "b", "c")
	p := s.plainPeer()
	p.receiveFrom(0, "q")
	p.flow(credit(0, 0, 2))
	p.take("a")
	p.take("b")

	stale := credit(0, 0, 2) // as if sent before the two arrived
	stale.Echo = true
	p.flow(stale)
	echo := decoded(p.read(codec.FlowFrame).Flow())
	s.equal("count and credit", []uint32{echo.DeliveryCount.Value, echo.Credit.Value}, []uint32{2, 0})

	drain := credit(0, 2, 10)
	drain.Drain = true
	p.flow(drain)
	p.take("c")
	drained := decoded(p.read(codec.FlowFrame).Flow())
	s.equal("after the drain", []any{drained.DeliveryCount.Value, drained.Credit.Value, drained.Drain}, []any{uint32(12), uint32(0), true})
	s.fill("q", "d")
	p.quiet()
	p.flow(credit(0, 12, 1))
	p.take("d")
}

func TestSessionWindowHoldsFramesBack(t *testing.T) {
	s := start(t)
	bodies := []string{strings.Repeat("a", 900), strings.Repeat("b", 900), "c"}
	s.fill("q", bodies...)
	p := s.peer(codec.Open{MaxFrameSize: 512}, 1)
	p.receiveFrom(0, "q")
	drain := credit(0, 0, 100)
	drain.Drain = true
	p.flow(drain)
	for _, body := range bodies {
		var payload []byte
		for more := true; more; {
			frame := p.read(codec.TransferFrame)
			payload, more = append(payload, frame.Payload...), decoded(frame.Transfer()).More
			if p.window = 0; body != "c" {
				p.quiet()
			}
			p.window = 1
			p.flow(codec.Flow{})
		}
		s.equal("the message is whole", bytes.HasSuffix(payload, encoded(body)), true)
	}
	s.equal("delivery-count", decoded(p.read(codec.FlowFrame).Flow()).DeliveryCount.Value, uint32(100))
}

func TestDetachWithAClosedWindowLosesNothing(t *testing.T) {
	s := start(t)
	s.fill("q", "a", "b", "c")
	p := s.peer(codec.Open{}, 1)
	p.attach(codec.Attach{Role: codec.Receiver, SenderMode: codec.SendSettled, Source: &codec.Terminus{Address: "q"}})
	p.flow(credit(0, 0, 100))
	p.take("a")
	p.detach(0, true)
	s.holds("q", "b", "c")
}

func TestDispositionRangeSpansLinks(t *testing.T) {
	s := start(t)
	s.fill("one", "a", "b")
	s.fill("two", "c", "d")
	p := s.plainPeer()
	for handle, address := range []string{"one", "two"} {
		p.receiveFrom(uint32(handle), address)
		p.flow(credit(uint32(handle), 0, 2))
		p.read(codec.TransferFrame)
		p.read(codec.TransferFrame)
	}
	p.dispose(0, 0, true, codec.State{}) // With no outcome, the default returns it.
	p.dispose(0, math.MaxUint32, true, accepted)
	p.close()
	s.holds("one", "a")
	s.holds("two")
}

func TestPipelinedSendsAreAcceptedInRuns(t *testing.T) {
	const count, bad = 5000, 10
	p := start(t).plainPeer()
	p.attach(codec.Attach{Target: &codec.Terminus{Address: "q"}})
	var burst []byte
	for i := range count {
		payload := encoded("a")
		if i == bad {
			payload = []byte("no message")
		}
		burst = append(burst, p.transfer(codec.Transfer{Tag: []byte{1}}, payload)...)
	}
	p.write(burst)
	var next, frames, limit uint32
	for next < count {
		frame := p.next()
		if frame.Kind == codec.FlowFrame {
			flow := decoded(frame.Flow())
			limit = flow.DeliveryCount.Value + flow.Credit.Value
			continue
		}
		d := decoded(frame.Disposition())
		p.equal("the first id", d.First, next)
		p.equal("rejected", d.State.Kind == codec.Rejected, d.First <= bad && d.Last >= bad)
		next, frames = d.Last+1, frames+1
	}
	p.equal("dispositions are joined", frames < count, true)
	p.equal("credit is renewed", limit > count, true)
}

func TestAbortedDeliveryIsDropped(t *testing.T) {
	s := start(t)
	p := s.plainPeer()
	p.attach(codec.Attach{Target: &codec.Terminus{Address: "q"}})
	p.write(p.transfer(codec.Transfer{Tag: []byte{1}, More: true}, encoded("aborted")))
	p.write(p.transfer(codec.Transfer{Aborted: true}, nil))
	s.equal("outcome", p.send(0, encoded("kept"), nil), accepted)
	s.holds("q", "kept")
}

func TestEndlessMessageEndsItsLink(t *testing.T) {
	p := startAt(t, "amqp://127.0.0.1:0?wireFormat.maxFrameSize=4096").plainPeer()
	p.attach(codec.Attach{Target: &codec.Terminus{Address: "q"}})
	p.write(p.transfer(codec.Transfer{Tag: []byte{1}, More: true}, nil))
	p.write(bytes.Repeat(p.transfer(codec.Transfer{More: true}, make([]byte, 1000)), 10))
	p.equal("condition", decoded(p.read(codec.DetachFrame).Detach()).Error.Condition, "amqp:link:message-size-exceeded")
	p.close()
}

func TestViolationsAreNamed(t *testing.T) {
	s := start(t)
	attach := (&codec.Attach{Role: codec.Receiver, Source: &codec.Terminus{Address: "q"}}).Append(nil, 0)
	for _, c := range []struct {
		frames    []byte
		answer    codec.Descriptor
		condition string
	}{
		{[]byte("\xff\xff\xff\xff\x02\x00\x00\x00"), codec.CloseFrame, "amqp:connection:framing-error"},
		{[]byte("\x00\x00\x00\x08\x09\x00\x00\x00"), codec.CloseFrame, "amqp:connection:framing-error"},
		{[]byte("\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x12\x45"), codec.CloseFrame, "amqp:decode-error"},
		{(&codec.Open{}).Append(nil), codec.CloseFrame, "amqp:illegal-state"},
		{(&codec.Begin{}).Append(nil, 0), codec.CloseFrame, "amqp:illegal-state"},
		{(&codec.Flow{}).Append(nil, 9), codec.CloseFrame, "amqp:illegal-state"},
		{slices.Concat(attach, attach), codec.CloseFrame, "amqp:session:handle-in-use"},
		{(&codec.Transfer{Handle: 9}).Append(nil, 0, 0), codec.EndFrame, "amqp:session:unattached-handle"},
	} {
		p := s.plainPeer()
		p.write(c.frames)
		frame := p.next()
		for frame.Kind != c.answer {
			frame = p.next()
		}
		s.equal("condition", decoded(frame.Cause()).Condition, c.condition)
	}
}

// FuzzConnection sends any frames on an open session. The broker must end the connection once the input ends.
func FuzzConnection(f *testing.F) {
	address := serveAt(f, "127.0.0.1:0")
	p := new(peer)
	flow := credit(1, 0, 5)
	flow.IncomingWindow, flow.Drain = 1, true
	f.Add(slices.Concat(
		(&codec.Attach{Target: &codec.Terminus{Address: "q"}}).Append(nil, 0),
		(&codec.Attach{Handle: 1, Role: codec.Receiver, Source: &codec.Terminus{Address: "q"}}).Append(nil, 0),
		(&codec.Attach{Handle: 2, Target: &codec.Terminus{Coordinator: true}}).Append(nil, 0),
		p.transfer(codec.Transfer{Handle: 2, Tag: []byte{1}}, (&codec.Control{}).Append(nil)),
		p.transfer(codec.Transfer{Tag: []byte{1}}, encoded("a")),
		flow.Append(nil, 0),
		(&codec.Disposition{Role: codec.Receiver, Last: 9, State: accepted}).Append(nil, 0),
		(&codec.Detach{Handle: 1}).Append(nil, 0),
		codec.AppendEnd(nil, 0, nil),
	))
	f.Fuzz(func(t *testing.T, frames []byte) {
		p := (&site{T: t, address: address}).plainPeer()
		_, _ = p.conn.Write(frames)
		_ = p.conn.(*net.TCPConn).CloseWrite()
		p.must(p.conn.SetDeadline(time.Now().Add(patience)))
		if _, err := io.Copy(io.Discard, p.in); err != nil && strings.Contains(err.Error(), "timeout") {
			t.Fatal(err)
		}
	})
}

func TestPreferredConsumers(t *testing.T) {
	s := start(t)
	for queue, preferred := range map[string]codec.Attach{
		"a": {Source: &codec.Terminus{Address: "a?consumer.exclusive=true"}},
		"b": {Source: &codec.Terminus{Address: "queue://b?consumer.priority=3"}},
		"c": {Source: &codec.Terminus{Address: "c"}, Properties: codec.Map{"priority": int64(3)}},
	} {
		other, p := s.plainPeer(), s.plainPeer()
		other.receiveFrom(0, queue)
		preferred.Role = codec.Receiver
		p.attach(preferred)
		for _, each := range []*peer{other, p} {
			each.flow(credit(0, 0, 10))
			each.quiet()
		}
		s.fill(queue, "first", "second")
		p.take("first")
		p.take("second")
	}
}
