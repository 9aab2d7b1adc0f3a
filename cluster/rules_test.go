package cluster

import (
	"archive/zip"
	"io/fs"
	"os"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

func needRules(term *Term, version uint64) error {
	term.Lock()
	defer term.Unlock()
	return term.NeedRules(version)
}

func TestAnUpgradedClusterSwitchesItsRulesOnlyWhenAsked(t *testing.T) {
	c := newCluster(t, 1)
	n := c.nodes[0]
	files, err := zip.OpenReader(fixture)
	c.must(err)
	defer func() { c.must(files.Close()) }()
	data, err := fs.Sub(files, "data")
	c.must(err)
	c.must(os.CopyFS(n.config.Dir, data))
	c.ledger = fixtureLedger()
	c.start(n)
	c.verify()
	if rules := n.Status().Rules; rules != 1 {
		t.Fatalf("it has switched to rules %d by itself", rules)
	}
	c.mustFail(needRules(c.term(), fsm.NewestRules()+1), "upgrade n1")
	c.must(needRules(c.term(), fsm.NewestRules()))
	c.verify()
	if rules := n.Status().Rules; rules != fsm.NewestRules() {
		t.Errorf("it has rules %d", rules)
	}
}
