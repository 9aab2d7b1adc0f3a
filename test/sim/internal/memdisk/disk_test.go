package memdisk

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/cluster/host"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(f host.File, data []byte) error {
	_, err := f.WriteAt(data, 0)
	return err
}

// withFile returns a disk that durably holds /d/a.
func withFile(t *testing.T, data []byte) (*Disk, *Mount, host.File) {
	d := New(0)
	m := d.Mount(func(string) {})
	must(t, m.MakeDir("/d"))
	f, err := m.Open("/d/a", host.Write)
	must(t, err)
	must(t, write(f, data), f.Sync(), m.SyncDir("/d"))
	return d, m, f
}

func TestAPowerCutLosesWhatWasNotSynced(t *testing.T) {
	d, m, f := withFile(t, []byte("old"))
	must(t, write(f, []byte("newer")), m.Rename("/d/a", "/d/b"))
	if got := d.Copy("/d"); !reflect.DeepEqual(got, Image{"/d/b": []byte("newer")}) {
		t.Errorf("before the cut: %q", got)
	}
	d.PowerCut(nil)
	if got := d.Copy("/d"); !reflect.DeepEqual(got, Image{"/d/a": []byte("old")}) {
		t.Errorf("after the cut: %q", got)
	}
}

func TestAWriteIsTornBySectorInEveryWay(t *testing.T) {
	sectors := func(first, second byte) []byte {
		return append(bytes.Repeat([]byte{first}, sectorSize), bytes.Repeat([]byte{second}, sectorSize)...)
	}
	seen := map[[2]byte]bool{}
	for seed := range uint64(50) {
		d, _, f := withFile(t, sectors(1, 1))
		must(t, write(f, sectors(2, 2)))
		d.PowerCut(rand.New(rand.NewPCG(seed, 0)))
		got := d.Copy("/d")["/d/a"]
		if seen[[2]byte{got[0], got[sectorSize]}] = true; !bytes.Equal(got, sectors(got[0], got[sectorSize])) {
			t.Fatalf("seed %d tears a sector", seed)
		}
	}
	if len(seen) != 4 {
		t.Errorf("the only outcomes are %v", seen)
	}
}

func TestASyncThatHangsUntilItsProcessEndsHasNoEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, m, f := withFile(t, []byte("old"))
		d.Set(Faults{HangSyncs: true})
		must(t, write(f, []byte("new")))
		time.AfterFunc(time.Hour, m.Close)
		if err := f.Sync(); !errors.Is(err, errEnded) {
			t.Errorf("the sync gave %v", err)
		}
		if d.PowerCut(nil); !d.Holds([]byte("old")) {
			t.Error("the write has lasted")
		}
	})
}

func TestAFullDiskTakesOnlyWritesInPlace(t *testing.T) {
	d, _, f := withFile(t, []byte("old"))
	d.Set(Faults{Capacity: d.Used()})
	must(t, write(f, []byte("new")))
	if err := write(f, []byte("newer")); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
