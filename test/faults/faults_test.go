//go:build unix

package faults

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/test/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first cluster's seed; the others count up from it")
	clusters  = flag.Int("clusters", 2, "how many clusters run at once")
	faults    = flag.Int("faults", 0, "how many faults each cluster gets; by default they share one of each kind")
	only      = flag.String("kinds", "", "a regular expression that picks the kinds of fault")
	pace      = flag.Duration("pace", 50*time.Millisecond, "each producer's mean pause")
	limit     = flag.Duration("limit", time.Hour, "start no more faults after this long")
)

func TestMain(m *testing.M) {
	// This process is the network of all clusters. With one thread a core it would starve among their nodes.
	const threads = 16
	runtime.GOMAXPROCS(max(runtime.NumCPU(), threads))
	goleak.VerifyTestMain(m)
}

func kindsMatching(t *testing.T, pattern string) []*kind {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	matching := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !wanted.MatchString(k.name) })
	if len(matching) == 0 {
		t.Fatalf("no kind of fault matches %q", pattern)
	}
	return matching
}

// scheduleOf returns the rounds for the ith cluster.
func scheduleOf(i int, kinds []*kind) (share []round) {
	if *faults > 0 {
		seed := *firstSeed + uint64(i)
		return plan(seed, kinds, *faults, sizeOf(seed))
	}
	for j, r := range plan(*firstSeed, kinds, len(kinds), 3) {
		if j%*clusters == i {
			share = append(share, r)
		}
	}
	return share
}

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	harness.Binary(t, "faults")
	chosen, began := kindsMatching(t, *only), time.Now()
	var all tally
	var running sync.WaitGroup
	for i := range *clusters {
		seed := *firstSeed + uint64(i)
		running.Go(func() { // Not t.Parallel, which allows only as many as there are cores.
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				t.Logf("to replay: go test ./test/faults -run 'RandomFaults/seed=%d$' -seed %d -clusters %d -faults %d -kinds '%s'",
					seed, *firstSeed, *clusters, *faults, *only)
				// In every other cluster the followers relay, and clients pick any node.
				args := []string{fmt.Sprint("--relay=", seed%2 == 0)}
				if seed%3 != 0 {
					args = append(args, keepHistory)
				}
				r := startRun(t, seed, harness.Options{Args: args}, &all)
				for _, round := range scheduleOf(i, chosen) {
					if time.Since(began) < *limit {
						r.play(round)
					}
				}
				r.expectNoViolation(r.finish())
			})
		})
	}
	running.Wait()
	fmt.Printf("%v\nSeeds %d to %d, in %v.\n", &all, *firstSeed, *firstSeed+uint64(*clusters)-1, time.Since(began).Round(time.Second))
}
