package settle

import (
	"testing"

	"github.com/ferrymq/ferry/broker"
)

func TestARunTakesOnlyWhatFollowsIt(t *testing.T) {
	for _, c := range []struct {
		first, next broker.Range
		owner       string
		joins       bool
	}{
		{broker.One(3), broker.One(4), "a", true},
		{broker.One(3), broker.One(5), "a", false},
		{broker.One(3), broker.One(4), "b", false},
		{broker.UpTo(3), broker.UpTo(9), "a", true},
		{broker.UpTo(3), broker.UpTo(2), "a", false},
		{broker.One(3), broker.UpTo(9), "a", false},
	} {
		var run Run[string]
		if ended := run.Add("a", c.first); !ended.Empty() {
			t.Fatal("an empty run had something to settle")
		}
		ended := run.Add(c.owner, c.next)
		if ended.Empty() != c.joins || !c.joins && ended.Tags != c.first || run.Take().Tags.Last != c.next.Last || !run.Empty() {
			t.Errorf("%v then %v of %s: ended %v", c.first, c.next, c.owner, ended)
		}
	}
}

func TestARollbackOpensADeliveryAgain(t *testing.T) {
	var s Standing
	tx, other := new(broker.Tx), new(broker.Tx)
	if s.Settle(tx); s.Finish(other, true) || !s.Provisional() {
		t.Fatal("another transaction's commit settled it")
	}
	if s.Finish(tx, false); !s.Open() {
		t.Fatal("it is not open after the rollback")
	}
	s.Settle(tx)
	if s.Finish(tx, true); !s.Done() {
		t.Fatal("it is not done after the commit")
	}
}
