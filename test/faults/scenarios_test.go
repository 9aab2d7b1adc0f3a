//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

// TestScenarios plays the sequences that chance would rarely find. They mostly wait, so all run at once.
func TestScenarios(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, scenario := range map[string]func(*testing.T){
		"power cut between pauses":   underTraffic(powerCutBetweenPauses),
		"long absence":               underTraffic(longAbsence),
		"long loss of quorum":        underTraffic(longLossOfQuorum),
		"oversized and slow clients": underTraffic(badClients),
		"deposed leader":             deposedLeader,
		"full disks":                 fullDisks,
	} {
		running.Go(func() { t.Run(name, scenario) })
	}
	running.Wait()
}

// underTraffic gives a script the leader and the followers of three nodes, and then checks the history.
func underTraffic(script func(r *run, leader, b, c *node)) func(*testing.T) {
	return func(t *testing.T) {
		r := startRun(t, 3, harness.Options{}, new(tally))
		leader := r.awaitLeader()
		followers := r.others(leader)
		script(r, leader, followers[0], followers[1])
		r.awaitService()
		r.awaitWhole()
		r.expectNoViolation(r.finish())
	}
}

// powerCutBetweenPauses leaves the follower that lost power as the only witness of the last commits.
func powerCutBetweenPauses(r *run, leader, b, c *node) {
	c.Pause()
	r.awaitService()
	f := fault{rig: r.rig, random: rand.New(rand.NewPCG(1, 0))}
	restorePower := f.blackOut(b)
	leader.Pause()
	restorePower()
	c.Resume()
	time.Sleep(2 * time.Second) // They elect a leader now, unless the follower's last write was torn.
	leader.Resume()
}

// After this absence Raft's own back-off would wait for 8 s more before it tried the node again.
const (
	absence     = 12 * time.Second
	resumeLimit = 6 * time.Second
)

func (r *run) expectPromptService(returned *node) {
	r.Helper()
	harness.Eventually(r, func() error {
		_, err := returned.status()
		return err
	})
	ctx, cancel := context.WithTimeout(r.Context(), resumeLimit)
	defer cancel()
	if err := r.traffic.Probe(ctx); err != nil {
		r.Errorf("%v after the return of %s: %v", resumeLimit, returned.Name, err)
	}
}

func longAbsence(r *run, _, b, c *node) {
	b.Kill()
	time.Sleep(absence)
	b.Start()
	c.Kill()
	r.expectPromptService(b)
	c.Start()
}

func longLossOfQuorum(r *run, _, b, c *node) {
	b.Kill()
	c.Kill()
	time.Sleep(absence)
	b.Start()
	r.expectPromptService(b)
	c.Start()
}

// badClients must cost the others nothing, least of all their leader.
func badClients(r *run, leader, _, _ *node) {
	before, err := leader.status()
	r.must(err)
	deaf := stomptest.Dial(r, leader.Address)
	deaf.Post("SUBSCRIBE", "", "id:1", "destination:/queue/unread", "ack:client")
	sender := stomptest.Dial(r, leader.Address)
	for range 100 {
		sender.Send("/queue/unread", strings.Repeat("x", 100<<10))
	}
	huge := stomptest.Dial(r, leader.Address)
	huge.Raw("SEND\ndestination:/queue/q\ncontent-length:4000000000\n\n")
	huge.Fails("limit")
	endless := stomptest.Dial(r, leader.Address)
	endless.Raw("SEND\nname:" + strings.Repeat("x", 1<<20))
	endless.Fails("limit")

	r.eventually(r.traffic.Progress())
	if after, err := leader.status(); err != nil || after.Term != before.Term || !after.Serving {
		r.Errorf("%s no longer leads in term %d: %+v, %v", leader.Name, before.Term, after, err)
	}
	r.must(deaf.Close())
	r.eventually(func() error { return r.admin.Remove(r.Context(), "unread") })
}

// deposedLeader must give a new consumer nothing, since that may have acknowledged it to the successor already.
func deposedLeader(t *testing.T) {
	r := newRig(t, harness.Options{Nodes: 3}, 1<<20)
	r.start()
	leader := r.awaitLeader()
	first := stomptest.Dial(t, leader.Address).Subscribe("/queue/q")
	first.Send("/queue/q", "once")
	first.Receive("once")
	first.Call("DISCONNECT")
	second := stomptest.Dial(t, leader.Address)
	r.network.Impose(cut(leader, r.others(leader)...)...)
	second.Post("SUBSCRIBE", "", "id:1", "destination:/queue/q", "ack:client")
	if answer, _ := io.ReadAll(second.Conn); strings.Contains(string(answer), "MESSAGE") {
		t.Errorf("a leader that is cut off delivered %q", answer)
	}
}

// fullDisks fills every disk with messages, and empties them again.
func fullDisks(t *testing.T) {
	const room, taken = 24 << 20, 10
	r := newRig(t, harness.Options{Nodes: 3, Config: "[policies.\">\"]\nwhen_full = \"refuse\"\n"}, 1<<20)
	r.start()
	for _, n := range r.nodes {
		n.setDisk(diskFaults{Capacity: n.size() + reserve + room})
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	c, err := client.Dial(ctx, r.cluster.FailoverURL(), client.Options{})
	r.must(err)
	defer c.Close(ctx)

	stored := 0
	for ; err == nil; stored++ {
		err = c.Send(ctx, "q", fmt.Appendf(nil, "%-100000d", stored))
	}
	if refusal, ok := errors.AsType[*client.RefusedError](err); !ok || !strings.Contains(refusal.Reason, "free-space reserve") {
		t.Fatalf("after %d messages: %v", stored, err)
	}
	full := r.awaitLeader()
	full.Kill()
	full.Start()
	r.awaitWhole()

	subscription, err := c.Subscribe(ctx, "q", client.Prefetch(1))
	r.must(err)
	for i := range taken {
		m, err := subscription.Receive(ctx)
		r.must(err)
		if got := strings.TrimSpace(string(m.Body)); got != fmt.Sprint(i) {
			t.Fatalf("message %d is %.20q", i, got)
		}
		r.must(m.Ack(ctx))
	}
	r.must(subscription.Close(ctx))
	queues, err := r.admin.Destinations(ctx, api.Query{Destination: "q"})
	if want := int64(stored - 1 - taken); err != nil || len(queues.Items) != 1 || queues.Items[0].Messages != want {
		t.Fatalf("want %d messages: %+v, %v", want, queues.Items, err)
	}
	_, err = r.admin.Change(ctx, api.Purge, api.Change{Selection: report.Selection{Destination: "q"}}, func(report.Progress) {})
	r.must(err)
	r.eventually(func() error { return c.Send(ctx, "q", []byte("room again")) })
}
