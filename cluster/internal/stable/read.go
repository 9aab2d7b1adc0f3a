package stable

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"os"
	"runtime/debug"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// The value is a checksum, the format and the record as JSON.
const (
	format     = 1
	headerSize = 5
)

var recordKey = []byte("node")

// ErrDamaged means that the file is not what was written.
var ErrDamaged = errors.New("damaged")

func encode(record Record) []byte {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	body := append([]byte{format}, text...)
	return append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...)
}

func decode(value []byte) (record Record, err error) {
	if len(value) < headerSize || binary.LittleEndian.Uint32(value) != crc32.ChecksumIEEE(value[4:]) {
		return record, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	if value[4] > format {
		return record, fmt.Errorf("written by a newer ferry: it has format %d, and this one reads up to %d", value[4], format)
	}
	err = json.Unmarshal(value[headerSize:], &record)
	return record, err
}

// Read returns the record at path and changes nothing.
func Read(path string) (Record, error) {
	file, err := os.ReadFile(path) //nolint:gosec // The operator names the data directory.
	if err != nil {
		return Record{}, err
	}
	if !metaPagesIntact(file) {
		return Record{}, fmt.Errorf("%w: a meta page has a wrong checksum", ErrDamaged)
	}
	value, err := readValue(path)
	if err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return decode(value)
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
