package traffic

import (
	"bufio"
	"context"
	"fmt"
	"net"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/ferrymq/ferry/test/internal/history"
)

// mqtt is an MQTT 3.1.1 connection with a stored session. It keeps its first error, after which it does nothing.
type mqtt struct {
	conn  net.Conn
	input *bufio.Reader
	err   error
}

func (c *client) loginMQTT(conn net.Conn) *mqtt {
	m := &mqtt{conn: conn, input: bufio.NewReader(conn)}
	m.write(&packets.ConnectPacket{FixedHeader: header(packets.Connect, 0), ProtocolName: "MQTT", ProtocolVersion: 4, ClientIdentifier: c.name})
	if answer := expect[*packets.ConnackPacket](m); m.err == nil {
		m.err = packets.ConnErrors[answer.ReturnCode]
	}
	return m
}

func header(kind, qos byte) packets.FixedHeader {
	return packets.FixedHeader{MessageType: kind, Qos: qos}
}

func (m *mqtt) write(packet packets.ControlPacket) {
	if m.err == nil {
		m.err = packet.Write(m.conn)
	}
}

func expect[P packets.ControlPacket](m *mqtt) (wanted P) {
	if m.err != nil {
		return wanted
	}
	packet, err := packets.ReadPacket(m.input)
	wanted, ok := packet.(P)
	if m.err = err; err == nil && !ok {
		m.err = fmt.Errorf("expected %T, not %v", wanted, packet)
	}
	return wanted
}

// sendByMQTT publishes at QoS 2 with a handful of packet ids, so that each is soon used for a new message.
func sendByMQTT() job {
	var (
		current            message
		received, complete = true, true
	)
	return func(ctx context.Context, c *client, conn net.Conn) error {
		for m := c.loginMQTT(conn); c.rest(ctx); {
			if m.err != nil {
				return m.err
			}
			resend := !complete
			if complete {
				current = c.compose(history.Event{Queues: []string{"misc"}, Priority: defaultPriority})
				received, complete = false, false
			}
			id := uint16(1 + current.Number%3)
			if !received {
				publish := &packets.PublishPacket{FixedHeader: header(packets.Publish, 2), TopicName: "$queue/misc", MessageID: id, Payload: current.body}
				publish.Dup = resend
				if m.write(publish); c.oneIn(30) {
					return errWhim
				}
				if expect[*packets.PubrecPacket](m); m.err != nil {
					return m.err
				}
				received = true
				c.confirm(current)
			}
			m.write(&packets.PubrelPacket{FixedHeader: header(packets.Pubrel, 1), MessageID: id})
			expect[*packets.PubcompPacket](m)
			complete = m.err == nil
		}
		return nil
	}
}

func createSession(_ context.Context, c *client, conn net.Conn) error {
	m := c.loginMQTT(conn)
	m.write(&packets.SubscribePacket{FixedHeader: header(packets.Subscribe, 1), MessageID: 1, Topics: []string{"events"}, Qoss: []byte{1}})
	expect[*packets.SubackPacket](m)
	return m.err
}

// consumeByMQTT never learns whether an acknowledgement counted, as QoS 1 has no answer to one.
func consumeByMQTT(_ context.Context, c *client, conn net.Conn) error {
	c.note(history.Attaching, history.ID{}, "")
	for m := c.loginMQTT(conn); ; {
		publish := expect[*packets.PublishPacket](m)
		if m.err != nil {
			return m.err
		}
		id := c.deliver(publish.Payload, publish.Dup)
		if c.oneIn(100) {
			return errWhim
		}
		c.note(history.Acking, id, "")
		m.write(&packets.PubackPacket{FixedHeader: header(packets.Puback, 0), MessageID: publish.MessageID})
	}
}
