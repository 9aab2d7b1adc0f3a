package commit

import "slices"

// Gate is something that cannot go on before a commit.
type Gate interface {
	// Recheck goes on if it can, and reports whether it still has to wait. It must not add a Gate.
	Recheck() (waiting bool)
}

// AddGate has g rechecked after each commit, until it waits no more.
func (t *Term) AddGate(g Gate) { t.gates = append(t.gates, g) }

func (t *Term) openGates() {
	t.gates = slices.DeleteFunc(t.gates, func(g Gate) bool { return !g.Recheck() })
	t.progress.Broadcast()
}

// Watermark holds confirmations back until something besides the log, such as a database, has their records too.
// Deliveries never wait for it. Its numbers are those of batches, and a nil Watermark holds nothing back.
type Watermark struct {
	term              *Term
	wanted, confirmed uint64
	due               chan struct{}
}

// NewWatermark gives the term its Watermark. It is called before the first record.
func (t *Term) NewWatermark() *Watermark {
	t.watermark = &Watermark{term: t, due: make(chan struct{}, 1)}
	t.last, t.committed = 1, 1 // The first batch stands for all that earlier leaders stored.
	return t.watermark
}

// Due signals that a confirmation waits for a committed batch above the mark. It needs no lock.
func (w *Watermark) Due() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.due
}

// Raise lets out the confirmations that depend on no later batch.
func (w *Watermark) Raise(batch uint64) {
	if w != nil {
		w.confirmed = max(w.confirmed, batch)
		w.term.openGates()
	}
}

// demand notes that a confirmation depends on a batch, and asks for the mark to be raised once that would help.
func (w *Watermark) demand(batch uint64) {
	if w == nil {
		return
	}
	if w.wanted = max(w.wanted, batch); min(w.wanted, w.term.committed) > w.confirmed {
		select {
		case w.due <- struct{}{}:
		default:
		}
	}
}

func (w *Watermark) holdsBack(batch uint64) bool {
	if w == nil || batch <= w.confirmed {
		return false
	}
	w.demand(batch)
	return true
}
