package stable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// Bolt is the Medium of a real data directory.
var Bolt Medium = bolt{}

var recordKey = []byte("node")

type bolt struct{}

type boltFile struct{ *raftboltdb.BoltStore }

func (f boltFile) Write(value []byte) error { return f.Set(recordKey, value) }

func (bolt) Open(path string) (File, error) {
	db, err := raftboltdb.NewBoltStore(path)
	return boltFile{db}, err
}

func (bolt) Rename(from, to string) error { return os.Rename(from, to) }

func (bolt) Replace(path string, value []byte) error {
	fresh := path + ".tmp"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	defer func() { _ = os.Remove(fresh) }()
	db, err := raftboltdb.New(raftboltdb.Options{Path: fresh, NoSync: true})
	if err != nil {
		return err
	}
	// Later writes take turns among the pages that these use, and so need no more space.
	for range 3 {
		err = errors.Join(err, db.Set(recordKey, value))
	}
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(fresh, path); err != nil {
		return err
	}
	return disk.OS.SyncDir(filepath.Dir(path))
}

func (bolt) Read(path string) ([]byte, error) {
	file, err := os.ReadFile(path) //nolint:gosec // The operator names the data directory.
	if err != nil {
		return nil, err
	}
	if !metaPagesIntact(file) {
		return nil, fmt.Errorf("%w: a meta page has a wrong checksum", ErrDamaged)
	}
	value, err := readValue(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, nil
}

func readValue(path string) (value []byte, err error) {
	// Bolt follows whatever a damaged page says, even out of its mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("unreadable page: %v", cause)
		}
	}()
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	return db.Get(recordKey)
}

// metaPagesIntact checks both of bolt's meta pages. Bolt itself quietly falls back from
// a damaged one to the other, and so to the transaction before, which would forget a vote.
func metaPagesIntact(file []byte) bool {
	const start, pageSizeAt, sumAt, end = 16, 24, 72, 80
	intact := func(offset uint64) bool {
		if offset+end > uint64(len(file)) {
			return false
		}
		page, sum := file[offset:], fnv.New64a()
		_, _ = sum.Write(page[start:sumAt])
		return sum.Sum64() == binary.NativeEndian.Uint64(page[sumAt:])
	}
	return intact(0) && intact(uint64(binary.NativeEndian.Uint32(file[pageSizeAt:])))
}
