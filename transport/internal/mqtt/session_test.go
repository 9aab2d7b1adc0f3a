package mqtt

import (
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestSessionKeepsFiltersOptionsAndMessagesAcrossLeaders(t *testing.T) {
	s := start(t)
	away := s.connect("away", resume)
	same(t, "present", away.connack.SessionPresent, false)
	away.request(&packets.Properties{SubscriptionIdentifier: new(268_435_455)}, packets.SubOptions{Topic: "a/+", QoS: 1, RetainAsPublished: true})
	away.disconnect()
	s.connect("p").offer(&packets.Publish{Topic: "a/b", QoS: 2, Retain: true, Payload: []byte("before")})
	s.failOver()
	s.connect("p").publish("a/c", 1, "after")

	back := s.connect("away", resume)
	same(t, "present", back.connack.SessionPresent, true)
	p := back.take("before")
	same(t, "delivery", [...]any{p.QoS, p.Retain, *p.Properties.SubscriptionIdentifier}, [...]any{byte(1), true, 268_435_455})
	back.take("after")
	same(t, "retained", s.connect("late").subscribe("a/#", 1).take("before").Retain, true)
}

func TestCleanStartDiscardsTheSession(t *testing.T) {
	s := start(t)
	s.connect("c", resume).subscribe("a", 1).disconnect()
	s.connect("p").publish("a", 1, "old")
	fresh := s.connect("c", expiry(60))
	same(t, "present", fresh.connack.SessionPresent, false)
	s.connect("p").publish("a", 1, "unsubscribed")
	fresh.subscribe("b", 1)
	s.connect("p").publish("b", 1, "new")
	fresh.take("new")
}

func (s *server) awaitNoTraceOf(id string) {
	s.t.Helper()
	inspector := s.node.Broker.Internal(id)
	defer inspector.Close(nil)
	eventually(s.t, "the session is gone", func() bool {
		_, _, subscribed := inspector.Durable(durableName, false)
		return !subscribed && len(inspector.Notes(notesPrefix+id)) == 0 && inspector.Notes(sessionsSpace)[id] == ""
	})
}

func TestSessionExpiresWhileAwayAlsoUnderAnotherLeader(t *testing.T) {
	s := start(t)
	c := s.connect("c", expiry(1)).subscribe("a", 2)
	s.connect("p").publish("a", 2, "unanswered")
	c.peek("unanswered")
	c.disconnect()
	s.connect("p").publish("other", 2, "commits what came before")
	s.connect("connected", expiry(1))
	s.grace = 0
	s.failOver()
	s.awaitNoTraceOf("c")
	s.awaitNoTraceOf("connected")
	same(t, "present", s.connect("c", resume).connack.SessionPresent, false)
}

func TestDisconnectChangesTheExpiry(t *testing.T) {
	s := start(t)
	c := s.connect("c", resume)
	c.send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: new(uint32(0))}})
	c.expectEnd()
	s.awaitNoTraceOf("c")

	c = s.connect("c")
	c.send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: new(uint32(1))}})
	c.expectDisconnect(0x82)
}

func TestTakeoverMovesTheSession(t *testing.T) {
	s := start(t)
	watcher := s.connect("w").subscribe("will", 1)
	old := s.connect("c", resume, withWill("will", "taken over", 0)).subscribe("a", 1)
	s.connect("p").publish("a", 1, "x")
	first := old.peek("x")
	again := s.connect("c", resume).peek("x")
	old.expectDisconnect(0x8e)
	same(t, "resend", [...]any{again.PacketID, again.Duplicate}, [...]any{first.PacketID, true})
	watcher.take("taken over")
}

func accounts(t *testing.T) func(*broker.Config) {
	t.Helper()
	hash, err := access.HashPassword("secret")
	if err != nil {
		t.Fatal(err)
	}
	rights := func(user string) access.Account {
		own := []message.Destination{topicNamed(user + ".>"), topicNamed("common")}
		return access.Account{Name: user, PasswordHash: hash, Read: own, Write: own}
	}
	control, err := access.New(access.Config{Accounts: []access.Account{rights("ann"), rights("bob")}})
	if err != nil {
		t.Fatal(err)
	}
	return func(config *broker.Config) { config.Access = control }
}

func TestSessionBelongsToItsUser(t *testing.T) {
	s := start(t, accounts(t))
	ann := s.connect("c", resume, as("ann")).subscribe("ann/x", 1)
	same(t, "while connected", s.try("c", resume, as("bob")).connack.ReasonCode, 0x85)
	ann.disconnect()
	s.connect("p", as("ann")).publish("ann/x", 1, "private")
	s.failOver()
	for _, refused := range []*client{s.try("c", resume, as("bob")), s.try("c", as("bob"))} {
		same(t, "while away", refused.connack.ReasonCode, 0x87)
	}
	s.connect("c", resume, as("ann")).take("private")
}

func TestRightsAreCheckedForEachFilterPublishAndWill(t *testing.T) {
	s := start(t, accounts(t))
	same(t, "no user", s.try("c").connack.ReasonCode, 0x86)
	same(t, "will", s.try("c", as("bob"), withWill("ann/x", "", 0)).connack.ReasonCode, 0x87)
	bob := s.connect("c", resume, as("bob"))
	filters := []packets.SubOptions{{Topic: "ann/x"}, {Topic: "bob/#", QoS: 1}, {Topic: "#"}, {Topic: "$share/g/ann/x"}, {Topic: "a#"}}
	same(t, "SUBACK", bob.request(nil, filters...), "\x87\x01\x87\x87\x8f")
	same(t, "QoS 1", bob.offer(&packets.Publish{Topic: "ann/x", QoS: 1}), 0x87)
	same(t, "QoS 2", bob.offer(&packets.Publish{Topic: "ann/x", QoS: 2}), 0x87)
	bob.send(&packets.Publish{Topic: "ann/x"})
	bob.expectDisconnect(0x87)

	// A shared subscription is open to all who may read its topics.
	s.connect("a", resume, as("ann")).subscribe("$share/g/common", 1).disconnect()
	s.connect("p", as("ann")).publish("common", 1, "for either")
	s.connect("b", as("bob")).subscribe("$share/g/common", 1).take("for either")
}

func TestClientIDs(t *testing.T) {
	s := start(t)
	assigned := s.connect("", resume).connack.Properties.AssignedClientID
	same(t, "present", s.connect(assigned, resume).connack.SessionPresent, true)
	same(t, "too long", s.try(strings.Repeat("x", maxClientIDLength+1)).connack.ReasonCode, 0x85)
	s.connect(strings.Repeat("x", maxClientIDLength), resume).subscribe("a", 1)
}

func TestWillWaitsForItsDelayOrTheSessionsEnd(t *testing.T) {
	s := start(t)
	watcher := s.connect("w").subscribe("will", 1)

	s.connect("returns", resume, withWill("will", "cancelled", 3000)).drop()
	s.connect("returns", resume).disconnect()
	s.connect("returns").disconnect()

	s.connect("restarts", resume, withWill("will", "clean start", 3000)).drop()
	s.connect("restarts")
	watcher.take("clean start")

	asks := s.connect("asks", withWill("will", "on request", 3000))
	asks.send(&packets.Disconnect{ReasonCode: 0x04})
	watcher.take("on request")

	began := time.Now()
	s.connect("delays", resume, withWill("will", "delayed", 1)).drop()
	watcher.take("delayed")
	same(t, "waited", time.Since(began) > 990*time.Millisecond, true)
	same(t, "present", s.connect("delays", resume).connack.SessionPresent, true)
}

func TestNewLeaderPublishesTheWillsOfClientsThatDoNotReturn(t *testing.T) {
	s := start(t)
	s.connect("w", resume).subscribe("will", 1).disconnect()
	s.connect("returns", withWill("will", "false alarm", 0))
	s.failOver()
	s.connect("returns").barrier()
	s.connect("vanishes", withWill("will", "gone", 0))
	s.grace = 100 * time.Millisecond
	s.failOver()
	watcher := s.connect("w", resume)
	watcher.take("gone")
	s.awaitNoTraceOf("vanishes")
	watcher.barrier()
}

func TestSilenceEndsTheConnection(t *testing.T) {
	s := start(t)
	c := s.connect("c", func(c *packets.Connect) { c.KeepAlive = 1 })
	c.send(&packets.Pingreq{})
	expect[*packets.Pingresp](c)
	c.expectDisconnect(0x8d)
}
