//go:build external && linux

package sites

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
)

// runbook is the commands in docs/disaster-recovery.md, which an operator works through in order.
type runbook struct {
	*testing.T
	sites    *Sites
	commands []string
	export   string
}

func openRunbook(t *testing.T, s *Sites) *runbook {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "disaster-recovery.md"))
	must(t, err)
	r := &runbook{T: t, sites: s, export: t.TempDir()}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			command, _, _ := strings.Cut(line, "#")
			r.commands = append(r.commands, strings.TrimSpace(command))
		}
	}
	return r
}

// next takes the next command, which must begin as given, and carries it out on each of the nodes, or else at the operator's desk.
func (r *runbook) next(begins string, on ...*harness.Node) (output string) {
	r.Helper()
	if len(r.commands) == 0 || !strings.HasPrefix(r.commands[0], begins) {
		r.Fatalf("the runbook goes on with %q, and not with %q", r.commands, begins)
	}
	command := r.commands[0]
	if r.commands = r.commands[1:]; len(on) == 0 {
		return harness.Run(r, r.arguments(command, r.sites.DR[0])...).Output(r)
	}
	for _, n := range on {
		switch {
		case command == "systemctl stop ferry":
			n.Stop()
		case command == "systemctl start ferry":
			n.Start()
		case strings.HasPrefix(command, "ferry serve"):
			n.Args = append(n.Args, r.arguments(command, n)[1:]...)
			n.Start()
		default:
			output += harness.Run(r, r.arguments(command, n)...).Output(r)
		}
	}
	return output
}

func (r *runbook) arguments(command string, on *harness.Node) []string {
	pairs := []string{
		"--id dr1", "--id " + on.Name, "/var/lib/ferry", on.Dir, "/etc/ferry/secret", r.sites.SecretFile, "/srv/rescue", r.export,
		" --listen :61616", "", // It adds up with the harness's own.
		" :7616", " " + on.ClusterAddress, " :8161", " " + on.AdminAddress,
	}
	for _, n := range r.sites.Nodes() {
		pairs = append(pairs, n.Name+":7616", n.ClusterAddress, n.Name+":8161", n.AdminAddress)
	}
	return strings.Fields(strings.NewReplacer(pairs...).Replace(command))[1:]
}

func (r *runbook) expect(output string, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if !regexp.MustCompile(text).MatchString(output) {
			r.Fatalf("%q is not in:\n%s", text, output)
		}
	}
}

func (r *runbook) awaitMetric(n *harness.Node, pattern string) {
	r.Helper()
	harness.Eventually(r, func() error {
		response, err := http.Get("http://" + n.AdminAddress + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); !regexp.MustCompile(pattern).Match(text) {
			return fmt.Errorf("the metrics of %s lack %s", n.Name, pattern)
		}
		return nil
	})
}

func TestTheRunbookWorks(t *testing.T) {
	t.Parallel()
	s := Start(t)
	r := openRunbook(t, s)
	r.next("ferry serve --standby", s.DR...)
	AwaitReady(s.DR...)
	awaitSites(t, s.MQ, s.DR)
	r.expect(r.next("ferry status"), `dr1 +standby +no`, `Standbys`, `dr3 +in step`)
	r.next("ferry backup")

	stopAndCheck := keepSending(t, s, "switched")
	r.expect(r.next("ferry promote --admin dr1"), "Voters: dr1, dr2, dr3. Standbys: mq1, mq2, mq3")
	awaitSites(t, s.DR, s.MQ)
	r.expect(r.next("ferry promote --admin mq1"), "Voters: mq1, mq2, mq3")
	awaitSites(t, s.MQ, s.DR)
	stopAndCheck()

	r.loseTheMainSite()
	r.bringItBack()
	if len(r.commands) > 0 {
		t.Errorf("these commands were not tried: %q", r.commands)
	}
}

// loseTheMainSite has it confirm five messages that the standbys get, and three that they do not.
func (r *runbook) loseTheMainSite() {
	s, ctx := r.sites, r.Context()
	c := Dial(r, s.MQ...)
	for i := range 5 {
		must(r.T, c.Send(ctx, "orders", fmt.Append(nil, "copied ", i)))
	}
	leader := s.MQ[slices.IndexFunc(s.MQ, (*harness.Node).Leads)]
	for _, n := range s.DR {
		r.awaitMetric(leader, `ferry_standby_lag_messages\{member="`+n.Name+`"\} 0\n`)
	}
	if refused := harness.Run(r, "promote", "--force", "--admin", s.DR[0].AdminAddress); refused.Err == nil || !strings.Contains(refused.Stderr, "the main site still answers") {
		r.Fatalf("forcing beside a running main site: %+v", refused)
	}
	s.Cut(true)
	must(r.T, c.Send(ctx, "orders", []byte("stranded text"), client.Text(), client.Header{Name: "region", Value: "eu"}))
	must(r.T, c.Send(ctx, "orders", []byte{0xff, 0}))
	must(r.T, c.Send(ctx, "orders", bytes.Repeat([]byte("large "), 500_000)))
	r.awaitMetric(leader, `ferry_standby_lag_messages\{member="dr1"\} 3\n`)
	r.awaitMetric(s.DR[0], `ferry_standby_lag_seconds\{member="dr1"\} [1-9]`)
	for _, n := range s.MQ {
		n.Kill()
	}

	r.expect(r.next("ferry promote --admin dr1:8161 --force --dry-run"), `The newest data, on dr., is from .* ago`, "Nothing was changed")
	r.expect(r.next("ferry promote --admin dr1:8161 --force"), "Left behind: mq1, mq2, mq3", "Voters: dr1, dr2, dr3")
	copied := drain(r.T, Dial(r, s.DR...), "orders")
	if len(copied) != 5 || slices.ContainsFunc(copied, func(m *client.Message) bool { return !m.Redelivered() }) {
		r.Fatalf("the promoted site has %d messages, or one is not flagged", len(copied))
	}
}

func (r *runbook) bringItBack() {
	s := r.sites
	s.Cut(false)
	r.next("systemctl start ferry", s.MQ...)
	for _, n := range s.MQ {
		r.awaitMetric(n, `ferry_node_superseded 1`)
	}
	r.expect(harness.Run(r, "status", "--admin", s.MQ[0].AdminAddress).Stdout, "mq1 +superseded", "ferry make-standby")
	r.next("systemctl stop ferry", s.MQ...)
	r.expect(r.next("ferry verify", s.MQ...), "found no damage")
	best := slices.MaxFunc(s.MQ, func(a, b *harness.Node) int {
		first, _ := cluster.Verify(a.Dir)
		second, _ := cluster.Verify(b.Dir)
		return cmp.Or(cmp.Compare(first.LastTerm, second.LastTerm), cmp.Compare(first.LastIndex, second.LastIndex))
	})
	r.expect(r.next("ferry salvage", best), "Wrote 3 messages")
	r.commands = slices.Insert(r.commands, 0, r.commands[0]) // A second run doubles nothing.
	r.expect(r.next("ferry import"), "Sent 3 messages")
	r.expect(r.next("ferry import"), "Sent 0 messages")
	r.next("ferry make-standby", s.MQ...)
	r.next("systemctl start ferry", s.MQ...)
	awaitSites(r.T, s.DR, s.MQ)
	r.next("ferry promote --admin mq1")
	awaitSites(r.T, s.MQ, s.DR)
	got := drain(r.T, Dial(r, s.MQ...), "orders")
	if len(got) != 3 || got[0].Header("region") != "eu" || !bytes.Equal(got[1].Body, []byte{0xff, 0}) || len(got[2].Body) != 3_000_000 {
		r.Errorf("%d messages came back, or not as they were sent", len(got))
	}
}
