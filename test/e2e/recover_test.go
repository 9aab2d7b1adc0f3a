package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

func TestRecoverRebuildsAClusterFromOneSurvivor(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	for _, body := range []string{"consumed", "first", "second"} {
		c.Ferry("send", "work", body)
	}
	serveExpect(t, c, "consumed")
	survivor := c.Leader()
	for _, lost := range c.Followers() {
		lost.Wipe()
	}
	survivor.Kill()

	serveMustFail(t, c.Try("recover", "--data", survivor.Dir), "--yes")
	if report := c.Ferry("verify", "--data", survivor.Dir); !strings.Contains(report, "Node "+survivor.Name) {
		t.Fatalf("after a refused recovery the directory holds:\n%s", report)
	}
	c.Ferry("recover", "--data", survivor.Dir, "--yes")
	for _, node := range c.Nodes {
		node.Start()
	}
	c.AwaitReady()
	survivor.Kill()
	serveExpect(t, c, "first", "second")
}

func TestRestoreTakesOnlyAWholeBackupIntoAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	old := harness.Start(t, harness.Options{})
	old.Ferry("send", "--priority", "2", "work", "low")
	old.Ferry("send", "--priority", "8", "work", "high")
	backup := []byte(old.Ferry("backup", "-"))
	old.Nodes[0].Stop()

	c := harness.New(t, harness.Options{Nodes: 3})
	restore := func(dir string, backup []byte) harness.Result {
		cmd := harness.Command(t, "restore", "--data", dir, "-")
		cmd.Stdin = bytes.NewReader(backup)
		return harness.Finish(cmd)
	}
	for _, damaged := range [][]byte{nil, backup[:len(backup)-1], bytes.Replace(backup, []byte("high"), []byte("hiGh"), 1)} {
		serveMustFail(t, restore(c.Nodes[1].Dir, damaged), "backup")
	}
	serveMustFail(t, restore(old.Nodes[0].Dir, backup), old.Nodes[0].Dir)
	restore(c.Nodes[1].Dir, backup).Output(t)
	for _, node := range c.Nodes {
		node.Start()
	}
	serveExpect(t, c, "high", "low")
}

func TestVerifyFindsAChangedBody(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Env: []string{"FERRY_ADMIN=a:1,b:1"}}) // a list is for clients, and must not trouble verify
	node := c.Nodes[0]
	c.Ferry("send", "work", "a precious body")
	c.Ferry("send", "work", "another one")
	node.Stop()
	if report := c.Ferry("verify", "--data", node.Dir); !strings.Contains(report, "no damage") {
		t.Errorf("a sound directory gives:\n%s", report)
	}
	err := filepath.WalkDir(node.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if i := bytes.Index(data, []byte("precious")); i >= 0 {
			data[i] ^= 1
			err = os.WriteFile(path, data, 0o600)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	serveMustFail(t, c.Try("verify", "--data", node.Dir), "is damaged")
	missing := filepath.Join(t.TempDir(), "mistyped")
	serveMustFail(t, c.Try("verify", "--data", missing), missing)
}
