package rpc

// A run ends once it has this much, so that its first call is not kept waiting.
const (
	maxRunEntries = 4 * MaxEntries
	maxRunSize    = 1 << 20
)

// Size returns the bytes of the request's entries.
func (r *Request) Size() (size int) {
	for _, entry := range r.Entries {
		size += len(entry.Data)
	}
	return size
}

// ReadRun waits for the next call, and joins to it the appends that continue it and have arrived already.
// So a node that is slower than its leader syncs many at once. The one response counts for so many calls.
func (w *Wire) ReadRun() (run Request, calls int, err error) {
	if w.ahead != nil {
		run, w.ahead = *w.ahead, nil
	} else if run, err = w.readRequest(); err != nil {
		return run, 0, err
	}
	for calls = 1; run.Kind == AppendEntries && w.HasInput() && len(run.Entries) < maxRunEntries && run.Size() < maxRunSize; calls++ {
		next, err := w.readRequest()
		if err != nil {
			return run, 0, err
		}
		if next.Kind != AppendEntries || next.Term != run.Term || next.Log.Index != run.End() {
			w.ahead = new(next)
			break
		}
		run.Entries, run.Commit, run.Head = append(run.Entries, next.Entries...), next.Commit, next.Head
	}
	return run, calls, nil
}
