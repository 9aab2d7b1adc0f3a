package stable

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func voted(t *testing.T) (path string, want Record) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "stable.db")
	store, err := Create(Bolt, path, Record{ID: "n1#a", ClusterID: "c"})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(store.Update(func(r *Record) { r.Term, r.VoteTerm, r.Vote = 7, 7, "n2#b" }), store.Close())
	if err != nil {
		t.Fatal(err)
	}
	return path, Record{ID: "n1#a", ClusterID: "c", Term: 7, VoteTerm: 7, Vote: "n2#b"}
}

func TestAFlippedBitIsHarmlessOrNoticed(t *testing.T) {
	path, want := voted(t)
	sound, err := os.ReadFile(path)
	if got, readErr := Read(Bolt, path); !got.Equal(want) || errors.Join(err, readErr) != nil {
		t.Fatalf("read %+v, %v, %v", got, err, readErr)
	}
	noticed := 0
	for at := range sound {
		if at%os.Getpagesize() >= 256 { // The rest of each page is empty.
			continue
		}
		damaged := slices.Clone(sound)
		damaged[at] ^= 1 << (at % 8)
		if err := os.WriteFile(path+"2", damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(Bolt, path+"2"); errors.Is(err, ErrDamaged) {
			noticed++
		} else if !got.Equal(want) {
			t.Fatalf("after a flip at byte %d: %+v, %v", at, got, err)
		}
	}
	if noticed == 0 {
		t.Error("no flip was noticed")
	}
}

func TestANewerFormatIsNotDamage(t *testing.T) {
	value := encode(Record{})
	value[4]++
	binary.LittleEndian.PutUint32(value, crc32.ChecksumIEEE(value[4:]))
	if _, err := decode(value); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "newer ferry") {
		t.Error(err)
	}
}
