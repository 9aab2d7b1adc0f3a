package mqtt

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
)

// These are on disk, so they can never change.
const (
	durableName   = "mqtt"
	sessionsSpace = "mqtt-sessions"
	sharesSpace   = "mqtt-shares"
	notesPrefix   = "mqtt-session:"
)

func mustRead(t *testing.T, notes map[string]string) storedIDs {
	t.Helper()
	stored, err := readNotes(notes)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestNotesOfBothFormatsAreReadAndNoOthers(t *testing.T) {
	f := inflight{phase: released, qos: 2, key: messageKey{7, 9}, expiration: 11, order: 3, noted: true}
	same(t, "format 1", [...]string{f.note(1), receivedNote(1)}, [...]string{"1 2 7 9 11 3", "1"})
	for format := 1; format <= newestFormat; format++ {
		stored := mustRead(t, map[string]string{"out:5": f.note(format), "in:6": receivedNote(format)})
		same(t, "what was read", [...]any{stored.sent[5], stored.received[6]}, [...]any{f, true})
	}
	for key, note := range map[string]string{"out:1": "v3 1 2 7 9 11 3", "out:2": "1 2 7", "out:3": "1 2 7 9 11 3 4", "out:x": "1", "other:1": "1", "in:1": "2"} {
		if _, err := readNotes(map[string]string{key: note}); err == nil {
			t.Errorf("%s = %q was accepted", key, note)
		}
	}
}

func (s *server) plant(space, key, value string) {
	s.t.Helper()
	writer := s.node.Broker.Internal("")
	writer.SetNote(space, key, value)
	same(s.t, "commit", writer.Sync(s.t.Context()), nil)
}

func TestASessionThatCannotBeReadIsRefusedUntilACleanStart(t *testing.T) {
	for cause, note := range map[string][3]string{
		"format 3":  {sessionsSpace, "c", `{"format":3,"stored":true}`},
		"JSON":      {sessionsSpace, "c", `{"stored":`},
		"packet id": {notesPrefix + "c", "out:1", "garbage"},
	} {
		s := start(t)
		s.connect("c", resume).subscribe("a", 1)
		s.plant(note[0], note[1], note[2])
		s.failOver()
		for range 2 {
			refusal := s.try("c", resume).connack
			if refusal.ReasonCode < 0x80 || !strings.Contains(refusal.Properties.ReasonString, cause) {
				t.Fatalf("want a refusal that names %q, got %v", cause, refusal)
			}
		}
		s.connect("c").disconnect()
		s.awaitNoTraceOf("c")
	}
}

func TestTheWillOfARemovedUserIsNotPublished(t *testing.T) {
	var control *access.Control
	s := start(t, accounts(t), func(c *broker.Config) { control = c.Access })
	s.connect("w", resume, as("ann")).subscribe("common", 1).disconnect()
	s.connect("b", as("bob"), withWill("common", "of the removed", 0))
	hash, _ := access.HashPassword("secret")
	common := []message.Destination{topicNamed("common")}
	s.grace = 200 * time.Millisecond
	_ = s.listener.Close()
	s.node.Restart()
	same(t, "reload", control.Reload(access.Config{Accounts: []access.Account{{Name: "ann", PasswordHash: hash, Read: common, Write: common}}}), nil)
	s.listen()
	s.awaitNoTraceOf("b")
	watcher := s.connect("w", resume, as("ann"))
	s.connect("p", as("ann")).publish("common", 1, "the first")
	watcher.take("the first")
}

func TestAnotherUserCannotTakeASessionByAnotherProtocol(t *testing.T) {
	s := start(t, accounts(t))
	s.connect("c", resume, as("ann")).subscribe("common", 1).disconnect()
	s.connect("p", as("ann")).publish("common", 1, "kept")
	var thief *broker.Session
	eventually(t, "the client id is free", func() bool {
		thief, _ = s.node.Broker.Connect(t.Context(), broker.Client{
			Protocol: message.STOMP, ClientID: "c", Credentials: access.Credentials{User: "bob", Password: "secret"},
		})
		return thief != nil
	})
	_, drain := thief.Subscribe(broker.Subscription{Durable: durableName, Resume: true})
	_, replace := thief.Subscribe(broker.Subscription{Durable: durableName, Destination: topicNamed("bob.x")})
	for _, err := range []error{drain, replace, thief.Unsubscribe(durableName, false)} {
		same(t, "refusal", broker.CodeOf(err), broker.Forbidden)
	}
	thief.Close(nil)
	s.connect("c", resume, as("ann")).take("kept")
}
