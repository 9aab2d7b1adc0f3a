package history

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// mendChecksums lets changed data get past the frames' checksums.
func mendChecksums(data []byte) {
	for at := 0; at+frameOverhead <= len(data); {
		end := min(at+frameOverhead+int(numberAt(data[at:], 0)>>32), len(data))
		endFrame(data[:end], at)
		at = end
	}
}

// FuzzFile changes a sealed file at one place, and may cut it short. Most of that file is its index.
func FuzzFile(f *testing.F) {
	sealed, err := os.ReadFile("testdata/format1/0000000000000001")
	if err != nil {
		f.Fatal(err)
	}
	const tailSize = frameOverhead + tailFields*8
	eventsEnd := uint16(numberAt(sealed[len(sealed)-tailFields*8:], 4))
	for _, at := range []uint16{0, 60, eventsEnd, eventsEnd + 1000, uint16(len(sealed) - tailSize)} {
		f.Add(at, sealed[at:][:tailSize], uint16(0), true)
	}
	f.Add(uint16(0), []byte{}, uint16(len(sealed)-4000), false)
	n := newNode(f, newStory(roomy), disk.OS)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut uint16, mend bool) {
		data := bytes.Clone(sealed)
		copy(data[int(at)%len(data):], patch)
		if data = data[:len(data)-int(cut)%len(data)]; mend {
			mendChecksums(data)
		}
		n.Close()
		if err := errors.Join(os.RemoveAll(n.Messages.dir), os.Mkdir(n.Messages.dir, 0o700), os.WriteFile(n.Messages.path(&summary{From: 1}), data, 0o600)); err != nil {
			t.Fatal(err)
		}
		n.start()
		fetcher := n.Messages.Fetcher()
		defer fetcher.Close()
		for _, q := range []Query{{}, {IDs: []string{idOf(2)}}, {CorrelationID: "order-1", Kinds: []fsm.EventKind{fsm.Left}}} {
			err := n.Messages.Search(t.Context(), q, func(e *Event) error { return fetcher.Fetch(e.At, e.ID, new(Event)) })
			if err != nil && !slices.ContainsFunc([]error{errDamaged, ErrChanged}, func(known error) bool { return errors.Is(err, known) }) {
				t.Fatal(err)
			}
		}
	})
}
