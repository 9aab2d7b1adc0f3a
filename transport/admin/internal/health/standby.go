package health

import (
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

const standbyLag = 30 * time.Second

// Standbys returns what is wrong with the standbys whose lag a node knows.
func Standbys(status cluster.Status, standbys []cluster.Member) []report.Problem {
	var f findings
	for _, m := range standbys {
		switch f.node = m.Name; {
		case !status.Serving && status.Leader == "" && !m.Voter:
			f.add("standby-cut-off", report.Critical, `If the main site is lost, fence it off and run "ferry promote --force".`,
				"The standby %s hears no leader.", m.Name)
		case !status.Serving:
		case m.Voter:
			f.add("switch-under-way", report.Notice, `It goes on by itself once a majority of the new main site is up. "ferry promote" waits for it.`,
				"The sites are being switched, and %s still votes.", m.Name)
		case m.LagSeconds > standbyLag.Seconds():
			f.add("standby-lagging", report.Warning, "Check the link between the sites, and its disk. A forced promotion would lose that much.",
				"The standby %s is %s and %d messages behind.", m.Name, report.Span(time.Duration(m.LagSeconds*float64(time.Second))), m.LagMessages)
		}
	}
	return f.problems
}

// Warnings returns what a node says should be mended about its membership.
func Warnings(status cluster.Status) []report.Problem {
	f := findings{node: status.Name}
	for _, warning := range status.Warnings {
		f.add("membership", report.Warning, "Give every node a --join list that names all voters.", "%s warns that %s.", status.Name, warning)
	}
	return f.problems
}
