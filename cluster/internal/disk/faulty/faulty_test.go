package faulty_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type machine struct {
	*faulty.FS
	t           *testing.T
	ledger, dir string
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, ledger: t.TempDir(), dir: t.TempDir()}
	m.restart()
	return m
}

func (m *machine) restart() {
	var err error
	m.FS, err = faulty.New(m.ledger)
	must(m.t, err)
}

func (m *machine) cut(loss faulty.Loss) {
	m.Crash()
	must(m.t, faulty.PowerCut(m.ledger, loss))
	m.restart()
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) write(name string, mode disk.Mode, data []byte, offset int64) disk.File {
	file, err := m.Open(m.path(name), mode)
	must(m.t, err)
	m.t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteAt(data, offset)
	must(m.t, err)
	return file
}

func (m *machine) read(name string) string {
	data, err := os.ReadFile(m.path(name))
	if errors.Is(err, os.ErrNotExist) {
		return "missing"
	}
	must(m.t, err)
	return string(data)
}

func TestAPowerCutLosesWhatWasNotSynced(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"written", "emptied", "removed", "renamed", "replaced"} {
		must(t, replace(m, m.path(name), []byte(name)))
	}
	must(t, m.write("written", disk.Write, []byte("W"), 0).Sync())
	m.write("written", disk.Write, []byte("over and beyond"), 3)
	m.write("emptied", disk.Create, []byte("x"), 0)
	must(t, m.write("created", disk.Create, []byte("synced, but not its name"), 0).Sync())
	must(t, m.Remove(m.path("removed")))
	must(t, m.Rename(m.path("renamed"), m.path("replaced")))
	m.Crash()
	m.restart() // A kill keeps everything, and syncs nothing.
	if got := m.read("written"); got != "Wriover and beyond" {
		t.Fatalf("after a kill: %q", got)
	}
	m.cut(faulty.Loss{})
	for name, want := range map[string]string{
		"written": "Written", "emptied": "emptied", "created": "missing",
		"removed": "removed", "renamed": "renamed", "replaced": "replaced",
	} {
		if got := m.read(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestASyncCoversAnEarlierProcess(t *testing.T) {
	m := newMachine(t)
	m.write("file", disk.Create, []byte("one"), 0)
	m.Crash()
	m.restart()
	must(t, m.write("file", disk.Write, []byte("two"), 3).Sync())
	must(t, m.SyncDir(m.dir))
	if m.cut(faulty.Loss{}); m.read("file") != "onetwo" {
		t.Fatalf("got %q", m.read("file"))
	}
}

func TestTearingMixesWholeSectors(t *testing.T) {
	outcomes := map[string]bool{}
	m := newMachine(t)
	for seed := range uint64(40) {
		must(t, replace(m, m.path("file"), bytes.Repeat([]byte("o"), 2048)))
		m.write("file", disk.Write, bytes.Repeat([]byte("n"), 2048), 512)
		m.cut(faulty.Loss{Tear: true, Seed: seed})
		var outcome []byte
		for data := []byte(m.read("file")); len(data) > 0; data = data[512:] {
			if outcome = append(outcome, data[0]); bytes.Count(data[:512], data[:1]) != 512 || outcome[0] != 'o' {
				t.Fatalf("seed %d tore a sector, or one that was not written", seed)
			}
		}
		outcomes[string(outcome)] = true
	}
	if len(outcomes) < 10 {
		t.Fatalf("only these outcomes: %v", outcomes)
	}
}

func TestReplaceIsAtomicAtEveryStep(t *testing.T) {
	m := newMachine(t)
	for step, done := 1, false; !done; step++ {
		for seed := range uint64(8) {
			must(t, replace(m, m.path("file"), []byte("old")))
			m.Set(faulty.Faults{CrashAt: step})
			done = replace(m, m.path("file"), []byte("newer")) == nil
			m.cut(faulty.Loss{Tear: seed > 0, Seed: seed})
			if got := m.read("file"); got != "newer" && (done || got != "old") {
				t.Fatalf("step %d, seed %d: %q", step, seed, got)
			}
		}
	}
}

func TestFailuresHangsAndFullness(t *testing.T) {
	m := newMachine(t)
	file := m.write("file", disk.Create, make([]byte, 100), 0)
	if m.Set(faulty.Faults{FailSyncs: true}); !errors.Is(file.Sync(), syscall.EIO) {
		t.Error("the sync did not fail")
	}
	m.Set(faulty.Faults{FailSyncs: true, Match: "no such file"})
	must(t, file.Sync())

	m.Set(faulty.Faults{Capacity: 150})
	must(t, disk.WriteSynced(file, make([]byte, 120), 0))
	space, err := m.Space(m.dir)
	if full := disk.WriteSynced(file, make([]byte, 31), 120); err != nil || space.Free != 30 || !disk.IsFull(full) {
		t.Errorf("got %+v, %v, %v", space, err, full)
	}

	m.Set(faulty.Faults{HangSyncs: true})
	result := make(chan error)
	go func() { result <- file.Sync() }()
	for m.Hung() == 0 {
		select {
		case err := <-result:
			t.Fatalf("the sync did not hang, and gave %v", err)
		case <-time.After(time.Millisecond):
		}
	}
	m.Set(faulty.Faults{})
	must(t, <-result)
}

const childVariable = "FAULTY_TEST_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		appendForEver(dir)
	}
	os.Exit(m.Run())
}

func appendForEver(dir string) {
	fs, err := faulty.Attach(filepath.Join(dir, "ledger"))
	var file disk.File
	if err == nil {
		file, err = fs.Open(filepath.Join(dir, "file"), disk.Write)
	}
	for offset := int64(0); err == nil && offset < 1000; offset++ {
		err = disk.WriteSynced(file, []byte("x"), offset)
	}
	os.Exit(0)
}

func TestAnotherProcessIsControlledThroughFiles(t *testing.T) {
	dir := t.TempDir()
	m := &machine{t: t, dir: dir, ledger: filepath.Join(dir, "ledger")}
	must(t, os.Mkdir(m.ledger, 0o700))
	must(t, os.WriteFile(m.path("file"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(m.ledger, faulty.FaultsFile), []byte(`{"crash_at": 6}`), 0o600))
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childVariable+"="+dir)
	if err := child.Run(); err == nil || m.read("file") != "xxx" {
		t.Fatalf("the child should have been killed before its third sync: %v, %q", err, m.read("file"))
	}
	must(t, os.WriteFile(filepath.Join(m.ledger, faulty.PowerCutFile), []byte(`{}`), 0o600))
	_, err := faulty.Attach(m.ledger)
	if must(t, err); m.read("file") != "xx" {
		t.Fatalf("after the power cut: %q", m.read("file"))
	}
}

// replace durably gives path new contents. After a crash it has either those or the old ones,
// and path+".tmp" may be left over.
func replace(fs disk.FS, path string, data []byte) error {
	temporary := path + ".tmp"
	file, err := fs.Open(temporary, disk.Create)
	if err != nil {
		return err
	}
	if err = errors.Join(disk.WriteSynced(file, data, 0), file.Close()); err == nil {
		err = fs.Rename(temporary, path)
	}
	if err != nil {
		_ = fs.Remove(temporary)
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}
