package fsm

import "bytes"

type failer interface {
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// testLog stands in for Raft and the journal.
type testLog struct {
	t            failer
	state        *State
	replicas     []**State
	entries      [][]byte
	term, number uint64
	now          int64
	// Of the entries before collected, only the blobs in spared can still be read.
	collected uint64
	spared    map[Blob]bool
}

func newTestLog(t failer) *testLog {
	l := &testLog{t: t, state: New()}
	l.replicas = []**State{&l.state}
	return l
}

func (l *testLog) newLeader() {
	l.term, l.number = l.term+1, 0
	l.apply(func(*Batch) {})
}

func (l *testLog) apply(fill func(*Batch)) {
	l.number++
	b := NewBatch(l.term, l.number, nil)
	fill(b)
	b.Seal(l.now)
	entry := Entry{Index: uint64(len(l.entries)), Term: l.term, Data: b.Copy()}
	l.entries = append(l.entries, entry.Data)
	for _, replica := range l.replicas {
		if number, err := (*replica).Apply(entry, nil); err != nil || number != l.number {
			l.t.Fatalf("applying batch %d gave %d, %v", l.number, number, err)
		}
	}
}

func (l *testLog) collect(live map[Blob]bool) { l.collected, l.spared = uint64(len(l.entries)), live }

func (l *testLog) content(ref *Ref) (content string) {
	for _, blob := range append([]Blob{ref.Blob}, l.state.Parts(ref)...) {
		stored := l.entries[blob.At.Index()][blob.At.Offset():][:blob.Size]
		if !blob.Intact(stored) || blob.At.Index() < l.collected && !l.spared[blob] {
			l.t.Fatalf("blob %v is damaged or was collected", blob)
		}
		content += string(Payload(stored))
	}
	return content
}

func encodeView(t failer, v *View) []byte {
	var out bytes.Buffer
	if n, err := v.WriteTo(&out); err != nil || n != int64(out.Len()) {
		t.Fatalf("WriteTo wrote %d bytes and returned %d, %v", out.Len(), n, err)
	}
	return out.Bytes()
}

func encodeState(t failer, s *State) []byte {
	v := s.View()
	defer v.Release()
	return encodeView(t, v)
}
