package mqtt

import (
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
)

// ackRun gathers consecutive deliveries, to settle them in one call.
type ackRun struct {
	run settle.Run[*broker.Consumer]
	// madeRoom says that an inflight has ended since the pump was last told.
	madeRoom bool
}

func (r *ackRun) add(consumer *broker.Consumer, tag broker.Tag) {
	acknowledge(r.run.Add(consumer, broker.One(tag)))
}

func (r *ackRun) settle() { acknowledge(r.run.Take()) }

func acknowledge(run settle.Run[*broker.Consumer]) {
	if !run.Empty() {
		// It fails only for messages that are gone, or that go back as the connection ends.
		_ = run.Owner.Ack(run.Tags, nil)
	}
}

// reject dead-letters a message that this client cannot have. Like an Ack, that fails only if nothing is left to do.
func reject(f inflight, reason string) {
	_ = f.consumer.Return(broker.One(f.tag), broker.Rejected, reason, nil)
}

// settleAcknowledged acts on the acknowledgements that the reader has gathered.
func (o *sink) settleAcknowledged() {
	o.acknowledged.settle()
	if !o.acknowledged.madeRoom {
		return
	}
	o.acknowledged.madeRoom = false
	o.mu.Lock()
	behind := len(o.waiting) > 0 || len(o.leavers) > 0
	o.mu.Unlock()
	if behind {
		o.link.Then(o.catchUp)
	}
}

// land ends an inflight. The lock is held.
func (o *sink) land(id uint16) {
	if o.packetIDs.remove(id).noted {
		o.acknowledged.settle() // so that the message never outlasts its note
		o.link.SetNote(o.space, noteKey(sentKey, id), "")
	}
	o.acknowledged.madeRoom = true
}

func refusalBy(ack codec.Ack) string {
	return fmt.Sprintf("the MQTT client refused it with reason code %#02x %.200s", uint8(ack.Reason), ack.Text)
}

// onPubAck ignores an id that is not in flight: a client may repeat itself after it reconnects.
func (o *sink) onPubAck(ack codec.Ack) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f, ok := o.packetIDs.byID[ack.ID]
	if !ok || f.qos != 1 || f.phase != published {
		return
	}
	if ack.Reason.Failed() {
		reject(f, refusalBy(ack))
	} else {
		o.acknowledged.add(f.consumer, f.tag)
	}
	o.land(ack.ID)
}

// onPubRec says whether a PUBREL must follow, and with which reason.
func (o *sink) onPubRec(ack codec.Ack) (reason codec.Reason, answer bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch f, ok := o.packetIDs.byID[ack.ID]; {
	case !ok:
		return codec.PacketIDNotFound, !ack.Reason.Failed(), nil
	case f.phase == released:
		return codec.Success, true, nil
	case f.phase == absent: // The PUBLISH is about to be sent again, and gets its own answer.
		return codec.Success, false, nil
	case f.qos != 2:
		return 0, false, codec.Errorf(codec.ProtocolError, "PUBREC for packet %d, which has QoS 1", ack.ID)
	case ack.Reason.Failed():
		reject(f, refusalBy(ack))
		o.land(ack.ID)
		return codec.Success, false, nil
	default:
		return codec.Success, true, o.release(ack.ID, f)
	}
}

// release settles a message and notes that its PUBREL is due, both or neither.
func (o *sink) release(id uint16, f inflight) error {
	after := o.packetIDs.release(id)
	if !f.noted {
		o.acknowledged.add(f.consumer, f.tag)
		o.acknowledged.settle()
		return nil
	}
	return transact(o.link, func(tx *broker.Tx) error {
		tx.SetNote(o.space, noteKey(sentKey, id), after.note(o.session.Format))
		if err := f.consumer.Ack(broker.One(f.tag), tx); broker.CodeOf(err) != broker.NotFound {
			return err
		}
		return nil
	})
}

func (o *sink) onPubComp(id uint16) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if f, ok := o.packetIDs.byID[id]; ok && f.phase == released {
		o.land(id)
	}
}
