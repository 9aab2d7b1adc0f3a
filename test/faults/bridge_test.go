//go:build unix

package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/faults/internal/network"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

var bridgeFaults = flag.Int("bridge-faults", 4, "how many faults two bridged clusters get")

// TestBridgedClusters strikes two clusters and the link between them, and then counts what each has stored.
//
//	east, with priorities → a queue          → west
//	west                  → a queue          → east, over the same duplex link
//	east                  → a topic          → a durable subscription in the west
//	east                  → a contested queue → a slow consumer in the east, and the west
//
// The far consumers acknowledge nothing until the faults are over, so whatever they then get twice was stored twice.
func TestBridgedClusters(t *testing.T) {
	random, wan := rand.New(rand.NewPCG(*firstSeed, 0)), network.New()
	t.Cleanup(wan.Close)
	east, west := newRig(t, harness.Options{Nodes: 3}, 256<<10), newRig(t, harness.Options{Nodes: 3}, 256<<10)
	var proxies []string
	for _, address := range west.cluster.Addresses() {
		proxy, err := wan.Link("east", "west", address)
		east.must(err)
		proxies = append(proxies, "tcp://"+proxy)
	}
	east.cluster.WriteConfig(traffic.Config + fmt.Sprintf("[bridges.west]\nurl = \"masterslave:(%s)\"\nduplex = true\n", strings.Join(proxies, ",")))
	east.start()
	west.start()

	flows := []*flow{
		{name: "eastward", from: west, to: east, priorities: 1},
		{name: "westward", from: east, to: west, priorities: 3},
		{name: "topic://news", from: east, to: west, priorities: 1},
		{name: "contested", from: east, to: west, priorities: 1, contested: true},
	}
	for _, f := range flows {
		f.subscribe()
	}
	awaitBridge(east, func(b report.Bridge) bool { return b.Consumers == 3 })
	sending, stopSending := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	for _, f := range flows {
		f.start(sending, &senders)
	}

	for i, deadline := 0, time.Now().Add(*limit); i < *bridgeFaults && time.Now().Before(deadline); i++ {
		t.Logf("fault %d: %s", i+1, strike(random, wan, east, west))
		east.awaitWhole()
		west.awaitWhole()
		var before int64 = -1
		awaitBridge(east, func(b report.Bridge) bool {
			if before < 0 || b.Sent < before {
				before = b.Sent
			}
			return b.Sent > before+5
		})
	}
	stopSending()
	senders.Wait()
	for _, f := range flows {
		f.check()
	}
}

func awaitBridge(r *rig, holds func(report.Bridge) bool) {
	r.Helper()
	r.eventually(func() error {
		ctx, cancel := context.WithTimeout(r.Context(), adminTimeout)
		defer cancel()
		list, err := r.admin.Bridges(ctx, api.Query{})
		if err != nil || len(list.Items) != 1 || list.Items[0].State != report.BridgeUp || !holds(list.Items[0]) {
			return errors.Join(err, fmt.Errorf("the bridge is not there yet: %+v", list.Items))
		}
		return nil
	})
}

// strike injects one fault and lifts it again. Half of them meet a link that has lost confirmations.
func strike(random *rand.Rand, wan *network.Network, sides ...*rig) (what string) {
	linger := func() { time.Sleep(time.Duration(50+random.IntN(400)) * time.Millisecond) }
	liftLink := func() {}
	if rules := [][]network.Rule{
		{{From: "west", To: "east", Cut: true}},
		{{From: "east", To: "west", Cut: true}},
		{{From: "west", To: "east", Delay: 100 * time.Millisecond}, {From: "east", To: "west", Delay: 100 * time.Millisecond}},
	}; random.IntN(2) == 0 {
		rule := rules[random.IntN(len(rules))]
		what, liftLink = fmt.Sprintf("with the link as %+v, ", rule[0]), wan.Impose(rule...)
		linger()
	}
	defer liftLink()
	if random.IntN(5) == 0 {
		defer wan.Impose(network.Rule{From: "east", To: "west", Reject: true})()
		linger()
		return what + "the link is reset"
	}
	// What destroys a node's data is a matter of one cluster, and the other runs have it.
	possible := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return k.harm == destroys })
	kind, side := possible[random.IntN(len(possible))], random.IntN(len(sides))
	if random.IntN(2) == 0 {
		kind = kinds[0]
	}
	victim := sides[side].awaitLeader()
	victim.afflicted = true
	lift := kind.inject(fault{rig: sides[side], victim: victim, random: random})
	linger()
	lift()
	for _, n := range sides[side].nodes {
		n.afflicted = false
	}
	return fmt.Sprintf("%s%s at the leader of the %s", what, kind.name, []string{"east", "west"}[side])
}

// flow is one destination's numbered messages.
type flow struct {
	name       string
	from, to   *rig
	priorities int
	contested  bool

	far       *client.Client
	holder    *client.Subscription
	confirmed atomic.Int64
	// taken has, for what the near consumer of a contested queue has had, whether its acknowledgement was confirmed.
	taken map[int]bool
}

func dialRig(r *rig, id string) *client.Client {
	c, err := client.Dial(r.Context(), r.cluster.FailoverURL(), client.Options{ClientID: id})
	r.must(err)
	r.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Close(ctx) // The cluster may be gone.
	})
	return c
}

func (f *flow) open(prefetch int) *client.Subscription {
	headers := []client.Header{client.Prefetch(prefetch)}
	if strings.HasPrefix(f.name, "topic://") {
		headers = append(headers, client.Durable("all"))
	}
	s, err := f.far.Subscribe(f.to.Context(), f.name, headers...)
	f.to.must(err)
	return s
}

func (f *flow) subscribe() {
	f.far, f.taken = dialRig(f.to, f.name), map[int]bool{}
	f.holder = f.open(1)
}

func (f *flow) start(ctx context.Context, running *sync.WaitGroup) {
	producer, test := dialRig(f.from, ""), f.from.Context()
	running.Go(func() {
		// A send is never given up, so each is either confirmed or still to be repeated.
		for n := 0; ctx.Err() == nil; time.Sleep(*pace / 5) {
			if producer.Send(test, f.name, []byte(strconv.Itoa(n)), client.Priority(n%f.priorities)) == nil {
				n = int(f.confirmed.Add(1))
			}
		}
	})
	if !f.contested {
		return
	}
	near, err := dialRig(f.from, "").Subscribe(test, f.name, client.Prefetch(1))
	f.from.must(err)
	running.Go(func() {
		for m, err := near.Receive(ctx); err == nil; m, err = near.Receive(ctx) {
			time.Sleep(*pace)
			n, _ := strconv.Atoi(string(m.Body))
			f.taken[n] = m.Ack(test) == nil || f.taken[n]
		}
		_ = near.Close(test) // It fails only if the test has.
	})
}

func (f *flow) check() {
	t, total := f.to, int(f.confirmed.Load())
	t.must(f.holder.Close(t.Context()))
	s, got, last := f.open(1000), map[int]bool{}, slices.Repeat([]int{-1}, f.priorities)
	missing := func() (n int) {
		for i := range total {
			if _, taken := f.taken[i]; !taken && !got[i] {
				n++
			}
		}
		return n
	}
	// Once nothing is missing it goes on until all is quiet, for anything that is there twice.
	for wait := harness.Patience; ; {
		if len(got)+len(f.taken) >= total && missing() == 0 {
			wait = 2 * time.Second
		}
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		m, err := s.Receive(ctx)
		if cancel(); err != nil {
			break
		}
		m.AckNoWait()
		n, _ := strconv.Atoi(string(m.Body))
		switch _, taken := f.taken[n]; {
		case got[n] || f.taken[n]:
			t.Errorf("%s: message %d was stored twice", f.name, n)
		case taken && !m.Redelivered():
			t.Errorf("%s: message %d had been delivered in the east, and is not flagged in the west", f.name, n)
		case n < last[n%f.priorities] && !f.contested:
			t.Errorf("%s: message %d came after %d", f.name, n, last[n%f.priorities])
		}
		got[n], last[n%f.priorities] = true, n
	}
	if n := missing(); n > 0 {
		t.Errorf("%s: %d of %d confirmed messages are lost", f.name, n, total)
	}
	t.Logf("%s: %d confirmed, %d crossed, %d taken in the east", f.name, total, len(got), len(f.taken))
}
