// Package journal is Raft's log store, and the store of the blobs that outlive the log.
package journal

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

var errPending = errors.ErrUnsupported

// Journal is a raft.LogStore and raft.MonotonicLogStore, safe for concurrent use.
type Journal struct{}

// Recovery is what Open found.
type Recovery struct {
	Fresh   bool      // there was no journal: a node that has voted or stored before has lost it
	MayLack bool      // a tail was dropped or damage salvaged, now or at an earlier Open. It stays set until CaughtUp
	Dropped *Damage   // the torn tail that this Open dropped, if any
	Damage  []*Damage // what Salvage gave up
}

// Open fails with a *Damage, changing nothing, unless Options.Salvage is set. A torn tail is no error. It does not lock dir.
func Open(disk.FS, string, Options) (*Journal, Recovery, error) { return nil, Recovery{}, errPending }

// CaughtUp durably clears Recovery.MayLack.
func (*Journal) CaughtUp() error { return errPending }

// Close syncs and seals the log.
func (*Journal) Close() error { return errPending }

// Err returns the first write or sync error, which every later write returns too.
func (*Journal) Err() error { return errPending }

// Failed is closed once a write or sync has failed.
func (*Journal) Failed() <-chan struct{} { return nil }

// IsMonotonic is true: a gap between indexes is an error unless the log is empty.
func (*Journal) IsMonotonic() bool { return true }

// FirstIndex is 0 for an empty log.
func (*Journal) FirstIndex() (uint64, error) { return 0, errPending }

// LastIndex includes entries that are not synced yet.
func (*Journal) LastIndex() (uint64, error) { return 0, errPending }

// GetLog fails with the bare raft.ErrLogNotFound, or a *Damage.
func (*Journal) GetLog(uint64, *raft.Log) error { return errPending }

// StoreLog stores one entry.
func (*Journal) StoreLog(*raft.Log) error { return errPending }

// StoreLogs returns once synced. It keeps each Data, which must never change; the cache counts its CAPACITY.
func (*Journal) StoreLogs([]*raft.Log) error { return errPending }

// Append is StoreLogs without the wait. The entries can be read at once.
func (*Journal) Append([]*raft.Log) error { return errPending }

// WaitSynced waits until the log is durable up to index.
func (*Journal) WaitSynced(context.Context, uint64) error { return errPending }

// Synced returns the index up to which the log is durable.
func (*Journal) Synced() uint64 { return 0 }

// DeleteRange removes the head, the tail or all of the log. Blobs of the head, or of all, stay until Collect.
func (*Journal) DeleteRange(_, _ uint64) error { return errPending }

// Trail returns how many of the newest entries take about that many bytes on disk, for TrailingLogs.
func (*Journal) Trail(int64) uint64 { return 0 }

// Read returns the checked blob WITH its checksum (see fsm.Payload), ErrGone or a *Damage.
func (*Journal) Read(fsm.Blob) ([]byte, error) { return nil, errPending }

// ReadPage is Read for many. A gone blob leaves nil. So does a damaged one, and the first *Damage is returned after the rest were read.
func (*Journal) ReadPage([]fsm.Blob, [][]byte) error { return errPending }

// Blobs visits a snapshot's live blobs, in any order, with repeats. It is called SEVERAL times, and must fail if it could not visit all.
type Blobs func(visit func(fsm.Blob)) error

// Collect frees what neither the log nor the durable snapshot needs. Call it after the log was compacted. It may return ErrPinned, or a *Damage after doing the rest.
func (*Journal) Collect(_ context.Context, _ uint64, _ Blobs) error { return errPending }

// Pin holds collection off.
func (*Journal) Pin() (release func()) { return func() {} }

// Missing hands fetch the blobs that the journal lacks, sorted, distinct, at most 8 MiB at a time.
// Its own entries count only up to committed, as later ones may differ from the leader's.
func (*Journal) Missing(committed uint64, blobs Blobs, fetch func([]fsm.Blob) error) error {
	return errPending
}

// Import checks and durably stores blobs (as Read returns them), in place of any copy held. One file a call, so pass megabytes.
func (*Journal) Import(blobs []fsm.Blob, stored [][]byte) error { return errPending }

// Scrub reads the log and the live blobs from the disk, and reports damage. bytesPerSecond 0 is unthrottled.
func (*Journal) Scrub(ctx context.Context, blobs Blobs, bytesPerSecond int64, found func(*Damage)) error {
	return errPending
}

// Stuck returns how long the write in progress has taken, or 0. It takes no lock.
func (*Journal) Stuck() time.Duration { return 0 }

// Stats describes a journal.
type Stats struct {
	DiskBytes, LogBytes, SpareBytes, CacheBytes int64
	WrittenBytes                                int64 // appended since Open, padding included (4 KiB at least for each sync): trigger snapshots by this
	Segments, Packs                             int
	Syncs                                       uint64
}

// Stats never waits for the disk.
func (*Journal) Stats() Stats { return Stats{} }

// Report is what Verify found.
type Report struct {
	FirstIndex, LastIndex uint64
	Blobs                 int64
	Recovery              // Damage lists all damage
}

// Verify checks a closed journal without changing it. blobs may be nil.
func Verify(fs disk.FS, dir string, snapshotIndex uint64, blobs Blobs) (Report, error) {
	return Report{}, errPending
}
