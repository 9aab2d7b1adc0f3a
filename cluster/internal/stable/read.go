package stable

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// The value is a checksum, the format and the record as JSON.
const (
	format     = 1
	headerSize = 5
)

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
func Read(medium Medium, path string) (Record, error) {
	value, err := medium.Read(path)
	if err != nil {
		return Record{}, err
	}
	return decode(value)
}
