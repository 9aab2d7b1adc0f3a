package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

// Restored is what a restore carried over.
type Restored struct {
	Messages, Queues, Subscriptions, Branches int64
	// Settled counts the rows of topics that no subscription waited for, which ActiveMQ deletes only now and then.
	Settled int64
	// Omitted is what the ferry cluster that wrote the tables held and could not put in them.
	Omitted report.Omitted
	// Holder describes who holds the lease, if anyone does. The tables are then still changing.
	Holder string
}

// workDir is where a restore builds the data. For as long as it exists, the data directory is incomplete.
const workDir = "restoring"

// CheckRestored returns an error if a restore into the data directory was begun and not finished.
func CheckRestored(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, workDir)); err == nil {
		return fmt.Errorf("%s holds a restore that has not finished: if it no longer runs, empty the directory and restore again", dir)
	}
	return nil
}

// Restore builds the seed of a new cluster in an empty directory from one consistent state of the tables,
// which it does not change. It calls progress with the number of rows read. After an error the directory is empty.
func Restore(ctx context.Context, config Config, dir string, progress func(rows int64)) (result Restored, err error) {
	db, err := open(config, false)
	if err != nil {
		return result, err
	}
	defer db.Close()
	work := filepath.Join(dir, workDir)
	if err := claimDir(dir); err != nil {
		return result, err
	}
	err = load(ctx, work, func(loader *broker.Loader) error {
		r := newRestorer(loader, progress)
		err := r.run(ctx, db)
		result = r.result
		return err
	})
	if err == nil {
		err = cluster.MakeSeed(work)
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return result, errors.Join(err, os.RemoveAll(work))
	}
	return result, moveUp(work)
}

func claimDir(dir string) error {
	if err := CheckRestored(dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && name != "lock" {
			return fmt.Errorf("%s holds %s already: restore into an empty directory", dir, name)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Mkdir(filepath.Join(dir, workDir), 0o700)
}

// load runs a cluster of one on the directory while fill works.
func load(ctx context.Context, dir string, fill func(*broker.Loader) error) (err error) {
	node, err := cluster.Open(cluster.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Err(), node.Close()) }()
	term, err := node.AwaitTerm(ctx)
	if err != nil {
		return err
	}
	return fill(broker.NewLoader(term))
}

// moveUp moves a directory's files to its parent, and removes it once they are safely there.
func moveUp(work string) error {
	dir := filepath.Dir(work)
	entries, err := os.ReadDir(work)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(work, entry.Name()), filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	if err := syncDir(dir); err != nil {
		return err
	}
	if err := os.Remove(work); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

var snapshot = &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}

func (r *restorer) run(ctx context.Context, db *database) error {
	tables := db.tables()
	for _, tab := range tables[:2] {
		if err := db.checkTable(ctx, tab, false); err != nil {
			return err
		}
	}
	hasLease := db.checkTable(ctx, tables[2], false) == nil // ActiveMQ can keep its lock elsewhere.
	err := db.transact(ctx, snapshot, func(t *transaction) error {
		if hasLease {
			if err := r.readLease(t); err != nil {
				return err
			}
		}
		if err := r.readAcks(t); err != nil {
			return err
		}
		return r.readMessages(t)
	})
	if err != nil {
		return err
	}
	if hasLease && r.result.Holder == "" && db.isLeaseLocked(ctx) {
		r.result.Holder = "a running broker, which keeps its row locked"
	}
	r.loader.SetNote(noteSpace, noteKey, r.sum.String())
	branches, err := r.loader.Finish(ctx)
	r.result.Branches = int64(branches)
	return err
}

func (r *restorer) readLease(t *transaction) error {
	l, _, err := t.readLease("")
	if r.result.Omitted = l.omitted; l.left > 0 {
		r.result.Holder = l.describeHolder()
	}
	return err
}
