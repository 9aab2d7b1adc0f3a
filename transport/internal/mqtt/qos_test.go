package mqtt

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
)

func TestResendOfQoS2IsStoredOnceUntilItsRelease(t *testing.T) {
	s := start(t)
	s.connect("sub", resume).subscribe("a", 1).disconnect()
	publish := func(c *client, body string) {
		t.Helper()
		c.send(&packets.Publish{Topic: "a", QoS: 2, PacketID: 9, Duplicate: true, Payload: []byte(body)})
		same(t, "PUBREC", expect[*packets.Pubrec](c).ReasonCode, 0)
	}
	pub := s.connect("pub", resume)
	publish(pub, "first")
	publish(pub, "first")
	s.failOver()
	pub = s.connect("pub", resume)
	publish(pub, "first")
	pub.send(&packets.Pubrel{PacketID: 9})
	same(t, "PUBCOMP", expect[*packets.Pubcomp](pub).ReasonCode, 0)
	s.failOver()
	pub = s.connect("pub", resume)
	pub.send(&packets.Pubrel{PacketID: 9})
	same(t, "second PUBCOMP", expect[*packets.Pubcomp](pub).ReasonCode, 0x92)
	publish(pub, "second")
	s.connect("sub", resume).take("first", "second")
}

func TestNewLeaderResumesEachDeliveryWhereItStood(t *testing.T) {
	s := start(t)
	sub, pub := s.connect("sub", resume).subscribe("a", 2), s.connect("pub")
	pub.publish("a", 2, "completed", "received", "received too", "sent")
	pub.publish("a", 1, "at least once")
	completed, received, receivedToo := sub.peek("completed"), sub.peek("received"), sub.peek("received too")
	sent, atLeastOnce := sub.peek("sent"), sub.peek("at least once")
	for _, p := range []*packets.Publish{completed, received, receivedToo} {
		same(t, "first DUP", p.Duplicate, false)
		sub.send(&packets.Pubrec{PacketID: p.PacketID})
		same(t, "PUBREL", expect[*packets.Pubrel](sub).PacketID, p.PacketID)
	}
	sub.send(&packets.Pubcomp{PacketID: completed.PacketID})
	sub.unsubscribe("a")

	for range 2 {
		s.failOver()
		sub = s.connect("sub", resume)
		for _, p := range []*packets.Publish{received, receivedToo} {
			same(t, "PUBREL again", expect[*packets.Pubrel](sub).PacketID, p.PacketID)
		}
		for _, p := range []*packets.Publish{sent, atLeastOnce} {
			again := sub.peek(string(p.Payload))
			same(t, "resend", [...]any{again.PacketID, again.QoS, again.Duplicate}, [...]any{p.PacketID, p.QoS, true})
		}
	}
	sub.send(&packets.Puback{PacketID: atLeastOnce.PacketID})
	sub.send(&packets.Pubrec{PacketID: sent.PacketID})
	expect[*packets.Pubrel](sub)
	for _, p := range []*packets.Publish{received, receivedToo, sent} {
		sub.send(&packets.Pubcomp{PacketID: p.PacketID})
	}
	sub.barrier()
	same(t, "notes left", len(s.node.Broker.Internal("").Notes(notesPrefix+"sub")), 0)
}

func TestReceiveMaximumLastsUntilPubComp(t *testing.T) {
	for name, session := range map[string]option{"stored": resume, "clean": expiry(0)} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			sub := s.connect("sub", session, receiveMaximum(2)).subscribe("a", 2)
			s.connect("pub").publish("a", 2, "1", "2", "3", "4")
			first, _ := sub.peek("1"), sub.peek("2")
			sub.send(&packets.Pubrec{PacketID: first.PacketID})
			expect[*packets.Pubrel](sub)
			sub.barrier()
			sub.barrier()
			sub.send(&packets.Pubcomp{PacketID: first.PacketID})
			third := sub.peek("3")
			sub.barrier()
			sub.send(&packets.Pubrec{PacketID: third.PacketID, ReasonCode: 0x80})
			sub.peek("4")
		})
	}
}

func holdAfterOne(timeout time.Duration) func(*broker.Config) {
	return func(config *broker.Config) {
		config.Policies = []broker.Policy{{Match: topicNamed(">"), MaxMessages: 1, WhenFull: broker.WhenFullHold, HoldTimeout: timeout}}
	}
}

func TestHeldPublisherCanStillPingAndAcknowledge(t *testing.T) {
	s := start(t, holdAfterOne(time.Hour))
	c := s.connect("c", resume).subscribe("a", 1)
	s.connect("other").publish("a", 1, "fills it")
	first := c.peek("fills it")
	c.send(&packets.Publish{Topic: "a", QoS: 2, PacketID: 7, Payload: []byte("held")})
	c.send(&packets.Publish{Topic: "b", QoS: 1, PacketID: 8, Payload: []byte("behind it")})
	c.send(&packets.Pingreq{})
	expect[*packets.Pingresp](c)
	c.send(&packets.Puback{PacketID: first.PacketID})
	var answers []string
	for range 3 {
		packet, err := c.read()
		if err != nil {
			t.Fatal(err)
		}
		if packet.Type != packets.PUBLISH {
			answers = append(answers, packet.PacketType())
		}
	}
	same(t, "answers", strings.Join(answers, " "), "PUBREC PUBACK")

	// A connection that is lost while it is held ends at once.
	c.send(&packets.Publish{Topic: "a", QoS: 1, PacketID: 9})
	c.drop()
}

func TestHeldPublishIsRefusedInTheEnd(t *testing.T) {
	s := start(t, holdAfterOne(20*time.Millisecond))
	s.connect("away", resume).subscribe("a", 1).disconnect()
	c := s.connect("c")
	c.publish("a", 1, "fills it")
	same(t, "reason", c.offer(&packets.Publish{Topic: "a", QoS: 1}), 0x97)
	c.send(&packets.Publish{Topic: "a"})
	c.expectDisconnect(0x97)
}

func TestHeldOutputKeepsItsOrder(t *testing.T) {
	s := start(t)
	s.connect("sub", resume).subscribe("a", 2).disconnect()
	pub, bodies := s.connect("pub"), []string{}
	for i := range 12 {
		bodies = append(bodies, strings.Repeat(strconv.Itoa(i), i%4*(170<<10)))
		pub.publish("a", byte(2-i%2), bodies[i])
	}
	sub := s.connect("sub", resume)
	for i, body := range bodies {
		same(t, "message "+strconv.Itoa(i), string(expect[*packets.Publish](sub).Payload) == body, true)
	}
}

func TestPacketIDsFollowFromTheStoreUnlessTaken(t *testing.T) {
	var before packetIDTable
	notes := map[string]string{}
	for _, stored := range []uint64{packetIDCount, 2 * packetIDCount, 7, 7 + packetIDCount} {
		f := inflight{key: messageKey{stored: stored}, qos: 1}
		id, natural := before.choose(f.key)
		same(t, "natural", natural, stored <= packetIDCount)
		before.put(id, f)
		if !natural {
			notes[noteKey(sentKey, id)] = f.note(1)
		}
	}
	var after packetIDTable
	after.restore(mustRead(t, notes).sent, 0)
	same(t, "distinct ids", len(before.byID), 4)
	for want, f := range before.byID {
		id, noted := after.earlier(f.key)
		if !noted {
			id, _ = after.choose(f.key)
		}
		same(t, "id on the next connection", id, want)
	}
}

// Each taken id costs a commit before its PUBLISH.
func TestPacketIDsAreSeldomTaken(t *testing.T) {
	const messages = 20_000
	for _, pace := range []struct{ batch, millis int }{{1, 1}, {1, 1000}, {10, 1}, {100, 2}, {900, 1}, {4000, 20}} {
		var fs packetIDTable
		var stored fsm.MessageID
		var window []uint16
		taken := 0
		for i := range messages {
			stored = stored.Next(1_800_000_000_000+int64(i/pace.batch*pace.millis), 4)
			id, natural := fs.choose(messageKey{stored: uint64(stored)})
			if !natural {
				taken++
			}
			fs.put(id, inflight{})
			if window = append(window, id); len(window) == maxWindow {
				fs.remove(window[0])
				window = window[1:]
			}
		}
		if taken > messages/50 {
			t.Errorf("at %+v, %d of %d ids were taken", pace, taken, messages)
		}
	}
}

func TestPacketIDsOfLostMessagesAreReleased(t *testing.T) {
	notes := map[string]string{}
	for id := uint16(1); id <= maxAbsent+1; id++ {
		f := inflight{key: messageKey{stored: uint64(id)}, qos: 2}
		if id == 50 {
			f.expiration = 99
		}
		notes[noteKey(sentKey, id)] = f.note(2)
	}
	var fs packetIDTable
	fs.restore(mustRead(t, notes).sent, 100)
	same(t, "released", [2]uint16(fs.releasedInOrder()), [2]uint16{1, 50})
	same(t, "open", fs.open, 2)
}
