package broker_test

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// equals returns users who may all read and write everything, with their names for passwords.
func equals(names ...string) (config access.Config) {
	all := []message.Destination{message.ParseDestination(">"), message.ParseDestination("topic://>")}
	for _, name := range names {
		hash, _ := access.HashPassword(name)
		config.Accounts = append(config.Accounts, access.Account{Name: name, PasswordHash: hash, Read: all, Write: all})
	}
	return config
}

func loginOf(user, clientID string) broker.Client {
	return broker.Client{ClientID: clientID, Credentials: access.Credentials{User: user, Password: user}}
}

func TestAClientIDIsTiedToItsUserOnlyOnRequest(t *testing.T) {
	control, err := access.New(equals("ann", "bob"))
	must(t, err)
	n := start(t, func(c *broker.Config) { c.Access = control })
	ann := connect(t, n, loginOf("ann", "shop"))
	ann.consume("topic://a", 0, broker.Subscription{Durable: "d"})
	ann.send("topic://a", "first")
	ann.hangUp()
	bob := connect(t, n, loginOf("bob", "shop"))
	bob.consume("topic://a", 1, broker.Subscription{Durable: "d"})
	bob.expect("first")

	n.Config.TieClientIDs = true
	n.Restart()
	_, err = tryConnect(t, n, loginOf("bob", "shop"))
	wantCode(t, err, broker.ClientIDInUse, "belongs to another user")
	ann = connect(t, n, loginOf("ann", "shop"))
	must(t, ann.Unsubscribe("d", false))
	ann.hangUp()
	connect(t, n, loginOf("bob", "shop"))
}

type logLines struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logLines) count(words string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), words)
}

func TestOnlyAnotherSelectorReplacesASubscriptionAndThatLeavesATrace(t *testing.T) {
	var log logLines
	n := start(t, func(c *broker.Config) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
	c := connect(t, n, broker.Client{ClientID: "c"})
	subscribe := func(text string, prefetch int) *broker.Consumer {
		return c.consume("topic://a", prefetch, broker.Subscription{Durable: "d", Selector: text})
	}
	subscribe("k = 'v'", 0).Close(broker.AllSeen)
	c.send("topic://a", "waiting", property("k", "v"))
	asSTOMP := subscribe(selector.Coercing+"k = 'v'", 1)
	c.expect("waiting")
	asSTOMP.Close(0)
	subscribe("k = 'w'", 0).Close(broker.AllSeen)
	must(t, c.Unsubscribe("d", false))
	c.send("q", "one two")
	must(t, c.DeleteDestination(message.ParseDestination("q")))
	for words, want := range map[string]int{"replaced a durable": 1, "deleted at a client": 2, "messages=1": 1, "messages=2": 1, selector.Coercing: 0} {
		if got := log.count(words); got != want {
			t.Errorf("the log has %q %d times, want %d", words, got, want)
		}
	}
}

func TestARemovedUsersScheduleEnds(t *testing.T) {
	users := equals("ann", "bob")
	control, err := access.New(users)
	must(t, err)
	n := start(t, func(c *broker.Config) { c.Access = control })
	connect(t, n, loginOf("bob", "")).send("q", "tick",
		property(message.ScheduledPeriod, "20"), property(message.ScheduledRepeat, "-1"), property("ferryScheduledBy", "ann"))
	ann := connect(t, n, loginOf("ann", ""))
	ann.consume("q", 1)
	if shown := propertyOf(ann.expect("tick")[0], "ferryScheduledBy"); shown != "" {
		t.Errorf("a consumer sees that %q scheduled it", shown)
	}
	users.Accounts = users.Accounts[:1]
	must(t, control.Reload(users))
	n.Restart()
	ann = connect(t, n, loginOf("ann", ""))
	ann.consume("ActiveMQ.DLQ", 1)
	if cause := propertyOf(ann.expect("tick")[0], message.FailureCause); !strings.Contains(cause, `"bob", who scheduled it`) {
		t.Errorf("the cause is %q", cause)
	}
}
