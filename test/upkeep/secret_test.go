//go:build unix

package upkeep

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

func TestTheSecretChangesOneNodeAtATimeAndNoClientNotices(t *testing.T) {
	t.Parallel()
	const old, next = "the old cluster secret", "the new cluster secret"
	c, dir := harness.New(t, harness.Options{Nodes: 3}), t.TempDir()
	configure := func(n *harness.Node, own, other string) {
		path := filepath.Join(dir, n.Name)
		check(t, os.WriteFile(path+".new", fmt.Appendf(nil, "cluster_secret = %q\nother_cluster_secret = %q\n", own, other), 0o600))
		check(t, os.Rename(path+".new", path))
		n.Args = []string{"--config", path}
	}
	for _, n := range c.Nodes {
		configure(n, old, "")
		n.Start()
	}
	c.AwaitReady()
	client := stomptest.Dial(t, c.Leader().Address)

	hasty := c.Followers()[0]
	configure(hasty, next, "")
	hasty.AwaitLog("takes effect only at a restart")

	for round, secrets := range [][2]string{{old, next}, {next, old}, {next, ""}} {
		for _, n := range c.Nodes {
			configure(n, secrets[0], secrets[1])
			harness.Eventually(t, func() error {
				if steps := strings.Count(n.Log(), "took over the cluster secrets"); steps <= round {
					return fmt.Errorf("%s has taken %d steps", n.Name, steps)
				}
				return nil
			})
			client.Send("q", "hello")
			harness.Eventually(t, func() error { return c.Try("node", "digest", "--admin", n.AdminAddress).Err })
		}
	}

	// The old secret is worth nothing now, and a restart may fall within a round.
	late := c.Followers()[0]
	late.Stop()
	configure(late, old, next)
	late.Start()
	late.AwaitLog("bad certificate")
	configure(late, next, old)
	c.AwaitReady()
	client.Send("q", "hello")
}
