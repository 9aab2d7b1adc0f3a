package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/term"
	"github.com/ferrymq/ferry/fsm"
)

// Term is one spell of leadership. Its lock guards the state and the open batch,
// and the broker uses it as its own one lock.
type Term struct {
	term    *term.Term
	replica *replica
	node    *Node
}

// Lock locks the state and the open batch.
func (t *Term) Lock() { t.term.Lock() }

// Unlock unlocks them, and proposes the batches that are due.
func (t *Term) Unlock() { t.term.Unlock() }

// State returns the replicated state. Use it only with the lock held, which stays safe after the term has ended.
func (t *Term) State() *fsm.State { return t.term.State() }

// Batch returns the open batch, or a new one if room more bytes would overfill it. It needs the lock, and never
// blocks. The batch may be written to until the next Batch or Unlock. It is proposed within 5 ms,
// or after the term has ended, never.
func (t *Term) Batch(room int) *fsm.Batch { return t.term.Batch(room) }

// Hurry says that someone waits for the open batch, which then goes as soon as a slot is free. It needs the lock.
func (t *Term) Hurry() { t.term.Hurry() }

// Unconfirmed returns the bytes in batches that are not applied yet. It needs the lock.
func (t *Term) Unconfirmed() int { return t.term.Unconfirmed() }

// Observe sets the function that is called, with the lock held, after each of the term's batches is
// synced on a majority and applied. The effects are valid only during the call. It needs the lock.
func (t *Term) Observe(observer func(number uint64, effects []fsm.Effect)) { t.term.Observe(observer) }

// Rules returns the version of the apply rules for the records that are added from now on. It needs the lock.
func (t *Term) Rules() uint64 { return t.term.Rules() }

// NeedRules returns nil if that version of the apply rules is in force, or if the switch to it is now in the open
// batch. The switch ends the way back to older releases. The error names the members to wait for.
// It needs the lock, and counts as a call of Batch.
func (t *Term) NeedRules(version uint64) error { return t.replica.leader.NeedRules(t.term, version) }

// Done is closed when the term ends: by lost leadership, any failed batch, a hung disk, a handover or Close.
func (t *Term) Done() <-chan struct{} { return t.term.Context().Done() }

// Number returns the Raft term, which never falls from one leader to the next.
func (t *Term) Number() uint64 { return t.term.Number() }

// Clock returns the node's source for the time of day.
func (t *Term) Clock() func() time.Time { return t.replica.now }

// ClusterID returns the id that the cluster got when it was founded.
func (t *Term) ClusterID() string { return t.replica.group.ClusterID }

// BrokerID returns the cluster's id in the form of an ActiveMQ broker's. It is the same on every leader.
func (t *Term) BrokerID() string {
	// The .NET client reads a port and a time in milliseconds from it, and tells brokers apart by those alone.
	sum := sha256.Sum256([]byte(t.ClusterID()))
	return fmt.Sprintf("ID:ferry-%d-%d-0:1", 1024+binary.BigEndian.Uint16(sum[:])>>1, 1e12+binary.BigEndian.Uint64(sum[8:])%9e12)
}

// ClientURLs returns the first client URL of each member that has been heard from.
func (t *Term) ClientURLs() []string {
	var urls []string
	for _, m := range t.node.Status().Members {
		if len(m.ClientURLs) > 0 {
			urls = append(urls, m.ClientURLs[0])
		}
	}
	return urls
}

// Full returns an error that names the limit while this node, or so many others that
// no majority is left, is within its free-space reserve. It makes no system call.
func (t *Term) Full() error { return t.replica.watchdog.Full() }

// Pin keeps every blob that is live now readable until release is called.
func (t *Term) Pin() (release func()) { return t.replica.group.Dir.Journal.Pin() }

// Read returns a blob's checked payload, which must not be changed, or ErrGone.
// Damage is healed from another node, or else ends the term. Do not hold the lock.
func (t *Term) Read(blob fsm.Blob) ([]byte, error) {
	var payload [1][]byte
	if err := t.ReadPage([]fsm.Blob{blob}, payload[:]); err != nil {
		return nil, err
	}
	if payload[0] == nil {
		return nil, ErrGone
	}
	return payload[0], nil
}

// ReadPage is Read for many blobs. One that is gone leaves nil.
func (t *Term) ReadPage(blobs []fsm.Blob, payloads [][]byte) error {
	if err := t.readStored(blobs, payloads); err != nil {
		return err
	}
	for i, stored := range payloads[:len(blobs)] {
		if stored != nil {
			payloads[i] = fsm.Payload(stored)
		}
	}
	return nil
}

func (t *Term) readStored(blobs []fsm.Blob, stored [][]byte) error {
	err := t.replica.healer.Read(t.term.Context(), blobs, stored)
	if err != nil {
		clear(stored)
		err = fmt.Errorf("a stored message cannot be read: %w", err)
		t.term.End(err.Error())
	}
	return err
}
