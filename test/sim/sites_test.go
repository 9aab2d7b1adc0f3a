package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
)

// switchRules misses if a feature has needed the newest rules already.
func switchRules(f *fault) {
	f.release()
	f.admitNext()
	f.missed = true
	f.eventually(func() error {
		_, t := f.leader()
		if t == nil {
			return errNoLeader
		}
		t.Lock()
		defer t.Unlock()
		if t.State().Rules() == fsm.NewestRules() {
			return nil
		}
		f.missed = false
		return errors.Join(errors.New("the rules are not switched"), t.NeedRules(fsm.NewestRules()))
	})
}

func (g *group) site(standby bool) []*node {
	return slices.DeleteFunc(slices.Clone(g.members), func(n *node) bool { return n.standby.Load() != standby })
}

func (g *group) swapFlags() {
	for _, n := range g.members {
		n.standby.Store(!n.standby.Load())
	}
}

func switchSites(f *fault) {
	f.release()
	asked := pick(f.random, f.site(true))
	f.admitNext()
	f.eventually(func() error { return asked.ask((*cluster.Node).Promote) })
	f.swapFlags()
}

// loseSite promotes the standbys by force, and brings the lost site back as their standbys.
// The clients are held off until the standbys have the whole log, since such a promotion loses whatever they lack.
func loseSite(f *fault) {
	lost, heirs := f.site(false), f.site(true)
	admitClients := f.network.Impose(cutOff(clientMachine)...)
	f.sleep(time.Second)
	f.eventually(f.sampleDigests)
	for _, n := range lost {
		f.claim(n)
		n.losePower(f.tears())
	}
	admitClients()
	f.hold()
	asked := pick(f.random, heirs)
	f.eventually(func() error {
		return asked.ask(func(n *cluster.Node, ctx context.Context) error {
			if !slices.ContainsFunc(n.Status().Members, func(m cluster.Member) bool { return m.Standby }) {
				return nil
			}
			_, err := n.TakeOver(ctx)
			return err
		})
	})
	f.swapFlags()
	for _, n := range lost {
		n.start()
	}
	for _, n := range lost {
		f.eventually(func() error {
			if status, err := n.status(); status.Role != cluster.RoleSuperseded {
				return errors.Join(err, fmt.Errorf("%s of the lost site is a %s", n.name, status.Role))
			}
			return nil
		})
		n.wipe()
		n.start()
	}
}
