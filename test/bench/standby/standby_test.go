//go:build external && linux

package standby

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/bench/internal/cores"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/sites"
)

var spell = flag.Duration("spell", 1500*time.Millisecond, "how long each measurement lasts")

const rounds = 5

func TestMain(m *testing.M) { sites.Main(m) }

func spells(n time.Duration) func() { return func() { time.Sleep(n * *spell) } }

func judge(what string, got float64, relation string, target float64) {
	verdict := "MISS"
	if relation == "<=" && got <= target || relation == ">=" && got >= target {
		verdict = "PASS"
	}
	fmt.Printf("%-68s %7.2f  target %s %.1f  %s\n", what, got, relation, target, verdict)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkStandby(b *testing.B) {
	alone, s := sites.Start(b), sites.Start(b)
	s.StartStandbys(s.DR[0])
	pin(b, slices.Concat(alone.MQ, s.MQ), 0)
	pin(b, s.DR[:1], 1)
	cores.Pin(b, os.Getpid(), 1)
	cost(b, alone, s)
	pin(b, slices.Concat(s.MQ, s.DR[:1]), 0, 1)
	cores.Pin(b, os.Getpid(), 0, 1)
	for _, n := range alone.MQ {
		n.Kill()
	}
	lag(b, s)
	s.StartStandbys(s.DR[1:]...)
	gap := single.run(b, s.Nodes(), func() {
		for _, site := range [][]*harness.Node{s.DR, s.MQ} {
			sites.AwaitReady(s.Nodes()...)
			harness.Run(b, "promote", "--admin", site[0].AdminAddress).Output(b)
			spells(1)()
		}
	})
	judge("longest wait in a switch and back, in seconds", slices.Max(gap.waits).Seconds(), "<=", 2)
}

func pin(b *testing.B, nodes []*harness.Node, processors ...int) {
	for _, n := range nodes {
		cores.Pin(b, n.PID(), processors...)
	}
}

// cost compares a main site that has a standby with one that has none, in alternating rounds.
func cost(b *testing.B, alone, s *sites.Sites) {
	measure := func(s *sites.Sites) (wait, perSecond float64) {
		wait = median(single.run(b, s.MQ, spells(1)).waits).Seconds()
		before := processorTime(b, s.MQ)
		sent := pipelined.run(b, s.MQ, spells(1)).sent
		return wait, float64(sent) / (processorTime(b, s.MQ) - before).Seconds()
	}
	waits, rates := map[string][]float64{}, map[string][]float64{}
	for range rounds {
		ownWait, ownRate := measure(alone)
		for _, mode := range []string{"far", "frozen"} {
			if mode == "frozen" {
				s.DR[0].Pause()
			}
			wait, rate := measure(s)
			waits[mode], rates[mode] = append(waits[mode], wait/ownWait), append(rates[mode], rate/ownRate)
		}
		s.DR[0].Resume()
		awaitInStep(b, s)
	}
	for _, mode := range []string{"far", "frozen"} {
		judge("median confirmation with a "+mode+" standby, over none", median(waits[mode]), "<=", 1.1)
		judge("messages per processor second with a "+mode+" standby, over none", median(rates[mode]), ">=", 0.9)
	}
}

func lag(b *testing.B, s *sites.Sites) {
	for _, l := range []load{pipelined, blocking} {
		half := l.at(l.run(b, s.MQ, spells(1)).rate / 2)
		awaitInStep(b, s)
		var longest, catchingUp float64
		got := half.run(b, s.MQ, func() {
			for end := time.Now().Add(3 * *spell); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				longest = max(longest, standbyOf(b, s).LagSeconds)
			}
			s.DR[0].Kill()
			spells(2)()
			s.DR[0].Start()
			start := time.Now()
			awaitInStep(b, s)
			catchingUp = time.Since(start).Seconds()
		})
		judge(fmt.Sprintf("longest lag in seconds, %s at %.0f a second", l.name, got.rate), longest, "<=", 1)
		fmt.Printf("after %v away it was under a second behind again in %.1f s, with that load going on  PASS\n", 2**spell, catchingUp)
	}
}

func standbyOf(b *testing.B, s *sites.Sites) cluster.Member {
	status, err := sites.Admin(s.MQ...).Status(b.Context())
	must(b, err)
	return status.Members[slices.IndexFunc(status.Members, func(m cluster.Member) bool { return m.Name == s.DR[0].Name })]
}

func awaitInStep(b *testing.B, s *sites.Sites) {
	harness.Eventually(b, func() error {
		if m := standbyOf(b, s); !m.Ready || m.LagSeconds >= 1 {
			return fmt.Errorf("MISS: the standby does not catch up: %+v", m)
		}
		return nil
	})
}
