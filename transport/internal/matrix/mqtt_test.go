package matrix

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/ferrymq/ferry/fsm/message"
)

const binaryIDPrefix = "ID:AMQP_BINARY:"

// binaryID returns the bytes of a correlation id, for the protocols in which one can be binary.
func binaryID(id string) ([]byte, bool) {
	digits, ok := strings.CutPrefix(id, binaryIDPrefix)
	data, err := hex.DecodeString(digits)
	return data, ok && err == nil
}

type mqttClient struct {
	t     *testing.T
	paho  *paho.Client
	inbox chan *paho.Publish
}

func connectMQTT(t *testing.T, conn net.Conn) client {
	c := &mqttClient{t: t, inbox: make(chan *paho.Publish, 16)}
	c.paho = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), PacketTimeout: patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(p paho.PublishReceived) (bool, error) {
			c.inbox <- p.Packet
			return true, nil
		}},
	})
	// The session outlasts the connection, so that its messages are stored.
	connect := &paho.Connect{ClientID: rand.Text(), Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(60)), RequestProblemInfo: true}}
	must(c.paho.Connect(t.Context(), connect))(t)
	return c
}

func mqttName(d message.Destination) string {
	name := strings.ReplaceAll(d.Name, ".", "/")
	if d.IsZero() || d.Kind == message.Topic {
		return name
	}
	return "$" + d.Kind.String() + "/" + name
}

func parseMQTTName(name string) message.Destination {
	if kind, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(kind, "$") {
		return message.ParseDestination(kind[1:] + "://" + strings.ReplaceAll(rest, "/", "."))
	}
	return message.Destination{Kind: message.Topic, Name: strings.ReplaceAll(name, "/", ".")}
}

func (c *mqttClient) send(to message.Destination, l letter) {
	p := &paho.PublishProperties{ContentType: l.contentType, ResponseTopic: mqttName(l.replyTo)}
	if l.text {
		p.PayloadFormat = new(byte(1))
	}
	if l.expiry != 0 {
		p.MessageExpiry = new(uint32(time.Until(time.UnixMilli(l.expiry)).Seconds()))
	}
	if data, ok := binaryID(l.correlation); ok {
		p.CorrelationData = data
	} else if l.correlation != "" {
		p.CorrelationData = []byte(l.correlation)
	}
	for name, value := range map[string]string{"JMSPriority": strconv.Itoa(int(l.priority)), "JMSType": l.kind, "JMSXGroupID": l.group} {
		if value != "" {
			p.User.Add(name, value)
		}
	}
	for name, value := range l.properties {
		p.User.Add(name, value)
	}
	must(c.paho.Publish(c.t.Context(), &paho.Publish{QoS: 1, Topic: mqttName(to), Properties: p, Payload: []byte(l.body)}))(c.t)
}

func (c *mqttClient) subscribe(d message.Destination) {
	must(c.paho.Subscribe(c.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: mqttName(d), QoS: 1}}}))(c.t)
}

func (c *mqttClient) receive() letter {
	m := within(c.t, c.inbox)
	p := m.Properties
	l := letter{
		body: string(m.Payload), text: p.PayloadFormat != nil && *p.PayloadFormat == 1, contentType: p.ContentType,
		priority: message.DefaultPriority, correlation: string(p.CorrelationData), properties: map[string]string{},
	}
	if !utf8.Valid(p.CorrelationData) {
		l.correlation = fmt.Sprintf("%s%X", binaryIDPrefix, p.CorrelationData)
	}
	if p.MessageExpiry != nil {
		l.expiry = time.Now().Add(time.Duration(*p.MessageExpiry) * time.Second).UnixMilli()
	}
	if p.ResponseTopic != "" {
		l.replyTo = parseMQTTName(p.ResponseTopic)
	}
	for _, user := range p.User {
		switch user.Key {
		case "JMSPriority":
			l.priority = uint8(must(strconv.Atoi(user.Value))(c.t))
		case "JMSType":
			l.kind = user.Value
		case "JMSXGroupID":
			l.group = user.Value
		default:
			l.properties[user.Key] = user.Value
		}
	}
	return l
}
