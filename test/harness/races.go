package harness

import (
	"regexp"
	"slices"
)

// raceOptions leaves it to the log to tell of a data race, so that withoutHarmlessRace has its say.
const raceOptions = "GORACE=exitcode=0"

var (
	raceReport = regexp.MustCompile(`(?s)WARNING: DATA RACE\n.*?\n={18}\n`)
	raceAccess = regexp.MustCompile(`(?mi)^(?:previous )?(?:read|write) at .*\n +(\S+)`)
)

// withoutHarmlessRace drops the reports of one race inside hashicorp/raft 1.7 and 1.8. When a member's address changes,
// as it does at a switch of the sites, the leader overwrites that member's id with the same id, which it also reads with no lock.
func withoutHarmlessRace(log string) string {
	harmless := []string{"github.com/hashicorp/raft.(*Raft).startStopReplication()", "github.com/hashicorp/raft.updateLastAppended()"}
	return raceReport.ReplaceAllStringFunc(log, func(report string) string {
		var functions []string
		for _, access := range raceAccess.FindAllStringSubmatch(report, -1) {
			functions = append(functions, access[1])
		}
		if slices.Sort(functions); slices.Equal(functions, harmless) {
			return ""
		}
		return report
	})
}
