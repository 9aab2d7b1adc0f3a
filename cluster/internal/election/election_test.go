package election

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

// voter is a node that never wins, in a cluster of voters that have all been silent for long.
type voter struct {
	situation Situation
	others    []link.Peer
	withholds bool
}

func (v *voter) Situation() Situation             { return v.situation }
func (v *voter) OtherVoters() []link.Peer         { return v.others }
func (v *voter) MayVoteFor(journal.Position) bool { return !v.withholds }
func (v *voter) Campaign() error                  { return nil }
func at(index uint64) journal.Position            { return journal.Position{Term: 1, Index: index} }
func orphan(index uint64) *voter                  { return &voter{situation: Situation{Log: at(index), Eligible: true}} }
func (v *voter) with(change func(*voter)) *voter  { change(v); return v }

func TestOpinions(t *testing.T) {
	for name, c := range map[string]struct {
		voter       *voter
		campaigning bool
		want        opinion
	}{
		"a worse log agrees":            {voter: orphan(4), want: opinion{Agrees: true}},
		"a better log goes first":       {voter: orphan(6), want: opinion{Better: true}},
		"of equals the lower id does":   {voter: orphan(5), want: opinion{Agrees: true, Better: true}},
		"one that withholds its vote":   {voter: orphan(4).with(func(v *voter) { v.withholds = true })},
		"one that hears a leader":       {voter: orphan(4).with(func(v *voter) { v.situation.LastContact = time.Now().Add(time.Hour) })},
		"the leader":                    {voter: orphan(4).with(func(v *voter) { v.situation.Leading = true }), want: opinion{Leading: true}},
		"a worse log that campaigns":    {voter: orphan(4), campaigning: true},
		"a better log that campaigns":   {voter: orphan(6), campaigning: true, want: opinion{Leading: true}},
		"a better log that cannot lead": {voter: orphan(6).with(func(v *voter) { v.situation.Eligible = false })},
	} {
		e := New("a", nil, c.voter)
		e.campaigning.Store(c.campaigning)
		if got := e.answer(ballot{"b", at(5)}); got != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAPollNeedsAMajorityAndNoLeader(t *testing.T) {
	leader := orphan(5).with(func(v *voter) { v.situation.Leading = true })
	for name, c := range map[string]struct {
		others []*voter // nil is down
		want   bool
	}{
		"one of two agrees":     {[]*voter{orphan(5), nil}, true},
		"both are down":         {[]*voter{nil, nil}, false},
		"one of four agrees":    {[]*voter{orphan(5), orphan(9), nil, nil}, false},
		"only the leader is up": {[]*voter{leader, nil}, false},
		"it is the only voter":  {nil, true},
	} {
		asker := orphan(5)
		for i, other := range c.others {
			endpoint, peer := listen(t, fmt.Sprint(i))
			if asker.others = append(asker.others, peer); other != nil {
				endpoint.Handle(link.Ballot, link.Answer(New(peer.ID, endpoint, other).answer))
			}
		}
		endpoint, self := listen(t, "asker")
		if agreed, _ := New(self.ID, endpoint, asker).poll(t.Context(), ballot{self.ID, at(5)}); agreed != c.want {
			t.Errorf("%s: agreed is %v", name, agreed)
		}
	}
}

func listen(t *testing.T, id string) (*link.Endpoint, link.Peer) {
	endpoint, err := link.Listen("127.0.0.1:0", "", link.DialTCP)
	if err != nil {
		t.Fatal(err)
	}
	endpoint.Identify(id, "c")
	endpoint.Start()
	t.Cleanup(endpoint.Close)
	return endpoint, link.Peer{ID: id, Address: endpoint.Addr().String()}
}

func TestALeaderThatHasJustSteppedDownLetsItsHeirWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		former := orphan(5)
		e := New("a", nil, former)
		e.ledAt.Store(new(time.Now()))
		if e.orphaned(former.situation, silenceToAsk) {
			t.Error("it looks for a leader at once")
		}
		if time.Sleep(silenceToAsk); !e.orphaned(former.situation, silenceToAsk) {
			t.Error("it never looks for one")
		}
	})
}
