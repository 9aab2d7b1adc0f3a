package release

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/test/harness"
)

// The release's binary wrote this fixture. It holds the same MQTT state twice: as the log of a
// data directory, and as the snapshot in a backup.
const mqttFixture = "testdata/format-1-mqtt.zip"

const unreleasedByPublisher = 7 // a packet id

func TestMQTTStateInFormat1StaysReadable(t *testing.T) {
	t.Parallel()
	if *update {
		writeMQTTFixture(t)
	}
	files := must(zip.OpenReader(mqttFixture))
	defer files.Close()
	t.Run("log", func(t *testing.T) {
		c := harness.New(t, harness.Options{})
		check(t, os.CopyFS(c.Nodes[0].Dir, must(fs.Sub(files, "data"))))
		c.Nodes[0].Start()
		checkMQTTState(t, c.Leader().Address)
	})
	t.Run("snapshot", func(t *testing.T) {
		c := harness.New(t, harness.Options{Nodes: 3})
		restore := harness.Command(t, "restore", "--data", c.Nodes[0].Dir, "-")
		restore.Stdin = must(files.Open("backup"))
		harness.Finish(restore).Output(t)
		for _, n := range c.Nodes {
			n.Start()
		}
		c.AwaitReady()
		c.KillLeader()
		checkMQTTState(t, c.Leader().Address)
	})
}

func storeMQTTState(t *testing.T, address string) {
	subscriber, member, publisher := connect(t, address, "subscriber", false), connect(t, address, "member", false), connect(t, address, "publisher", false)
	subscriber.subscribe("plant/#", 2)
	member.subscribe("$share/crew/jobs", 1)
	member.leave()

	publisher.publish(&packets.Publish{Topic: "plant/a", QoS: 2, PacketID: 1, Payload: []byte("received")})
	received := subscriber.expectMessage("received", 0).PacketID
	subscriber.write(&packets.Pubrec{PacketID: received})
	expect[*packets.Pubrel](subscriber)
	publisher.publish(&packets.Publish{Topic: "plant/a", QoS: 2, PacketID: 2, Payload: []byte("unanswered")})
	unanswered := subscriber.expectMessage("unanswered", 0).PacketID
	subscriber.leave()
	// The broker chose these, and a real subscriber would remember them.
	publisher.publish(&packets.Publish{Topic: "ids", QoS: 1, PacketID: 5, Retain: true, Payload: fmt.Append(nil, received, unanswered)})

	publisher.write(&packets.Publish{Topic: "plant/b", QoS: 2, PacketID: unreleasedByPublisher, Payload: []byte("unreleased")})
	expect[*packets.Pubrec](publisher)
	publisher.publish(&packets.Publish{Topic: "jobs", QoS: 1, PacketID: 3, Payload: []byte("shared")})
	publisher.publish(&packets.Publish{
		Topic: "state/door", QoS: 1, PacketID: 4, Retain: true, Payload: []byte("open"),
		Properties: &packets.Properties{ContentType: "text/plain", User: []packets.User{{Key: "floor", Value: "3"}}},
	})
	publisher.leave()
}

func checkMQTTState(t *testing.T, address string) {
	late := connect(t, address, "late", false)
	late.subscribe("ids", 1)
	var received, unanswered uint16
	must(fmt.Sscan(string(expect[*packets.Publish](late).Payload), &received, &unanswered))

	publisher := connect(t, address, "publisher", true)
	publisher.publish(&packets.Publish{Topic: "plant/b", QoS: 2, PacketID: unreleasedByPublisher, Duplicate: true, Payload: []byte("unreleased")})
	publisher.publish(&packets.Publish{Topic: "plant/c", QoS: 2, PacketID: 8, Payload: []byte("new")})

	subscriber := connect(t, address, "subscriber", true)
	if release := expect[*packets.Pubrel](subscriber); release.PacketID != received {
		t.Errorf("the release names packet %d", release.PacketID)
	}
	if m := subscriber.expectMessage("unanswered", unanswered); !m.Duplicate {
		t.Error("the resent message is not flagged as a duplicate")
	}
	subscriber.expectMessage("unreleased", 0)
	subscriber.expectMessage("new", 0)

	connect(t, address, "member", true).expectMessage("shared", 0)

	late.subscribe("state/#", 1)
	m := late.expectMessage("open", 0)
	if p := m.Properties; !m.Retain || m.Topic != "state/door" || p.ContentType != "text/plain" || len(p.User) != 1 || p.User[0].Value != "3" {
		t.Errorf("the retained message is %v", m)
	}
}

func writeMQTTFixture(t *testing.T) {
	root, c := t.TempDir(), harness.New(t, harness.Options{Binary: Binary(t)})
	n := c.Nodes[0]
	n.Dir = filepath.Join(root, "data")
	n.Start()
	storeMQTTState(t, c.Leader().Address)
	harness.Finish(exec.Command(Binary(t), "backup", "--admin", n.AdminAddress, filepath.Join(root, "backup"))).Output(t)
	n.Kill()
	check(t, os.RemoveAll(filepath.Join(n.Dir, "journal", "ballast")))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(os.DirFS(root)))
	check(t, archive.Close())
	check(t, os.WriteFile(mqttFixture, packed.Bytes(), 0o600))
}

// device is an MQTT 5 client that sends only what it is told to, and whose session never expires.
type device struct {
	t     *testing.T
	conn  net.Conn
	input *bufio.Reader
}

func connect(t *testing.T, address, id string, wantPresent bool) *device {
	t.Helper()
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	d := &device{t, conn, bufio.NewReader(conn)}
	d.write(&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, Properties: &packets.Properties{SessionExpiryInterval: new(uint32(math.MaxUint32))}})
	if answer := expect[*packets.Connack](d); answer.ReasonCode != 0 || answer.SessionPresent != wantPresent {
		t.Fatalf("%s was answered with %v", id, answer)
	}
	return d
}

func (d *device) write(packet packets.Packet) { must(packet.WriteTo(d.conn)) }

func expect[P packets.Packet](d *device) P {
	d.t.Helper()
	packet, err := packets.ReadPacket(d.input)
	check(d.t, err)
	content, ok := packet.Content.(P)
	if !ok {
		d.t.Fatalf("got %v, want a %T", packet, content)
	}
	return content
}

// expectMessage takes any packet id if it is given 0.
func (d *device) expectMessage(payload string, packetID uint16) *packets.Publish {
	d.t.Helper()
	m := expect[*packets.Publish](d)
	if string(m.Payload) != payload || packetID != 0 && m.PacketID != packetID {
		d.t.Fatalf("got %q as packet %d, want %q as packet %d", m.Payload, m.PacketID, payload, packetID)
	}
	return m
}

func (d *device) subscribe(filter string, qos byte) {
	d.t.Helper()
	d.write(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: qos}}})
	expect[*packets.Suback](d)
}

func (d *device) publish(m *packets.Publish) {
	d.t.Helper()
	if d.write(m); m.QoS == 1 {
		expect[*packets.Puback](d)
		return
	}
	expect[*packets.Pubrec](d)
	d.write(&packets.Pubrel{PacketID: m.PacketID})
	expect[*packets.Pubcomp](d)
}

// leave returns once the broker has closed the connection.
func (d *device) leave() {
	d.write(&packets.Disconnect{})
	for {
		if _, err := packets.ReadPacket(d.input); err != nil {
			return
		}
	}
}
