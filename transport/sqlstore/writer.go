package sqlstore

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker"
)

// The pause after a failure doubles from the first of these to the second.
const (
	minRetry = 100 * time.Millisecond
	maxRetry = 5 * time.Second
)

// writer writes the checkpoints of one term.
type writer struct {
	store   *Store
	broker  *broker.Broker
	flushes chan chan struct{}
	mirror  *mirror // nil while the tables' state is unknown
}

func (w *writer) run(ctx context.Context) {
	defer w.forget()
	config := &w.store.config
	checkpoints, renewals := time.NewTicker(config.Checkpoint), time.NewTicker(config.Lease/3)
	defer checkpoints.Stop()
	defer renewals.Stop()
	for w.catchUp(ctx) {
		var err error
		for err == nil {
			select {
			case <-ctx.Done():
				return
			case <-checkpoints.C:
				err = w.checkpointIfChanged(ctx)
			case <-w.broker.CheckpointDue():
				err = w.checkpointIfChanged(ctx)
			case done := <-w.flushes:
				err = w.checkpointIfChanged(ctx)
				close(done)
			case <-renewals.C:
				err = w.write(ctx, false)
			}
		}
		w.failed(ctx, err)
	}
}

// catchUp tries until the tables hold a checkpoint, and reports false if the term ends first.
func (w *writer) catchUp(ctx context.Context) bool {
	for pause := minRetry; ; pause = min(2*pause, maxRetry, max(w.store.config.Lease/3, minRetry)) {
		w.changed()
		err := w.checkTables(ctx)
		if err == nil {
			err = w.write(ctx, true)
		}
		if err == nil {
			return true
		}
		w.failed(ctx, err)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}

func (w *writer) checkTables(ctx context.Context) error {
	for _, tab := range w.store.db.tables() {
		if err := w.store.db.checkTable(ctx, tab, w.store.config.CreateTables); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) failed(ctx context.Context, err error) {
	if w.forget(); ctx.Err() == nil {
		w.store.noteFailure(err)
	}
}

// forget lets go of the last checkpoint, so that an absent database costs no memory.
func (w *writer) forget() {
	if w.mirror != nil && w.mirror.view != nil {
		w.mirror.view.Release()
	}
	w.mirror = nil
}

func (w *writer) changed() bool {
	now := time.Now()
	_, index := w.broker.Position()
	w.store.noteCurrent(index, now)
	return w.mirror == nil || index != w.mirror.stamp.index
}

func (w *writer) checkpointIfChanged(ctx context.Context) error {
	if !w.changed() {
		return nil
	}
	return w.write(ctx, true)
}

// write renews the lease and, if asked or if the tables are not as it left them, writes a checkpoint with it.
// All that is one transaction, which begins by locking the lease: that is the fence.
func (w *writer) write(ctx context.Context, checkpoint bool) error {
	var p *pass
	var taken time.Time
	err := w.store.db.transact(ctx, nil, func(t *transaction) error {
		adopted, err := w.enter(t)
		if err != nil {
			return err
		}
		if checkpoint || w.mirror.view == nil {
			taken = time.Now()
			p = &pass{mirror: w.mirror, contents: contentsOf(w.broker.Checkpoint()), edits: edits{t: t, tally: &w.mirror.stamp.messages}, log: w.store.log, memory: w.broker.Memory()}
			p.storesAll = w.store.config.NonPersistent
			if err := w.writePass(p, adopted); err != nil {
				return err
			}
		}
		return t.renewLease(w.mirror.stamp, w.store.config.Lease)
	})
	if err == nil && p != nil {
		w.store.noteWritten(p, taken)
		p.Confirm()
	}
	return err
}

// enter takes the lease, and starts a new mirror unless the tables are as this writer left them.
func (w *writer) enter(t *transaction) (adopted bool, err error) {
	cluster := w.broker.ClusterID()
	term, _ := w.broker.Position()
	l, err := t.takeLease(cluster, term)
	if err != nil || w.mirror != nil && w.mirror.stamp == l.stamp {
		return false, err
	}
	w.forget()
	w.mirror = newMirror()
	w.mirror.stamp = stamp{cluster: cluster, term: term, tallied: true}
	if w.mirror.stamp.messages, err = t.tallyMessages(); err != nil {
		return false, err
	}
	return t.claim(l, cluster, w.broker.Internal("").Notes(noteSpace)[noteKey], w.mirror.stamp.messages)
}

func (w *writer) writePass(p *pass, adopted bool) (err error) {
	before := p.view
	err = p.write(adopted)
	p.Unpin()
	if p.view = p.View; before != nil {
		before.Release()
	}
	p.stamp.index, p.stamp.omitted = p.Index(), p.omitted
	p.stamp.subscriptions = tallySubscriptions(p.acks)
	if err == nil && (before == nil || p.inserted+p.deleted > 0) {
		p.stamp.lastID, err = p.t.lastID()
	}
	return err
}
