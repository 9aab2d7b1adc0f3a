// Package release builds the latest release from this repository's history, and its tests hold the
// present build to what that release promised. The file named commit says which commit it is.
package release

import (
	_ "embed" // the commit
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

//go:embed commit
var commit string

var binary = sync.OnceValues(build)

// Binary returns the path of the release's ferry. It needs git and tar, and a clone that has the commit.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache, revision := filepath.Join(cache, "ferry-test"), strings.TrimSpace(commit)
	path := filepath.Join(cache, "ferry-"+revision)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(cache, "source-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(source) }()
	for _, words := range [][]string{
		{"git", "-C", harness.Root(), "archive", "--output", filepath.Join(source, "source.tar"), revision},
		{"tar", "-xf", "source.tar"},
		{"go", "build", "-pgo=off", "-buildvcs=false", "-o", "built", "./cmd/ferry"},
	} {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = source
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the release %.7s, which a shallow clone lacks: %s: %w\n%s", revision, words[0], err, output)
		}
	}
	return path, os.Rename(filepath.Join(source, "built"), path)
}
