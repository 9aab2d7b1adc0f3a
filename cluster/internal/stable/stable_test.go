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
	store, err := Create(path, Record{ID: "n1#a", ClusterID: "c"})
	if err != nil {
		t.Fatal(err)
	}
	r := store.ForRaft(func(err error) { t.Error(err) })
	err = errors.Join(r.SetUint64([]byte(termKey), 7), r.SetUint64([]byte(voteTermKey), 7), r.Set([]byte(voteKey), []byte("n2#b")), store.Close())
	if err != nil {
		t.Fatal(err)
	}
	return path, Record{ID: "n1#a", ClusterID: "c", Term: 7, VoteTerm: 7, Vote: "n2#b"}
}

func TestAFlippedBitIsHarmlessOrNoticed(t *testing.T) {
	path, want := voted(t)
	sound, err := os.ReadFile(path)
	if got, readErr := Read(path); got != want || errors.Join(err, readErr) != nil {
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
		if got, err := Read(path + "2"); errors.Is(err, ErrDamaged) {
			noticed++
		} else if got != want {
			t.Fatalf("after a flip at byte %d: %+v, %v", at, got, err)
		}
	}
	if noticed == 0 {
		t.Error("no flip was noticed")
	}
}

func TestAFailedWriteIsReportedInsteadOfPanickingRaft(t *testing.T) {
	store, err := Create(filepath.Join(t.TempDir(), "stable.db"), Record{})
	if err != nil || store.Close() != nil {
		t.Fatal(err)
	}
	var failure error
	if err := store.ForRaft(func(err error) { failure = err }).SetUint64([]byte(termKey), 2); err != nil || failure == nil {
		t.Errorf("Raft got %v, and the node %v", err, failure)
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
