package fsm

import "encoding/binary"

// Time returns when the leader sealed the entry, in Unix milliseconds, or 0 if the entry is malformed.
func (e Entry) Time() int64 {
	if len(e.Data) < entryHeaderSize {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e.Data[entryHeaderSize-8:]))
}

// Issued returns how many message ids this replica has issued since it was made or restored. It is no part of the state.
func (s *State) Issued() uint64 { return s.applying.issued }
