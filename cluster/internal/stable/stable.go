// Package stable keeps a node's identity, term and vote: one checksummed record in a file.
package stable

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Record is all that a node remembers outside its log and snapshot.
type Record struct {
	ID        string `json:"id,omitempty"`
	ClusterID string `json:"cluster,omitempty"` // empty until the node is a member

	Term     uint64 `json:"term,omitempty"`
	VoteTerm uint64 `json:"voteTerm,omitempty"`
	Vote     string `json:"vote,omitempty"`

	// Joined is the index of a configuration that holds this node. A later one without it is a removal.
	Joined uint64 `json:"joined,omitempty"`
	// Applied is an index that the node once applied. Files that end before it have lost something.
	Applied uint64 `json:"applied,omitempty"`
	// Quota is how many voters a cluster that grew from a seed needs before it first serves.
	Quota int `json:"quota,omitempty"`

	// Held is, by id, an entry that each member is known to have held.
	Held map[string]uint64 `json:"held,omitempty"`

	// Lineage names the node's generation. Founding is set until the node has written that one's first entries.
	Lineage  membership.Lineage `json:"lineage,omitempty"`
	Founding bool               `json:"founding,omitempty"`
	// Successor is the generation that has left this node behind.
	Successor membership.Lineage `json:"successor,omitempty"`
	// Standby and Contacts stand in for --standby and add to --join, on a node that was superseded.
	Standby  bool     `json:"standby,omitempty"`
	Contacts []string `json:"contacts,omitempty"`

	Seed    bool `json:"seed,omitempty"`
	Removed bool `json:"removed,omitempty"`
	// Lost describes damage whose traces the next start would no longer find.
	Lost string `json:"lost,omitempty"`
}

// Equal reports whether two records would be stored alike.
func (r Record) Equal(other Record) bool { return bytes.Equal(encode(r), encode(other)) }

// Medium keeps one value in a file. Its Read fails with ErrDamaged if it knows of damage.
type Medium = host.Medium

// File is an open file of a Medium.
type File = host.Value

// Store is an open stable store.
type Store struct {
	record atomic.Pointer[Record]

	mu   iolock.Mutex
	file File
}

// Create replaces the file at path by a new one that holds record. A node does this at every start,
// so that bolt, which checks little, never works on pages that may have rotted.
func Create(medium Medium, path string, record Record) (s *Store, err error) {
	if err := medium.Replace(path, encode(record)); err != nil {
		// A node must be able to start on a full disk, because only then can its messages be consumed.
		if old, readErr := Read(medium, path); !disk.IsFull(err) || readErr != nil || !old.Equal(record) {
			return nil, err
		}
	}
	s = new(Store)
	s.record.Store(&record)
	if s.file, err = medium.Open(path); err != nil {
		return nil, err
	}
	return s, nil
}

// Record returns the durable record, without waiting for the disk.
func (s *Store) Record() Record { return *s.record.Load() }

// Update changes the record durably. change may replace its maps and slices, but not write to them.
func (s *Store) Update(change func(*Record)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.Record()
	if change(&record); record.Equal(s.Record()) {
		return nil
	}
	if err := s.file.Write(encode(record)); err != nil {
		return fmt.Errorf("write the stable store: %w", err)
	}
	s.record.Store(&record)
	return nil
}

// Close closes the file.
func (s *Store) Close() error { return s.file.Close() }
