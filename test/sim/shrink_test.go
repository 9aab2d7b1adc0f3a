package sim

import (
	"slices"
	"testing"
	"time"
)

// tries is how often a scenario has to pass before it counts as harmless, since threads do not take the same turns twice.
const tries = 3

// shrink leaves out ever smaller runs of steps, for as long as what is left fails and there is time.
func shrink(s scenario, limit time.Duration, fails func(scenario) bool) scenario {
	deadline := time.Now().Add(limit)
	stillFails := func(numbers []int) bool {
		for try := 0; try < tries && time.Now().Before(deadline); try++ {
			if fails(s.only(numbers)) {
				return true
			}
		}
		return false
	}
	kept := numbersOf(s)
	for size := len(kept); size > 0; size /= 2 {
		for from := 0; from < len(kept); {
			if rest := slices.Delete(slices.Clone(kept), from, min(from+size, len(kept))); stillFails(rest) {
				kept = rest
			} else {
				from += size
			}
		}
	}
	return s.only(kept)
}

func numbersOf(s scenario) (numbers []int) {
	for _, step := range s.steps() {
		numbers = append(numbers, step.number)
	}
	return numbers
}

func TestShrinkingFindsTheStepsThatFailTogether(t *testing.T) {
	hits := 0
	least := shrink(search{}.plan(1), time.Hour, func(s scenario) bool {
		numbers := numbersOf(s)
		if !slices.Contains(numbers, 4) || !slices.Contains(numbers, 17) {
			return false
		}
		hits++
		return hits%2 == 0 // as a race would
	})
	if got := numbersOf(least); !slices.Equal(got, []int{4, 17}) {
		t.Errorf("kept %v", got)
	}
}
