//go:build external && linux

package sites

import (
	"flag"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

var everyKill = flag.Bool("every-kill", false, "kill each of the six nodes at each step of a switch, instead of one")

// A switch is decided, gives three votes, takes two, hands over, and takes the last.
const switchSteps = 8

var stepInLog = regexp.MustCompile(`the votes move|and now votes|has become a standby|it hands over`)

func stepsTaken(s *Sites) (steps int) {
	for _, n := range s.Nodes() {
		steps += len(stepInLog.FindAllString(n.Log(), -1))
	}
	return steps
}

func TestANodeIsKilledAtEachStepOfASwitch(t *testing.T) {
	t.Parallel()
	s := Start(t)
	s.StartStandbys(s.DR...)
	stopAndCheck := keepSending(t, s, "orders")
	main, standbys := s.MQ, s.DR
	for step := 1; step <= switchSteps; step++ {
		for victim := range 6 {
			if !*everyKill && victim != step*3%7%6 {
				continue
			}
			// The leader comes first, and the node that is asked fourth.
			leader := slices.IndexFunc(main, (*harness.Node).Leads)
			main = slices.Concat(main[max(leader, 0):], main[:max(leader, 0)])
			switchAndKill(t, s, standbys[0], slices.Concat(main, standbys)[victim], step)
			main, standbys = standbys, main
			awaitSites(t, main, standbys)
		}
	}
	stopAndCheck()
}

func switchAndKill(t *testing.T, s *Sites, asked, victim *harness.Node, step int) {
	t.Logf("killing %s after step %d of the switch to %s", victim.Name, step, asked.Name)
	goal, first := stepsTaken(s)+step, harness.Command(t, "promote", "--admin", asked.AdminAddress)
	ended := make(chan harness.Result, 1)
	must(t, first.Start())
	go func() { ended <- harness.Result{Err: first.Wait()} }()
	for deadline := time.Now().Add(harness.Patience); stepsTaken(s) < goal && len(ended) == 0 && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	victim.Kill()
	_ = first.Process.Kill() // It may have finished.
	<-ended
	victim.Start()
	victim.AwaitReady()
	harness.Run(t, "promote", "--admin", asked.AdminAddress).Output(t)
}
