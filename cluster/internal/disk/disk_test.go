package disk_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADirectoryHasOneOwner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	must(t, disk.OS.MakeDir(dir))
	lock, err := disk.OS.Lock(dir)
	must(t, err)
	if _, err := disk.OS.Lock(dir); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second lock gave %v", err)
	}
	must(t, lock.Close())
	lock, err = disk.OS.Lock(dir)
	must(t, err)
	must(t, lock.Close())
}

func TestDurableWritesAreSeenThroughThePageCache(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	must(t, os.WriteFile(path, make([]byte, disk.BlockSize), 0o600))
	file, err := disk.OS.Open(path, disk.Durable)
	must(t, err)
	blocks := disk.Blocks(2 * disk.BlockSize)
	copy(blocks, "written")
	_, err = file.WriteAt(blocks, 0)
	must(t, errors.Join(err, file.Close()))
	if got, err := disk.ReadFile(disk.OS, path); err != nil || !bytes.Equal(got, blocks) {
		t.Fatalf("read %d other bytes, %v", len(got), err)
	}
	if infos, err := disk.OS.List(dir); err != nil || len(infos) != 1 || infos[0] != (disk.Info{Name: "file", Size: 8192}) {
		t.Fatalf("listed %+v, %v", infos, err)
	}
	if space, err := disk.OS.Space(dir); err != nil || space.Free <= 0 || space.Free > space.Total {
		t.Fatalf("got %+v, %v", space, err)
	}
}
