package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/ferrymq/ferry/test/harness"
)

const mqttRetry = 50 * time.Millisecond

// mqttTally counts how often each numbered message has arrived.
type mqttTally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (m *mqttTally) add(payload []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts == nil {
		m.counts = map[string]int{}
	}
	m.counts[string(payload)]++
}

func (m *mqttTally) distinct() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.counts)
}

func (m *mqttTally) await(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := m.distinct(); got < want {
			return fmt.Errorf("%d of %d messages have arrived", got, want)
		}
		return nil
	})
}

// mqttStream publishes numbered messages without a pause, kills several leaders meanwhile, and waits for every message.
func mqttStream(t *testing.T, c *harness.Cluster, got *mqttTally, publish func(payload []byte)) {
	t.Helper()
	const kills, between, underWay = 2, 1000, 500
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	total := make(chan int, 1)
	go func() {
		sent := 0
		for ctx.Err() == nil {
			if sent-got.distinct() >= underWay {
				time.Sleep(time.Millisecond)
				continue
			}
			publish([]byte(strconv.Itoa(sent)))
			sent++
		}
		total <- sent
	}()
	for range kills {
		got.await(t, got.distinct()+between)
		c.KillLeader().Start()
		c.AwaitReady()
	}
	got.await(t, got.distinct()+between)
	stop()
	got.await(t, <-total)
}

func mqttWait(t *testing.T, token paho3.Token) {
	t.Helper()
	if !token.WaitTimeout(harness.Patience) || token.Error() != nil {
		t.Fatalf("not completed: %v", token.Error())
	}
}

func TestMQTTAtLeastOnceLosesNothingWhenLeadersDie(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	var got mqttTally
	connect := func(id string) paho3.Client {
		options := paho3.NewClientOptions().SetClientID(id).SetCleanSession(false).SetMaxReconnectInterval(mqttRetry).SetWriteTimeout(2 * time.Second).
			SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) { got.add(m.Payload()) })
		for _, address := range c.Addresses() {
			options.AddBroker("tcp://" + address)
		}
		client := paho3.NewClient(options)
		mqttWait(t, client.Connect())
		t.Cleanup(func() { client.Disconnect(0) })
		return client
	}
	mqttWait(t, connect("subscriber").Subscribe("stream/#", 1, nil))
	publisher := connect("publisher")
	// Paho can mislay a message that it is given while it reconnects, so each is offered until it is confirmed.
	mqttStream(t, c, &got, func(payload []byte) {
		go func() {
			for t.Context().Err() == nil {
				if token := publisher.Publish("stream/a", 1, false, payload); token.WaitTimeout(2*time.Second) && token.Error() == nil {
					return
				}
				time.Sleep(mqttRetry)
			}
		}()
	})
}

// mqttReceiver hands each QoS 2 message over as its PUBLISH arrives, and knows a resend only by its
// packet id. So it repeats a message if the server ever changes that id, or publishes after PUBREL.
type mqttReceiver struct {
	got        mqttTally
	unreleased map[uint16]bool
	open       atomic.Int64 // the size of unreleased
	subscribed chan struct{}
}

func (r *mqttReceiver) serve(conn net.Conn) {
	var reply packets.Packet = &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "subscriber",
		Properties: &packets.Properties{SessionExpiryInterval: new(uint32(600)), ReceiveMaximum: new(uint16(100))},
	}
	for input := bufio.NewReader(conn); ; {
		if reply != nil {
			_, _ = reply.WriteTo(conn) // The next read fails too.
		}
		packet, err := packets.ReadPacket(input)
		if err != nil {
			return
		}
		reply = r.answer(packet.Content)
		r.open.Store(int64(len(r.unreleased)))
	}
}

func (r *mqttReceiver) answer(packet packets.Packet) packets.Packet {
	switch p := packet.(type) {
	case *packets.Connack:
		if !p.SessionPresent {
			return &packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "stream/#", QoS: 2}}}
		}
	case *packets.Suback:
		close(r.subscribed)
	case *packets.Publish:
		if !r.unreleased[p.PacketID] {
			r.got.add(p.Payload)
		}
		r.unreleased[p.PacketID] = true
		return &packets.Pubrec{PacketID: p.PacketID}
	case *packets.Pubrel:
		delete(r.unreleased, p.PacketID)
		return &packets.Pubcomp{PacketID: p.PacketID}
	}
	return nil
}

func mqttReceive(t *testing.T, addresses []string) *mqttReceiver {
	r := &mqttReceiver{unreleased: map[uint16]bool{}, subscribed: make(chan struct{})}
	go func() {
		for i := 0; t.Context().Err() == nil; i++ {
			if conn, err := net.Dial("tcp", addresses[i%len(addresses)]); err == nil {
				r.serve(conn)
				_ = conn.Close()
			}
			time.Sleep(mqttRetry)
		}
	}()
	select {
	case <-r.subscribed:
	case <-time.After(harness.Patience):
		t.Fatal("no SUBACK")
	}
	return r
}

func TestMQTTExactlyOnceRepeatsNothingWhenLeadersDie(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	receiver := mqttReceive(t, c.Addresses())
	got := &receiver.got
	config := autopaho.ClientConfig{
		SessionExpiryInterval: 600, ReconnectBackoff: autopaho.NewConstantBackoff(mqttRetry),
		ClientConfig: paho.ClientConfig{ClientID: "publisher"},
	}
	for _, address := range c.Addresses() {
		config.ServerUrls = append(config.ServerUrls, &url.URL{Scheme: "mqtt", Host: address})
	}
	publisher, err := autopaho.NewConnection(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	mqttStream(t, c, got, func(payload []byte) {
		err := publisher.PublishViaQueue(t.Context(), &autopaho.QueuePublish{Publish: &paho.Publish{Topic: "stream/a", QoS: 2, Payload: payload}})
		if err != nil {
			t.Error(err)
		}
	})
	harness.Eventually(t, func() error {
		if open := receiver.open.Load(); open > 0 {
			return fmt.Errorf("%d packet ids were never released", open)
		}
		return nil
	})
	got.mu.Lock()
	defer got.mu.Unlock()
	for payload, count := range got.counts {
		if count != 1 {
			t.Errorf("message %s arrived %d times", payload, count)
		}
	}
}
