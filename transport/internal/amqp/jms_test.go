package amqp_test

import (
	"math"
	"testing"

	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

// These tests say what Qpid JMS says.

const coordinator = 9

func (s *site) named(container string) *peer {
	s.Helper()
	return s.peer(codec.Open{ContainerID: container, Desired: []string{"sole-connection-for-container"}}, math.MaxInt32)
}

func (s *site) transacted() *peer {
	s.Helper()
	p := s.plainPeer()
	p.attach(codec.Attach{Handle: coordinator, Target: &codec.Terminus{Coordinator: true}})
	return p
}

func (p *peer) declare() []byte {
	p.Helper()
	state := p.send(coordinator, (&codec.Control{}).Append(nil), nil)
	p.equal("outcome", state.Kind, codec.Declared)
	return state.Transaction
}

func discharge(id []byte, fail bool) []byte {
	return (&codec.Control{Discharge: true, Transaction: id, Fail: fail}).Append(nil)
}

func TestTransactedSends(t *testing.T) {
	s := start(t)
	p := s.transacted()
	p.attach(codec.Attach{Target: &codec.Terminus{Address: "q"}})
	committed, rolledBack, doomed, abandoned := p.declare(), p.declare(), p.declare(), p.declare()
	for body, id := range map[string][]byte{"committed": committed, "rolled back": rolledBack, "doomed": doomed, "abandoned": abandoned} {
		s.equal("state", p.send(0, encoded(body), id), codec.State{Kind: codec.Accepted, Transaction: id})
	}
	s.equal("a malformed message", p.send(0, []byte("x"), doomed).Kind, codec.Rejected)
	s.holds("q")

	s.equal("commit", p.send(coordinator, discharge(committed, false), nil), accepted)
	s.equal("rollback", p.send(coordinator, discharge(rolledBack, true), nil), accepted)
	s.equal("doomed", p.send(coordinator, discharge(doomed, false), nil).Error.Condition, "amqp:transaction:rollback")
	s.equal("again", p.send(coordinator, discharge(committed, false), nil).Error.Condition, "amqp:transaction:unknown-id")
	p.detach(coordinator, true)
	s.equal("after the detach", p.send(0, encoded("late"), abandoned).Error.Condition, "amqp:transaction:unknown-id")
	s.holds("q", "committed")
}

func TestTransactedOutcomes(t *testing.T) {
	s := start(t)
	s.fill("q", "settled", "unsettled")
	p := s.transacted()
	p.receiveFrom(0, "q")
	p.flow(credit(0, 0, 2))
	settled, _ := p.take("settled")
	unsettled, _ := p.take("unsettled")
	retire := func(id []byte) {
		p.dispose(settled, settled, true, codec.State{Kind: codec.Accepted, Transaction: id})
		p.dispose(unsettled, unsettled, false, codec.State{Kind: codec.Accepted, Transaction: id})
	}

	id := p.declare()
	retire(id)
	s.equal("rollback", p.send(coordinator, discharge(id, true), nil), accepted)
	p.flow(credit(0, 2, 5))
	settled, again := p.take("settled")
	s.equal("delivery-count", again.Header.DeliveryCount, uint32(1))

	id = p.declare()
	retire(id)
	p.write(p.transfer(codec.Transfer{Handle: coordinator, Tag: []byte{1}}, discharge(id, false)))
	s.equal("the broker settles", decoded(p.read(codec.DispositionFrame).Disposition()),
		codec.Disposition{Role: codec.Sender, First: unsettled, Last: unsettled, Settled: true, State: accepted})
	s.equal("commit", decoded(p.read(codec.DispositionFrame).Disposition()).State, accepted)
	p.close()
	s.holds("q")
}

func TestDurableSubscription(t *testing.T) {
	s := start(t)
	p := s.named("app")
	p.attach(codec.Attach{Name: "sub", Role: codec.Receiver, Source: &codec.Terminus{
		Address: "t", Capabilities: []string{"topic"}, Durable: 2, Filters: []codec.Filter{{Name: "jms-selector", Selector: "body <> 'b'"}},
	}})
	p.close()
	s.fill("topic://t", "b", "a")

	p = s.named("app")
	lookUp := codec.Attach{Name: "sub", Role: codec.Receiver}
	source := p.attach(lookUp).Source
	s.equal("source", []string{source.Address, source.Filters[0].Selector}, []string{"topic://t", "body <> 'b'"})
	p.flow(credit(0, 0, 1))
	p.take("a")
	s.equal("unsubscribing", p.detach(0, true), "")
	s.equal("the source afterwards", p.attach(lookUp).Source, (*codec.Terminus)(nil))
	s.equal("condition", decoded(p.read(codec.DetachFrame).Detach()).Error.Condition, "amqp:not-found")
}

func TestSharedSubscription(t *testing.T) {
	s := start(t)
	source := &codec.Terminus{Address: "topic://t", Capabilities: []string{"shared", "global"}, Durable: 2}
	one, two := s.named("one"), s.named("two")
	one.attach(codec.Attach{Name: "sub|global", Role: codec.Receiver, Source: source})
	two.attach(codec.Attach{Name: "sub|global2", Role: codec.Receiver, Source: source})
	s.fill("topic://t", "a", "b")
	one.flow(credit(0, 0, 1))
	one.take("a")
	two.flow(credit(0, 0, 1))
	two.take("b")
	s.equal("unsubscribing while in use", two.detach(0, true), "amqp:resource-locked")
	one.detach(0, false)
	found := two.attach(codec.Attach{Name: "sub|global", Role: codec.Receiver, Desired: source.Capabilities})
	s.equal("capabilities", found.Source.Capabilities, []string{"topic", "shared", "global"})
	s.equal("unsubscribing", two.detach(0, true), "")
}

func TestBrowsingRemovesNothing(t *testing.T) {
	s := start(t)
	s.fill("q", "a", "b")
	p := s.plainPeer()
	for handle, mode := range []codec.SenderMode{codec.SendSettled, codec.SendUnsettled} {
		p.attach(codec.Attach{Handle: uint32(handle), Role: codec.Receiver, SenderMode: mode, Source: &codec.Terminus{Address: "q", DistributionMode: "copy"}})
		drain := credit(uint32(handle), 0, 10)
		drain.Drain = true
		p.flow(drain)
		first, _ := p.take("a")
		p.take("b")
		p.read(codec.FlowFrame)
		p.dispose(first, first+1, true, accepted)
	}
	p.close()
	s.holds("q", "a", "b")
}

func TestSoleConnection(t *testing.T) {
	s := start(t)
	holder := s.named("app")
	s.peer(codec.Open{ContainerID: "app"}, 1).quiet()

	sole := codec.Open{ContainerID: "app", Desired: []string{"sole-connection-for-container"}}
	p := s.socket()
	p.write(sole.Append([]byte(codec.Header)))
	p.header(codec.Header)
	s.equal("the warning in open", decoded(p.read(codec.OpenFrame).Open()).Properties["amqp:connection-establishment-failed"], true)
	s.equal("the field at fault", decoded(p.read(codec.CloseFrame).Cause()).Info["invalid-field"], "container-id")

	sole.Properties = codec.Map{"sole-connection-enforcement-policy": int64(1)}
	s.peer(sole, 1)
	s.equal("the holder", decoded(holder.read(codec.CloseFrame).Cause()).Condition, "amqp:connection:forced")
}

func TestRollbackRedeliversFromATopic(t *testing.T) {
	s := start(t)
	p := s.transacted()
	p.receiveFrom(0, "topic://t")
	p.flow(credit(0, 0, 2))
	s.fill("topic://t", "consumed", "prefetched", "waiting")
	consumed, _ := p.take("consumed")
	prefetched, _ := p.take("prefetched")
	id := p.declare()
	p.dispose(consumed, consumed, true, codec.State{Kind: codec.Accepted, Transaction: id})
	p.dispose(prefetched, prefetched, true, codec.State{Kind: codec.Released})
	s.equal("rollback", p.send(coordinator, discharge(id, true), nil), accepted)
	p.flow(credit(0, 2, 3))
	for i, body := range []string{"consumed", "prefetched", "waiting"} {
		_, m := p.take(body)
		s.equal("it counts as redelivered", m.Header.DeliveryCount > 0, i == 0)
	}
}
