package fsm

import (
	"bytes"
	"testing"
)

func TestASnapshotWithAHistoryIsRestoredAndScanned(t *testing.T) {
	l := logWithQueue(t)
	l.apply(func(b *Batch) {
		b.Upgrade(2)
		b.LimitHistory(1 << 20)
		b.KeepHistory(1, "queue://orders", 1000)
		b.Send(plainSend(), nil, nil)
	})
	snapshot := encodeState(t, l.state)
	restored, err := Restore(bytes.NewReader(snapshot))
	if err != nil {
		t.Fatal(err)
	}
	if size, kept := restored.HistorySize(); size != 1<<20 || !kept || *restored.Queue(1).Place() != *l.state.Queue(1).Place() {
		t.Errorf("it is restored as %+v, within %d bytes", restored.Queue(1).Place(), size)
	}
	if restored.HistoryTime() != l.state.HistoryTime() {
		t.Errorf("its time %d is restored as %d", l.state.HistoryTime(), restored.HistoryTime())
	}
	blobs := 0
	if err := ScanBlobs(bytes.NewReader(snapshot), func(Blob) { blobs++ }); err != nil || blobs != 1 {
		t.Errorf("a scan finds %d blobs: %v", blobs, err)
	}
}
