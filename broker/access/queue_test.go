package access

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
)

// blocked returns a queue whose one checker is busy until release is called.
func blocked(t *testing.T, q *queue) (release func()) {
	t.Helper()
	q.maxCheckers = 1
	running, released := make(chan struct{}), make(chan struct{})
	q.add("blocker", nil, &check{done: make(chan struct{}), verify: func() bool { close(running); <-released; return false }})
	<-running
	return func() { close(released) }
}

func TestAFloodDelaysOthersByOneTurnEach(t *testing.T) {
	q := newQueue()
	release := blocked(t, q)
	var order []string
	var last *check
	add := func(host string, account *password, name string) *check {
		c := &check{done: make(chan struct{}), verify: func() bool { order = append(order, name); return false }}
		copy(c.given[:], name)
		return q.add(host, account, c)
	}
	for i := range maxGuessesPerLane {
		last = add("flooder", nil, fmt.Sprint("guess", i))
	}
	if add("flooder", nil, "one too many") != nil {
		t.Error("a full lane took another guess")
	}
	neighbour := &password{}
	if first, second := add("flooder", neighbour, "neighbour"), add("flooder", neighbour, "neighbour"); first != second {
		t.Error("equal attempts are checked twice")
	}
	add("other", nil, "other")
	release()
	<-last.done
	if want := []string{"guess0", "other", "neighbour", "guess1"}; !slices.Equal(order[:4], want) {
		t.Errorf("checked %v first, want %v", order[:4], want)
	}
	if q.holds("flooder") {
		t.Error("a host is remembered after its last check")
	}
}

func TestKnownClientsPassAFloodThatGuessersCannot(t *testing.T) {
	c := control(t, Account{Name: "ann", PasswordHash: quickHash("pw")})
	from := func(host, password string) Credentials {
		return Credentials{User: "ann", Password: password, RemoteAddress: host + ":1000"}
	}
	login(t, c, from("192.0.2.1", "pw"))
	defer blocked(t, c.checks)()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for _, host := range []string{"192.0.2.1", "[2001:db8::1]"} {
		if _, err := c.Login(gone, from(host, "guess")); !errors.Is(err, context.Canceled) {
			t.Fatalf("a guess got %v without waiting", err)
		}
	}

	login(t, c, from("192.0.2.1", "pw")) // shares its address with a guesser
	login(t, c, from("192.0.2.2", "pw")) // is new
	if _, err := c.Login(gone, from("[2001:db8::2]", "pw")); !errors.Is(err, context.Canceled) {
		t.Errorf("a guesser's lucky try got %v without waiting", err)
	}
}

func TestAPasswordWithdrawnDuringItsCheckIsRefused(t *testing.T) {
	c := control(t, Account{Name: "ann", PasswordHash: quickHash("old")})
	release := blocked(t, c.checks)
	result := make(chan error)
	go func() {
		_, err := c.Login(t.Context(), Credentials{User: "ann", Password: "old", RemoteAddress: "client"})
		result <- err
	}()
	for !c.checks.holds("client") {
		runtime.Gosched()
	}
	reload(t, c, Config{Accounts: []Account{{Name: "ann", PasswordHash: quickHash("new")}}})
	release()
	if err := <-result; !errors.Is(err, ErrDenied) {
		t.Errorf("got %v, want a denial", err)
	}
}
