package stomp_test

import (
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
)

func TestAnotherUserCannotSpendAProducersSequence(t *testing.T) {
	t.Parallel()
	all, hash := []message.Destination{{Kind: message.Queue, Name: ">"}}, harness.Hash("pw")
	users, err := access.New(access.Config{Accounts: []access.Account{
		{Name: "shop", PasswordHash: hash, Read: all, Write: all}, {Name: "other", PasswordHash: hash, Write: all},
	}})
	if err != nil {
		t.Fatal(err)
	}
	address := stomptest.Serve(t, solo.Start(t, func(c *broker.Config) { c.Access = users }).Broker, nil).Addresses()[0]
	for _, user := range []string{"other", "shop", "shop"} {
		stomptest.Dial(t, address, "login:"+user, "passcode:pw").Send("/queue/a", user, "ferry-producer:shop-1", "ferry-sequence:1")
	}
	c := stomptest.Dial(t, address, "login:shop", "passcode:pw").Subscribe("/queue/a")
	c.ReceiveOnly("/queue/a", "other", "shop")
}
