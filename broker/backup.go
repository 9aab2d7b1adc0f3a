package broker

import (
	"context"
	"io"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/cluster"
)

// The time of the last backup is in this note, so that every later leader knows it.
const backupSpace, backupKey = "cluster", "last-backup"

// LastBackup returns the moment that the newest stored backup shows, or the zero time.
func (b *Broker) LastBackup() (taken time.Time) {
	term := b.parts.Term
	term.Do(func() { taken, _ = time.Parse(time.RFC3339Nano, term.State.Note(backupSpace, backupKey)) })
	return taken
}

// NoteBackup records that a backup of that moment has been stored, unless a newer one has.
func (b *Broker) NoteBackup(ctx context.Context, taken time.Time) error {
	if last := b.LastBackup(); last.After(taken) && last.Before(time.Now()) {
		return nil
	}
	term, text := b.parts.Term, taken.UTC().Format(time.RFC3339Nano)
	return public(term.DoAndWait(func(w commit.Waiter) error {
		if term.Ended() {
			return refusal.ErrNotLeader
		}
		term.Record(len(backupSpace+backupKey+text)).SetNote(backupSpace, backupKey, text)
		return w.AwaitAll(ctx)
	}))
}

// RestoreHeld is cluster.Restore for a cluster that is to start held: until Release it admits
// no client, and nothing in it expires or falls due.
func RestoreHeld(dir string, backup io.Reader) (cluster.BackupContents, error) {
	return cluster.RestoreWith(dir, backup, commit.HoldSeed)
}

// Held reports whether the cluster was restored held, and has not been released.
func (b *Broker) Held() (held bool) {
	b.parts.Term.Do(func() { held = b.parts.Term.Held() })
	return held
}

// AwaitRelease waits until the cluster is not held, and reports false if the term ends first.
// Whatever reaches outside the cluster, such as the SQL store, starts only after it.
func (b *Broker) AwaitRelease() bool {
	return b.parts.Term.DoAndWait(func(w commit.Waiter) error { return w.AwaitRelease(context.Background()) }) == nil
}

// Release ends the hold, if there is one.
func (b *Broker) Release(ctx context.Context) error {
	term := b.parts.Term
	return public(term.DoAndWait(func(w commit.Waiter) error {
		if term.Ended() {
			return refusal.ErrNotLeader
		}
		term.Release()
		return w.AwaitAll(ctx)
	}))
}
