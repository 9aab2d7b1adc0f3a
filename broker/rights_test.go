package broker_test

import (
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestReaderIsClosedWhenItsRightIsWithdrawn(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	must(t, err)
	q := []message.Destination{message.ParseDestination("q")}
	users := access.Config{Accounts: []access.Account{{Name: "u", PasswordHash: string(hash), Read: q, Write: q}}}
	control, err := access.New(users)
	must(t, err)
	n := start(t, func(c *broker.Config) { c.Access = control })
	login := broker.Client{Credentials: access.Credentials{User: "u", Password: "pw"}}
	browsing, consuming := connect(t, n, login), connect(t, n, login)
	browsing.send("q", "a b")
	browsing.consume("q", 1, broker.Subscription{Browse: true})
	consuming.consume("q", 0)
	browsing.expect("a")

	users.Accounts[0].Read = nil
	must(t, control.Reload(users))
	n.Broker.CheckAccess()
	wantCode(t, within(t, consuming.ended), broker.Forbidden, "read")
	wantCode(t, within(t, browsing.ended), broker.Forbidden, "read")
}
