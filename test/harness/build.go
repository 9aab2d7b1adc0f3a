package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var builds sync.Map // by tags, each a func() (string, error)

// Root returns the directory that holds go.mod.
func Root() string {
	dir, _ := os.Getwd()
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Binary returns the path of ferry, built from this tree with the given tags, and with the race
// detector if the test has it. Test packages share the file, so it is linked only when the source changed.
func Binary(t testing.TB, tags ...string) string {
	t.Helper()
	joined := strings.Join(tags, ",")
	once, _ := builds.LoadOrStore(joined, sync.OnceValues(func() (string, error) { return build(joined) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(tags string) (string, error) {
	// Profile-guided optimisation would compile every package a second time.
	args := []string{"build", "-pgo=off", "-buildvcs=false", "-tags=" + tags}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	variant := sha256.Sum256(fmt.Append(nil, Root(), args))
	dir := filepath.Join(cache, "ferry-test", fmt.Sprintf("%x", variant[:8]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	unlock, err := lock(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()

	path := filepath.Join(dir, "ferry")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", append(args, "-o", path, "./cmd/ferry")...)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building ferry: %w\n%s", err, output)
	}
	dependOnSource()
	return path, nil
}

// dependOnSource lists the binary's directories. "go test" notes what a test reads, and so no
// longer reuses a result from before the source changed.
func dependOnSource() {
	for _, dir := range []string{"cmd", "transport", "broker", "cluster", "fsm"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(string, fs.DirEntry, error) error { return nil })
	}
}
