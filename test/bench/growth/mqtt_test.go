//go:build linux

package growth

import (
	"bufio"
	"fmt"
	"net"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/ferrymq/ferry/test/harness"
)

// device is an MQTT connection without goroutines, so that there can be very many.
type device struct {
	r    *run
	conn *net.TCPConn
	in   *bufio.Reader
}

// openDevice asks to connect, and leaves the answer to be read.
func (r *run) openDevice(id string, clean bool) *device {
	conn, err := net.Dial("tcp", r.leader.Address)
	r.must(err)
	d := &device{r, conn.(*net.TCPConn), bufio.NewReaderSize(conn, 256)}
	r.Cleanup(d.close)
	connect := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	connect.ProtocolName, connect.ProtocolVersion, connect.ClientIdentifier, connect.CleanSession = "MQTT", 4, id, clean
	r.must(connect.Write(conn))
	return d
}

// close leaves no socket behind to use up the machine's ports.
func (d *device) close() {
	_ = d.conn.SetLinger(0)
	_ = d.conn.Close()
}

func (d *device) subscribe(filter string) {
	subscribe := packets.NewControlPacket(packets.Subscribe).(*packets.SubscribePacket)
	subscribe.MessageID, subscribe.Topics, subscribe.Qoss = 1, []string{filter}, []byte{1}
	d.r.must(subscribe.Write(d.conn))
}

func expect[P packets.ControlPacket](d *device) P {
	d.r.must(d.conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	packet, err := packets.ReadPacket(d.in)
	d.r.must(err)
	p, ok := packet.(P)
	if !ok {
		d.r.Fatalf("got %v, want a %T", packet, p)
	}
	return p
}

func retained(r *run, n int) {
	const perDevice = 100
	publisher := r.openDevice("publisher", true)
	expect[*packets.ConnackPacket](publisher)
	r.measure("retained topics are stored", moreWork, func() {
		out := bufio.NewWriterSize(publisher.conn, 64<<10)
		for i := range n {
			p := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
			if p.TopicName, p.Payload, p.Retain = fmt.Sprintf("dev/%d/%d", i/perDevice, i%perDevice), []byte("on"), true; i == n-1 {
				p.Qos, p.MessageID = 1, 1
			}
			r.must(p.Write(out))
		}
		r.must(out.Flush())
		expect[*packets.PubackPacket](publisher)
	})
	r.measure("clients subscribe to dev/I/# among them", standingBy, func() {
		for i := range r.scaled(100) {
			d := r.openDevice(fmt.Sprint("reader-", i), true)
			d.subscribe(fmt.Sprintf("dev/%d/#", i))
			expect[*packets.ConnackPacket](d)
			expect[*packets.SubackPacket](d)
			for range perDevice {
				expect[*packets.PublishPacket](d)
			}
		}
	})
}

func mqttSessions(r *run, n int) {
	const (
		wave = 100 // connect at once
		// mostOpen stays within a limit of 20,000 open files. Beyond it the first devices go offline again.
		mostOpen = 17_000
	)
	connectAll := func(present bool) (devices []*device) {
		for first := 0; first < n; first += wave {
			for i := first; i < min(first+wave, n); i++ {
				if i >= mostOpen {
					devices[i-mostOpen].close()
				}
				devices = append(devices, r.openDevice(fmt.Sprint("device-", i), false))
				devices[i].subscribe(fmt.Sprintf("dev/%d/#", i))
				devices[i].subscribe("all/firmware")
			}
			for _, d := range devices[first:] {
				if expect[*packets.ConnackPacket](d).SessionPresent != present {
					r.Fatalf("a session is present: %v", !present)
				}
				expect[*packets.SubackPacket](d)
				expect[*packets.SubackPacket](d)
			}
		}
		return devices
	}
	before := connectAll(false)
	r.cluster.KillLeader().Start()
	for _, d := range before {
		d.close()
	}
	r.leader = r.cluster.Leader()
	r.measure("stored MQTT sessions return after a failover", moreWork, func() { connectAll(true) })

	d := r.openDevice("collector", false)
	expect[*packets.ConnackPacket](d)
	r.measure("one stored session subscribes filter by filter", moreWork, func() {
		for i := range n {
			d.subscribe(fmt.Sprint("s/", i))
			if codes := expect[*packets.SubackPacket](d).ReturnCodes; codes[0] != 1 {
				r.Fatalf("filter %d was answered with %v", i, codes)
			}
		}
	})
}
