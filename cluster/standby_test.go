package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/site"
	"github.com/ferrymq/ferry/fsm"
)

// addStandbys starts standbys that know only the addresses of the first nodes.
func (c *testCluster) addStandbys(count int, adjust ...func(*Config)) (standbys []*testNode) {
	c.Helper()
	for range count {
		n := c.addNode(c.nodes[0].config.Join)
		n.config.Standby = true
		for _, change := range adjust {
			change(&n.config)
		}
		standbys = append(standbys, n)
	}
	c.start(standbys...)
	c.awaitReady(standbys...)
	return standbys
}

// awaitSites waits until exactly these nodes vote, and all other members are standbys.
func (c *testCluster) awaitSites(voters []*testNode) {
	c.Helper()
	c.eventually("the sites have their roles", func() bool {
		leader, members := c.leader(), 0
		for _, m := range leader.Status().Members {
			votes := slices.ContainsFunc(voters, func(n *testNode) bool { return n.config.Name == m.Name })
			if m.Voter != votes || m.Standby == votes || !m.Ready {
				return false
			}
			members++
		}
		return slices.Contains(voters, leader) && members == len(c.running())
	})
}

func (c *testCluster) memberAt(n, of *testNode) Member {
	members := n.Status().Members
	return members[slices.IndexFunc(members, func(m Member) bool { return m.Name == of.config.Name })]
}

func (c *testCluster) awaitRole(role Role, nodes ...*testNode) {
	c.Helper()
	for _, n := range nodes {
		c.eventually(fmt.Sprint(n.config.Name, " is ", role), func() bool { return n.Status().Role == role })
	}
}

func TestAStandbyCopiesAllAndNeverTakesOver(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	main := slices.Clone(c.nodes)
	c.send(500)
	c.snapshot(main...)
	standby := c.addStandbys(1, smallLog)[0]
	c.awaitSites(main)
	c.verify()
	c.mustFail(c.leader().Handover(c.context(), standby.config.Name), "cannot lead")

	var backup bytes.Buffer
	c.must(standby.Backup(c.context(), &backup))
	for _, n := range main {
		n.kill()
	}
	c.awaitWaiting(standby, "this standby hears no leader")
	c.never("a standby campaigns", func() bool { return standby.Status().Role != RoleStandby })
	if lag := c.memberAt(standby, standby).LagSeconds; lag < 1 {
		t.Errorf("a standby that is cut off lags by %v s", lag)
	}
	standby.kill()
	spare := c.addNode(nil)
	c.must(Restore(spare.config.Dir, &backup))
	c.start(spare)
	c.verify()
}

func TestAStandbyInTheJoinListFoundsNothing(t *testing.T) {
	c := newCluster(t, 4)
	c.nodes[0].config.Standby = true
	c.start(c.nodes...)
	c.awaitSites(c.nodes[1:])
}

func TestAFrozenStandbyHoldsNothingUpAndShowsItsLag(t *testing.T) {
	c := startCluster(t, 3)
	standby := c.addStandbys(1)[0]
	c.verify()
	leader, term := c.leaderOf(c.nodes)
	c.eventually("it lags by nothing", func() bool { return c.memberAt(leader, standby).Lag == 0 })
	c.isolate(standby)
	start := time.Now()
	for range 2500 { // more entries than the timeline has room for
		c.must(c.ledger.send(c.context(), term, 1))
		if c.ledger.last%500 == 0 {
			leader.Status()
		}
	}
	if m := c.memberAt(leader, standby); m.LagMessages != 2500 || m.LagSeconds <= 0 || m.LagSeconds > time.Since(start).Seconds()+0.01 {
		t.Errorf("after %v it is %+v", time.Since(start), m)
	}
	c.network.heal()
	c.eventually("it has caught up", func() bool {
		m := c.memberAt(leader, standby)
		return m.Ready && m.LagMessages == 0 && m.LagSeconds == 0
	})
	c.verify()
}

func TestSitesAreSwitchedAndSwitchedBack(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 3} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			c := startCluster(t, 3, smallLog)
			main := slices.Clone(c.nodes)
			standbys := c.addStandbys(count, smallLog)
			stop := c.load()
			for _, site := range [][]*testNode{standbys, main, standbys} {
				c.awaitTraffic(100)
				c.must(site[0].Promote(c.context()))
				c.awaitSites(site)
				c.must(site[0].Promote(c.context()))
			}
			stop()
			// Their flags no longer fit their roles.
			standbys[0].shutDown()
			main[0].wipe()
			c.start(standbys[0], main[0])
			c.awaitSites(standbys)
			c.verify()
		})
	}
}

func TestASwitchIsRefusedWhileAStandbyIsAway(t *testing.T) {
	c := startCluster(t, 3)
	standbys := c.addStandbys(2)
	standbys[1].kill()
	leader := c.leader()
	c.eventually("it is missed", func() bool { return !c.memberAt(leader, standbys[1]).Reachable })
	c.eventually("it is the reason", func() bool { // The leader may have yet to hear that the other has caught up.
		err := standbys[0].replica.Load().group.Petition(c.context(), roster.Petition{SwitchTo: standbys[0].self.ID})
		c.mustFail(err, "the standby n")
		return strings.Contains(err.Error(), "the standby n5 does not answer")
	})
}

func TestAForcedPromotionLeavesTheOldSiteBehind(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 3} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			c := startCluster(t, 3, smallLog)
			main := slices.Clone(c.nodes)
			standbys := c.addStandbys(count, smallLog)
			c.send(300)
			c.verify()
			id := c.term().BrokerID()
			_, err := standbys[0].TakeOver(c.context())
			c.mustFail(err, "the main site still answers")
			_, err = main[0].TakeOver(c.context())
			c.mustFail(err, "run this against a standby")

			// The last standby gets ten more than the others, and none gets the seven after those.
			best := standbys[count-1]
			c.part(main, standbys[:count-1])
			c.send(10)
			c.eventually("it has them", func() bool { return best.Status().AppliedIndex == c.leader().Status().AppliedIndex })
			c.part(main, standbys)
			stranded := newLedger()
			stranded.last = 1 << 20
			c.must(stranded.send(c.context(), c.term(), 7))
			old := c.term()
			c.eventually("the standbys miss the main site", func() bool { return !best.Status().Ready })

			takeover, err := standbys[0].TakeOver(c.context())
			c.must(err)
			if takeover.Best != best.config.Name || len(takeover.Nodes) != count || time.Since(takeover.Newest) > patience {
				t.Errorf("%+v", takeover)
			}
			_, term := c.leaderOf(standbys)
			if term.BrokerID() != id || slices.ContainsFunc(refs(term), func(ref fsm.Ref) bool { return !ref.Is(fsm.Suspect) }) {
				t.Errorf("the broker %s became %s, or a message has no flag", id, term.BrokerID())
			}
			c.must(c.ledger.send(c.context(), term, 20))

			c.network.heal()
			c.awaitRole(RoleSuperseded, main...)
			c.awaitEnd(old)
			c.exportAndRejoin(main, stranded)
			c.awaitSites(standbys)
			c.verify()
			c.must(main[0].Promote(c.context()))
			c.awaitSites(main)
			c.verify()
		})
	}
}

func (c *testCluster) part(some, others []*testNode) {
	for _, a := range some {
		for _, b := range others {
			c.network.cut(a, b)
		}
	}
}

func (c *testCluster) exportAndRejoin(old []*testNode, stranded *ledger) {
	c.Helper()
	most := 0
	for _, n := range old {
		n.shutDown()
		c.start(n)
		c.awaitWaiting(n, "ferry make-standby")
		n.shutDown()
		folder, err := MakeStandby(n.config.Dir)
		c.must(err)
		found := 0
		c.must(Export(folder, func(s *Stranded) error {
			if found++; !stranded.waiting[binary.LittleEndian.Uint64(s.Payload)] {
				c.Errorf("%.20q is exported", s.Payload)
			}
			return nil
		}))
		most = max(most, found)
	}
	if most != len(stranded.waiting) {
		c.Errorf("%d of %d messages were exported", most, len(stranded.waiting))
	}
	c.start(old...)
}

func TestAnOldSiteThatRestartsAsksBeforeItServes(t *testing.T) {
	c := startCluster(t, 3)
	main := slices.Clone(c.nodes)
	standbys := c.addStandbys(2)
	c.send(10)
	c.verify()
	c.mustFail(Export(c.TempDir(), nil), "forced promotion has left behind")
	c.cutPower(noTear)
	c.start(standbys[0]) // It has applied nothing since its start, and the other standby is away.
	c.awaitRole(RoleStandby, standbys[0])
	_, err := standbys[0].TakeOver(c.context())
	c.must(err)
	c.verify()

	old := append(main, standbys[1])
	c.start(old...)
	c.eventually("the old nodes are superseded", func() bool {
		if leader, _ := serving(old); leader != nil {
			t.Fatalf("%s serves", leader.config.Name)
		}
		return !slices.ContainsFunc(old, func(n *testNode) bool { return n.Status().Role != RoleSuperseded })
	})
}

func TestAFounderThatDiesInATakeoverResumesIt(t *testing.T) {
	c := startCluster(t, 3)
	standby := c.addStandbys(1)[0]
	c.send(10)
	c.verify()
	c.cutPower(noTear)
	c.must(withDir(standby.config.Dir, func(d *datadir.Dir) error {
		record, err := d.ReadRecord()
		c.must(err)
		_, err = d.Open(record, journal.Options{})
		c.must(err)
		self := membership.Member{Peer: link.Peer{ID: record.ID, Address: standby.address}, Voter: true, Site: 1, Switches: 1}
		return site.Found(membership.Members{self}, 0, time.Now())(d)
	}))
	c.must(os.RemoveAll(standby.undo))
	c.start(standby)
	c.verify()
}
