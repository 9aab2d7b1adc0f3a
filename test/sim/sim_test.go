package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the first scenario's seed; the others count up from it")
	faults      = flag.Int("faults", 100, "start scenarios until so many faults have struck")
	limit       = flag.Duration("limit", 24*time.Hour, "start no more scenarios after this long")
	shrinkLimit = flag.Duration("shrink", time.Minute, "how long to look for the fewest faults that show a failure")
	kindPattern = flag.String("kinds", "", "a regular expression that picks the kinds of fault")
	voters      = flag.Int("voters", 0, "how many voters each cluster has; by default the seed decides")
	shortJoin   = flag.Bool("short-join", false, "name only the first node in --join")
	withHistory = flag.Bool("history", false, "have every cluster keep a history, and compare that with the clients'")
	onlySteps   = flag.String("only", "", "play just these faults of the first seed, such as 3,7, again and again")
)

func TestMain(m *testing.M) {
	// A panic in the product ends the process. With this its traceback names the seed.
	_ = os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	debug.SetGCPercent(400) // The heap is small, and all but garbage.
	m.Run()
}

func TestSimulation(t *testing.T) {
	wanted, all, began := searchFromFlags(t), newTally(), time.Now()
	var started atomic.Uint64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for all.count() < *faults && time.Since(began) < *limit && !failed.Load() {
				s := wanted.plan(*firstSeed + started.Add(1) - 1)
				if *onlySteps != "" {
					s = wanted.plan(*firstSeed).only(parseNumbers(*onlySteps))
				}
				t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
					o := simulate(t, s)
					if all.add(o); o.failure != nil {
						reportFailure(t, s, o)
						if !failed.Swap(true) && *shrinkLimit > 0 {
							reportLeast(t, s)
						}
					}
				})
			}
		})
	}
	workers.Wait()
	t.Logf("seeds %d to %d took %v\n\n%v", *firstSeed, *firstSeed+started.Load()-1, time.Since(began).Round(time.Second), all)
}

func searchFromFlags(t *testing.T) search {
	s := search{voters: *voters, shortJoin: *shortJoin, history: *withHistory}
	if *kindPattern == "" {
		return s
	}
	pattern, err := regexp.Compile(*kindPattern)
	if err != nil {
		t.Fatal(err)
	}
	if s.kinds = slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !pattern.MatchString(k.name) }); len(s.kinds) == 0 {
		t.Fatalf("no kind of fault matches %q", *kindPattern)
	}
	return s
}

func parseNumbers(list string) (numbers []int) {
	for text := range strings.SplitSeq(list, ",") {
		number, _ := strconv.Atoi(text) // No step has the number 0.
		numbers = append(numbers, number)
	}
	return numbers
}

func reportFailure(t *testing.T, s scenario, o *outcome) {
	t.Errorf("seed %d fails in round %d: %v\n%v\n%s", s.seed, len(o.played), o.failure, s.shape, saveHistory(o))
}

// reportLeast cuts a scenario that has failed down to the fewest faults that still do.
func reportLeast(t *testing.T, s scenario) {
	var last *outcome
	least := shrink(s, *shrinkLimit, func(s scenario) bool {
		o := simulate(t, s)
		if o.failure != nil {
			last = o
		}
		return o.failure != nil
	})
	replay := fmt.Sprintf("go test ./test/sim -run Simulation -seed %d -kinds '%s' -voters %d -short-join=%t -history=%t -only 0",
		s.seed, *kindPattern, *voters, *shortJoin, *withHistory)
	for _, number := range numbersOf(least) {
		replay += fmt.Sprint(",", number)
	}
	if last == nil {
		t.Logf("it did not fail with fewer faults. To try again: %s", replay)
		return
	}
	t.Logf("it is cut down to %d faults, on %v\n%v\n%s\nTo replay: %s", len(least.steps()), least, last.failure, saveHistory(last), replay)
}

// saveHistory says where it has put the history, which holds the nodes' logs too.
func saveHistory(o *outcome) string {
	dir, err := os.MkdirTemp("", "ferry-sim-")
	path := filepath.Join(dir, "history.jsonl")
	if err == nil {
		err = o.history.Save(path)
	}
	if err != nil {
		return fmt.Sprint("the history cannot be saved: ", err)
	}
	return "the history is in " + path
}
