// Package health decides what is wrong with a node or a cluster, and says it in plain words.
package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

// The thresholds are those of deploy/alerts.yaml.
const (
	trendSpan      = 15 * time.Minute
	trendStep      = 15 * time.Second
	shortestTrend  = 5 * time.Minute // a burst of a few seconds foretells nothing
	fillingWithin  = 4 * time.Hour
	slowSync       = 100 * time.Millisecond
	fewSyncs       = 100
	manyElections  = 6
	manyLogins     = 20
	damageShown    = time.Hour
	certificateEnd = 14 * 24 * time.Hour
	certificateDue = 2 * 24 * time.Hour
)

// Reading is what a node knows of itself at one moment.
type Reading struct {
	At             time.Time
	Status         cluster.Status
	FailedLogins   uint64
	CertificateEnd time.Time // zero without TLS
	Settings       *report.Settings
}

// Node follows one node's readings, since some problems show only as a trend.
type Node struct {
	past    []Reading // oldest first
	damaged time.Time
	repairs uint64
}

// Observe takes the next reading, and returns the node's present problems.
func (n *Node) Observe(now Reading) []report.Problem {
	if len(n.past) == 0 || now.At.Sub(n.past[len(n.past)-1].At) >= trendStep {
		n.past = slices.DeleteFunc(append(n.past, now), func(r Reading) bool { return now.At.Sub(r.At) > trendSpan })
	}
	if repairs := now.Status.Counters.Repairs; repairs != n.repairs {
		n.repairs, n.damaged = repairs, now.At
	}
	found := findings{node: now.Status.Name}
	found.disk(&n.past[0], &now)
	found.trends(&n.past[0], &now)
	found.certificate(&now)
	found.settings(now.Settings)
	if now.At.Sub(n.damaged) < damageShown {
		found.add("damage-found", report.Warning, "It heals itself, but its disk may be failing. Its log names the file.", "%s found damaged data.", found.node)
	}
	return found.problems
}

// findings is a list of problems being written, about one node at a time.
type findings struct {
	node     string
	problems []report.Problem
}

func (f *findings) add(condition string, severity report.Severity, advice, format string, args ...any) {
	f.problems = append(f.problems, report.Problem{
		Condition: condition, Severity: severity, Node: f.node, Text: fmt.Sprintf(format, args...), Advice: advice,
	})
}

func (f *findings) disk(then, now *Reading) {
	const advice = "Consume or purge messages, or add space."
	disk, span := now.Status.Disk, now.At.Sub(then.At)
	if disk.Free == 0 && now.Status.ClusterID == "" { // It has not looked yet.
		return
	}
	if disk.Free < disk.Reserve {
		consequence := "It cannot lead until there is more."
		if now.Status.Serving {
			consequence = "Sends are refused."
		}
		f.add("disk-full", report.Critical, advice, "The disk of %s has %s free, which is within its reserve of %s. %s",
			f.node, gibibytes(disk.Free), gibibytes(disk.Reserve), consequence)
		return
	}
	if lost := then.Status.Disk.Free - disk.Free; lost > 0 && span >= shortestTrend {
		if left := float64(disk.Free-disk.Reserve) / float64(lost) * span.Seconds(); left < fillingWithin.Seconds() {
			f.add("disk-filling", report.Warning, advice, "The disk of %s has %s free, and at this rate will be full in %s.",
				f.node, gibibytes(disk.Free), report.Span(time.Duration(left*float64(time.Second))))
		}
	}
}

func gibibytes(n int64) string { return fmt.Sprintf("%.2f GiB", float64(n)/(1<<30)) }

func (f *findings) trends(then, now *Reading) {
	span := report.Span(now.At.Sub(then.At))
	syncs := now.Status.SyncLatency.Count - then.Status.SyncLatency.Count
	if slow := slowSyncs(now.Status.SyncLatency) - slowSyncs(then.Status.SyncLatency); syncs >= fewSyncs && slow*100 > syncs && now.At.Sub(then.At) >= shortestTrend {
		f.add("slow-disk", report.Warning, "Confirmations wait for these syncs. Look for other work on that disk.",
			"On %s, %d of the %d syncs of the last %s took over %v.", f.node, slow, syncs, span, slowSync)
	}
	if n := now.Status.Counters.LeaderChanges - then.Status.Counters.LeaderChanges; n > manyElections && now.Status.Serving {
		f.add("frequent-elections", report.Warning, "Check the network and the nodes' processors.", "The leader has changed %d times in %s.", n, span)
	}
	if n := now.FailedLogins - then.FailedLogins; n >= manyLogins {
		f.add("failed-logins", report.Warning, "A client may have an old password. The node's log has the addresses.",
			"%s has refused %d logins in %s.", f.node, n, span)
	}
}

func slowSyncs(h cluster.Histogram) uint64 {
	if i, _ := slices.BinarySearch(h.Bounds, slowSync); i < len(h.Counts) {
		return h.Count - min(h.Counts[i], h.Count)
	}
	return 0
}

func (f *findings) certificate(now *Reading) {
	const advice = "Replace the certificate's files. The node reads them again by itself."
	left, severity := now.CertificateEnd.Sub(now.At), report.Warning
	if left < certificateDue {
		severity = report.Critical
	}
	switch {
	case now.CertificateEnd.IsZero() || left > certificateEnd:
	case left <= 0:
		f.add("certificate-expiry", severity, advice, "The TLS certificate of %s expired %s ago.", f.node, report.Span(-left))
	default:
		f.add("certificate-expiry", severity, advice, "The TLS certificate of %s expires in %s.", f.node, report.Span(left))
	}
}

func (f *findings) settings(s *report.Settings) {
	if s == nil {
		return
	}
	if s.Error != "" {
		f.add(reloadFailed, report.Warning, `Mend the file, or the node will not start again. "ferry config check FILE" names every mistake.`,
			"%s keeps its earlier settings, because the new ones are wrong: %.500s", f.node, strings.ReplaceAll(s.Error, "\n", "; "))
	}
	if len(s.Waiting) > 0 {
		f.add(restartNeeded, report.Notice, `Restart it when "ferry node check" says that this is safe.`,
			"%s takes over these changed settings only at a restart: %s.", f.node, strings.Join(s.Waiting, ", "))
	}
}
