package cluster

import (
	"fmt"
	"io"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/archive"
	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/fsm"
)

// BackupContents says when a backup was taken, and what it holds.
type BackupContents struct {
	// Taken and ClusterID are missing from the backups of the first release.
	Taken     time.Time `json:"taken,omitzero"`
	ClusterID string    `json:"clusterId,omitempty"`
	Index     uint64    `json:"index"`
	// LastMessage is when the cluster had last stored a message, which may have been consumed.
	LastMessage time.Time `json:"lastMessage,omitzero"`

	Queues        int64 `json:"queues"`
	Subscriptions int64 `json:"subscriptions"`
	Messages      int64 `json:"messages"` // in those
	Scheduled     int64 `json:"scheduled"`
	Retained      int64 `json:"retained"`
	Branches      int64 `json:"branches"` // prepared XA branches
	Bytes         int64 `json:"bytes"`    // of all messages
}

func contentsOf(h archive.Header, state *fsm.State) BackupContents {
	c := BackupContents{
		Taken: h.Taken, ClusterID: h.ClusterID, Index: h.Index,
		Retained: int64(state.RetainedTopics()), Branches: int64(len(state.Branches())), Bytes: state.LiveBytes(),
	}
	if last, _, _ := state.Last(); last != 0 {
		c.LastMessage = time.UnixMilli(last.Time()).UTC()
	}
	for _, q := range state.Queues() {
		switch {
		case q.Role == fsm.Schedule:
			c.Scheduled += int64(q.Len())
		case q.Role == fsm.Subscription:
			c.Subscriptions, c.Messages = c.Subscriptions+1, c.Messages+int64(q.Len())
		case q.Role == fsm.Plain && !q.Destination.Kind.IsTemporary():
			c.Queues, c.Messages = c.Queues+1, c.Messages+int64(q.Len())
		}
	}
	return c
}

// CheckBackup reads a backup to its end, and fails unless it is whole and as it was written. It needs next to no memory.
func CheckBackup(backup io.Reader) error { return archive.Check(backup) }

// VerifyBackup checks that a backup can be restored, and writes nothing. It needs about the memory that a node would.
func VerifyBackup(backup io.Reader) (BackupContents, error) {
	h, state, err := archive.Inspect(backup)
	if err != nil {
		return BackupContents{}, err
	}
	return contentsOf(h, state), nil
}

// Restore writes a backup into an empty directory, as the seed of a new cluster.
// It refuses a damaged backup, and then leaves the directory empty.
func Restore(dir string, backup io.Reader) error {
	_, err := RestoreWith(dir, backup, nil)
	return err
}

// RestoreWith is Restore that says what the backup held. If prepare is not nil, it changes the state before that becomes the seed.
func RestoreWith(dir string, backup io.Reader, prepare func(*fsm.State)) (contents BackupContents, err error) {
	if err := disk.OS.MakeDir(dir); err != nil {
		return contents, err
	}
	err = withDir(dir, func(d *datadir.Dir) error {
		return d.Sow(func(store *snapshots.Store, log *journal.Journal) error {
			h, err := archive.Read(backup, store, log)
			if err != nil {
				return fmt.Errorf("the backup cannot be restored: %w", err)
			}
			state, err := store.Load()
			if err != nil {
				return err
			}
			if contents = contentsOf(h, state); prepare == nil {
				return nil
			}
			prepare(state)
			return replaceSnapshot(store, state)
		})
	})
	return contents, err
}

func replaceSnapshot(store *snapshots.Store, state *fsm.State) error {
	draft, err := store.Begin(store.Current())
	if err != nil {
		return err
	}
	defer draft.Discard()
	view := state.View()
	defer view.Release()
	if _, err := view.WriteTo(draft); err != nil {
		return err
	}
	return draft.Commit()
}
