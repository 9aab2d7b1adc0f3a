package mqtt

import (
	"bytes"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// sink is the state of the messages that go to a client, and the broker's Sink.
type sink struct {
	session  *broker.StoredSession
	link     *broker.Session
	encoder  codec.Encoder
	window   int
	clientID string
	space    string // of the session's notes; empty if it is not stored
	filters  filterSet

	mu        sync.Mutex // never held while writing
	packetIDs packetIDTable
	// waiting is what the broker has delivered beyond the window. That happens at QoS 2, where the
	// broker is done with a message at its PUBREC and the client only at its PUBCOMP.
	waiting []outgoing
	leavers []*member

	// acknowledged belongs to the reader.
	acknowledged ackRun

	// These belong to the pump.
	output output
	bodies convert.Converter
	// gated is what goes out once the packet ids that this round has noted are committed.
	gated                   []outgoing
	match                   match
	topic, properties, head []byte
	sentOnce                ackRun // at QoS 0
}

// outgoing is an encoded PUBLISH that lacks only its packet id.
type outgoing struct {
	inflight
	head    codec.Head
	payload convert.Payload
	// newlyNoted says that its packet id is in a record which is not committed yet.
	newlyNoted  bool
	redelivered bool
}

func newSink(c *connection, window int) *sink {
	o := &sink{session: c.session, link: c.link, encoder: c.encoder, window: window, clientID: c.clientID, output: newOutput(c)}
	o.bodies = convert.Converter{Budget: c.conn.Memory, Limit: c.limits.MaxMessageSize}
	if c.session.Stored {
		o.space = c.session.Notes
	}
	return o
}

// appendReleases appends the PUBRELs that an earlier connection left unanswered.
func (o *sink) appendReleases(dst []byte) []byte {
	for _, id := range o.packetIDs.releasedInOrder() {
		dst = o.encoder.AppendAck(dst, codec.TypePubRel, codec.Ack{ID: id})
	}
	return dst
}

// Reply implements broker.Sink.
func (o *sink) Reply(frame []byte) error { return o.output.write(frame, convert.Payload{}) }

// Flush implements broker.Sink.
func (o *sink) Flush() error {
	o.topic, o.properties, o.head = reusable(o.topic), reusable(o.properties), reusable(o.head)
	err := o.output.flush()
	o.sentOnce.settle()
	if gated := o.gated; len(gated) > 0 {
		o.gated = nil
		o.link.ThenFirst(func() error {
			for i := range gated {
				if err := o.writeNow(&gated[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

// Deliver implements broker.Sink.
func (o *sink) Deliver(d *broker.Delivery) error {
	p := outgoing{
		inflight:    inflight{consumer: d.Consumer, tag: d.Tag, key: messageKey{stored: d.StoredID}, expiration: d.Message.Expiration},
		redelivered: d.Deliveries > 0,
	}
	origin := nativeOf(d.Message)
	o.match.reset()
	if m, shared := d.Context.(*member); shared {
		p.key.source = m.source
		o.match.add(grant(m.grant.Load()), false)
	} else {
		o.filters.match(d.Message.Destination.Name, string(origin.publisher) == o.clientID, &o.match)
	}
	if !o.decideQoS(&p, origin.qos) {
		o.sentOnce.add(p.consumer, p.tag)
		return nil
	}
	if err := o.encode(&p, d, d.Retained || origin.retain && o.match.retainAsPublished); convert.OutOfReach(err) {
		return err
	} else if err != nil {
		p.payload.Release()
		reject(p.inflight, err.Error())
		return nil
	}
	o.mu.Lock()
	if len(o.waiting) > 0 || !o.hasRoomFor(&p) {
		p.head.Bytes = bytes.Clone(p.head.Bytes)
		o.waiting = append(o.waiting, p)
		o.mu.Unlock()
		return nil
	}
	o.launch(&p)
	o.mu.Unlock()
	return o.write(&p)
}

// decideQoS reports whether the message is still wanted. An unsubscribe drops those that wait,
// but a delivery that has begun is finished as it began.
func (o *sink) decideQoS(p *outgoing, publishedAt uint8) bool {
	p.qos = min(publishedAt, o.match.qos)
	if !p.redelivered && !p.key.isShared() {
		return o.match.found
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if id, ok := o.packetIDs.earlier(p.key); ok {
		p.qos = o.packetIDs.byID[id].qos
		return true
	}
	if !o.match.found {
		p.qos = min(publishedAt, 1)
	}
	return o.match.found || p.qos > 0
}

func (o *sink) encode(p *outgoing, d *broker.Delivery, retain bool) error {
	payload, contentType, err := o.bodies.Flat(d.Message, d.Large)
	if p.payload = payload; err != nil {
		return err
	}
	if o.encoder.Version == codec.V5 {
		if o.properties, err = appendProperties(o.properties[:0], d.Message, contentType); err != nil {
			return err
		}
		for _, id := range o.match.ids {
			o.properties = codec.AppendNumber(o.properties, codec.SubscriptionID, id)
		}
	}
	o.topic = appendTopic(o.topic[:0], d.Message.Destination)
	p.head, err = o.encoder.PublishHead(o.head, &codec.Outgoing{
		Topic: o.topic, QoS: p.qos, Retain: retain, Properties: o.properties, PayloadSize: payload.Size(),
	})
	o.head = p.head.Bytes
	return err
}

func (o *sink) hasRoomFor(p *outgoing) bool { return p.qos == 0 || o.packetIDs.open < o.window }

// launch gives p its packet id. The lock is held.
func (o *sink) launch(p *outgoing) {
	if p.qos == 0 {
		return
	}
	if p.qos == 2 && p.key.isShared() && o.space != "" {
		p.consumer.Reserve(p.tag) // Once this session may have it, no other member may.
	}
	id, resent := o.packetIDs.earlier(p.key)
	if resent {
		p.noted = o.packetIDs.remove(id).noted
	} else {
		var natural bool
		id, natural = o.packetIDs.choose(p.key)
		if p.noted = o.space != "" && (p.qos == 2 || !natural); p.noted {
			p.newlyNoted = true
			o.link.SetNote(o.space, noteKey(sentKey, id), p.note(o.session.Format))
		}
	}
	o.packetIDs.put(id, p.inflight)
	// A stored session knows which of its QoS 2 messages it has sent before.
	p.head.Identify(id, resent || p.redelivered && p.qos == 1)
}

func (o *sink) write(p *outgoing) error {
	if !p.newlyNoted && len(o.gated) == 0 {
		return o.writeNow(p)
	}
	p.head.Bytes = bytes.Clone(p.head.Bytes)
	o.gated = append(o.gated, *p)
	return nil
}

func (o *sink) writeNow(p *outgoing) error {
	defer p.payload.Release()
	if p.qos == 0 {
		o.sentOnce.add(p.consumer, p.tag)
	}
	return o.output.write(p.head.Bytes, p.payload)
}

// catchUp runs on the pump after acknowledgements have made room.
func (o *sink) catchUp() error {
	for {
		p, ok := o.nextWaiting()
		if !ok {
			break
		}
		if err := o.write(&p); err != nil {
			return err
		}
	}
	o.sentOnce.settle()
	o.closeLeavers(false)
	return nil
}

func (o *sink) nextWaiting() (p outgoing, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == 0 || !o.hasRoomFor(&o.waiting[0]) {
		return p, false
	}
	p, o.waiting[0] = o.waiting[0], outgoing{}
	o.waiting = o.waiting[1:]
	o.launch(&p)
	return p, true
}
