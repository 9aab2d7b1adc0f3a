package fsm

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

const (
	counterBlock           = 31
	countRecord    kind    = counterBlock * blockSize
	counterSection section = counterBlock * blockSize
)

// counter is the smallest extension with a state.
type counter struct {
	stateless
	sum uint64
}

func (c *counter) apply(_ *State, _ *record, r *wire.Reader) error {
	c.sum += r.Uvarint()
	return nil
}

func (c *counter) stageable(kind) bool                            { return true }
func (c *counter) freeze() extension                              { return new(*c) }
func (c *counter) write(w *snapshotWriter)                        { w.emit(counterSection, appendNumbers(w.fields, c.sum)) }
func (c *counter) restore(_ *restorer, _ section, r *wire.Reader) { c.sum = r.Uvarint() }

func applyAlone(rules uint64, fill func(*Batch)) error {
	s, b := New(), NewBatch(1, 1, nil)
	s.extensions[counterBlock] = new(counter)
	b.Upgrade(rules)
	fill(b)
	_, err := s.Apply(Entry{Index: 1, Term: 1, Data: b.Seal(0)}, nil)
	return err
}

func TestEachVersionOfTheRulesRefusesWhatItCannotKnow(t *testing.T) {
	for name, c := range map[string]struct {
		fill           func(*Batch)
		under1, under2 string
	}{
		"a new kind":        {func(b *Batch) { b.addNumbers(countRecord, 1) }, "needs version 2", ""},
		"a new kind staged": {func(b *Batch) { b.In(1).addNumbers(countRecord, 1) }, "cannot be staged", ""},
		"an unknown kind":   {func(b *Batch) { b.addNumbers(countRecord-1, 1) }, "newer ferry", "newer ferry"},
		"an extra field":    {func(b *Batch) { b.addNumbers(dropRecord, 1, 2) }, "", "unknown fields"},
	} {
		for i, want := range []string{c.under1, c.under2} {
			if err := applyAlone(uint64(i+1), c.fill); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s under rules %d: got %v, want %q", name, i+1, err, want)
			}
		}
	}
}

func TestSnapshotsChangeFormatWithTheRules(t *testing.T) {
	l := logWithQueue(t)
	l.state.extensions[counterBlock] = new(counter)
	l.apply(func(b *Batch) { b.Send(plainSend(), nil, nil) })
	if format := encodeState(t, l.state)[0]; format != 1 {
		t.Fatalf("version 1 of the rules wrote format %d", format)
	}
	l.apply(func(b *Batch) {
		b.Upgrade(2)
		b.addNumbers(countRecord, 5)
		b.In(9).addNumbers(countRecord, 2)
	})
	const flags = Suspect | Fired<<1 | removed>>1
	l.state.change(1, l.state.lastID, func(ref *Ref) { ref.Flags = flags })
	snapshot := encodeState(t, l.state)

	x := restorer{state: New()}
	x.state.extensions[counterBlock] = new(counter)
	if err := x.read(bytes.NewReader(snapshot)); err != nil || snapshot[0] != 2 {
		t.Fatalf("format %d: %v", snapshot[0], err)
	}
	l.state = x.state
	l.apply(func(b *Batch) { b.Commit(9) })
	if ref, _ := l.state.Queue(1).Find(l.state.lastID); ref.Flags != flags || l.state.extensions[counterBlock].(*counter).sum != 7 {
		t.Errorf("restored flags %b and %+v", ref.Flags, l.state.extensions[counterBlock])
	}
}
