package cluster

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

var update = flag.Bool("update", false, "write the data directory and the backup in testdata anew")

// It holds a stopped node's directory and a backup, each with the messages that fixtureLedger names.
const fixture = "testdata/format-1.zip"

// Messages 1 to 60 are behind a snapshot and 61 to 80 in the log. Of the first 60, every third is left.
func fixtureLedger() *ledger {
	l := newLedger()
	for l.last < 80 {
		l.last++
		l.waiting[l.last] = l.last > 60 || l.last%3 == 0
	}
	return l
}

func TestFormat1StaysReadable(t *testing.T) {
	c := newCluster(t, 1, smallLog)
	n := c.nodes[0]
	if *update {
		c.writeFixture()
	}
	files, err := zip.OpenReader(fixture)
	c.must(err)
	defer func() { c.must(files.Close()) }()

	data, err := fs.Sub(files, "data")
	c.must(err)
	c.must(os.CopyFS(n.config.Dir, data))
	if report, err := Verify(n.config.Dir); err != nil || len(report.Damage) > 0 || report.SnapshotIndex == 0 {
		t.Fatalf("%+v, %v", report, err)
	}
	c.ledger = fixtureLedger()
	c.start(n)
	c.verify()

	n.wipe()
	backup, err := files.Open("backup")
	c.must(err)
	c.must(Restore(n.config.Dir, backup))
	c.ledger = fixtureLedger()
	c.start(n)
	c.verify()
}

func (c *testCluster) writeFixture() {
	n := c.nodes[0]
	c.start(n)
	c.send(60)
	c.must(c.ledger.remove(c.context(), c.term(), 3))
	c.snapshot(n)
	c.send(20)
	var backup, packed bytes.Buffer
	c.must(n.Backup(c.context(), &backup))
	n.shutDown()

	root := c.TempDir()
	c.must(os.CopyFS(filepath.Join(root, "data"), os.DirFS(n.config.Dir)))
	c.must(os.WriteFile(filepath.Join(root, "backup"), backup.Bytes(), 0o600))
	archive := zip.NewWriter(&packed)
	c.must(archive.AddFS(os.DirFS(root)))
	c.must(archive.Close())
	c.must(os.MkdirAll(filepath.Dir(fixture), 0o750))
	c.must(os.WriteFile(fixture, packed.Bytes(), 0o600))
	n.wipe()
}
