package mqtt

import (
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// maxAliases is how many topic aliases a client may set.
const maxAliases = 128

// incoming is the state of the messages that a client publishes.
type incoming struct {
	packet  codec.Publish
	draft   draft
	aliases map[uint32]string
	// received holds the packet id of each QoS 2 message until its PUBREL.
	received map[uint16]bool
}

func (in *incoming) remember(id uint16) {
	if in.received == nil {
		in.received = map[uint16]bool{}
	}
	in.received[id] = true
}

// resolveTopic sets or looks up the packet's alias, and checks its topic.
func (in *incoming) resolveTopic() error {
	p := &in.packet
	if p.Properties.Has(codec.TopicAlias) {
		switch alias := p.Properties.Number(codec.TopicAlias, 0); {
		case alias == 0 || alias > maxAliases:
			return codec.Errorf(codec.BadTopicAlias, "topic alias %d is not between 1 and %d", alias, maxAliases)
		case p.Topic == "":
			if p.Topic = in.aliases[alias]; p.Topic == "" {
				return codec.Errorf(codec.ProtocolError, "topic alias %d was never set", alias)
			}
		case in.aliases == nil:
			in.aliases = map[uint32]string{alias: strings.Clone(p.Topic)}
		case in.aliases[alias] != p.Topic:
			in.aliases[alias] = strings.Clone(p.Topic)
		}
	}
	return checkTopic(p.Topic)
}

func (c *connection) onPublish(in packet, mayHold bool) error {
	p := &c.incoming.packet
	defer p.Reset()
	if err := p.Decode(c.encoder.Version, in.Flags, in.body); err != nil {
		return err
	}
	if err := c.incoming.resolveTopic(); err != nil {
		return err
	}
	ack := codec.Ack{ID: p.ID}
	if err := c.publish(p, in.large, mayHold); err != nil {
		// Only an acknowledgement of MQTT 5 can say no. Otherwise the refusal ends the connection.
		reason, ok := reasonFor(err)
		canRefuse := p.QoS > 0 && c.encoder.Version >= codec.V5
		switch {
		case !ok || reason == codec.ProtocolError || reason == codec.SessionTakenOver:
			return err
		case canRefuse:
		case p.QoS == 0 && broker.CodeOf(err) == broker.NotFound: // a reply whose requester has gone
			c.conn.Logger.Warn("dropped an MQTT message of QoS 0", "error", err)
		default:
			return err
		}
		ack.Reason, ack.Text = reason, err.Error()
	}
	switch p.QoS {
	case 1:
		c.confirm(codec.TypePubAck, ack)
	case 2:
		c.confirm(codec.TypePubRec, ack)
	}
	return nil
}

func (c *connection) publish(p *codec.Publish, large *memory.Body, mayHold bool) error {
	if p.QoS == 2 && c.incoming.received[p.ID] {
		return nil
	}
	if limit := c.conn.Options.MaxHeaderSize; p.Properties.Size > limit {
		return codec.Errorf(codec.QuotaExceeded, "properties of %d bytes are over the limit of %d", p.Properties.Size, limit)
	}
	var publisher string
	if c.sink.filters.anyNoLocal() {
		publisher = c.clientID
	}
	d := &c.incoming.draft
	defer d.reset()
	if err := d.fill(p, publisher, nowMillis); err != nil {
		return err
	}
	if large != nil && d.Kind == message.TextBody && !convert.IsUTF8(nil, large) {
		return errNotUTF8
	}
	options := broker.SendOptions{Retain: retains(&d.Message), NoHold: !mayHold, Large: large}
	if p.QoS < 2 {
		return c.link.Send(&d.Message, options)
	}
	if err := c.sendOnce(&d.Message, p.ID, options); err != nil {
		return err
	}
	c.incoming.remember(p.ID)
	return nil
}

func retains(m *message.Message) bool {
	return nativeOf(m).retain && m.Destination.Kind == message.Topic
}

// sendOnce stores the packet id with the message, both or neither, so that a resend to the next
// leader is known for one exactly if the message was stored.
func (c *connection) sendOnce(m *message.Message, id uint16, options broker.SendOptions) error {
	if !c.session.Stored {
		return c.link.Send(m, options)
	}
	return transact(c.link, func(tx *broker.Tx) error {
		options.Tx = tx
		tx.SetNote(c.session.Notes, noteKey(receivedKey, id), receivedNote(c.session.Format))
		return c.link.Send(m, options)
	})
}

func transact(link *broker.Session, steps func(*broker.Tx) error) error {
	tx, err := link.Begin()
	if err != nil {
		return err
	}
	if err := steps(tx); err != nil {
		tx.Rollback()
		return err
	}
	return tx.Commit()
}

func (c *connection) onPubRel(body []byte) error {
	release, err := codec.DecodeAck(c.encoder.Version, body)
	if err != nil {
		return err
	}
	id, ack := release.ID, codec.Ack{ID: release.ID}
	if !c.incoming.received[id] {
		ack.Reason = codec.PacketIDNotFound
	} else if delete(c.incoming.received, id); c.session.Stored {
		c.link.SetNote(c.session.Notes, noteKey(receivedKey, id), "")
	}
	c.confirm(codec.TypePubComp, ack)
	return nil
}
