package history

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	orders    fsm.QueueID = 1
	keptFor               = time.Hour
	roomy                 = 1 << 30
	testStart             = 1_800_000_000_000
)

// story is a log that any number of nodes can apply.
type story struct {
	entries [][]byte
	now     int64
	sent    int
}

// newStory begins with a queue that has a history.
func newStory(limit int64) *story {
	s := &story{now: testStart}
	s.add(func(b *fsm.Batch) {
		b.Upgrade(2)
		b.Declare(fsm.Declaration{ID: orders, Destination: message.ParseDestination("orders")})
		b.LimitHistory(limit)
		b.KeepHistory(orders, "queue://orders", keptFor.Milliseconds())
	})
	return s
}

func (s *story) add(fill func(*fsm.Batch)) {
	b := fsm.NewBatch(1, uint64(len(s.entries)+1), nil)
	fill(b)
	s.now++
	s.entries = append(s.entries, b.Seal(s.now))
}

func order(n int) *message.Message {
	return &message.Message{
		Destination: message.ParseDestination("orders"), Producer: "shop", Sequence: uint64(n), CorrelationID: fmt.Sprint("order-", n),
	}
}

func idOf(n int) string   { return string(order(n).AppendMessageID(nil)) }
func bodyOf(n int) string { return fmt.Sprintf("<body of %d>", n) + strings.Repeat(".", 1000) }

// node applies a story, and records it.
type node struct {
	*Recorder
	t     testing.TB
	story *story
	fs    disk.FS
	dir   string
	state *fsm.State
	skew  time.Duration // of its own clock
}

func newNode(t testing.TB, s *story, fs disk.FS) *node {
	n := &node{t: t, story: s, fs: fs, dir: t.TempDir()}
	n.start()
	t.Cleanup(func() { n.Close() })
	return n
}

// start begins at the first entry, as a node without a snapshot does.
func (n *node) start() {
	n.state = fsm.New()
	n.Recorder = Open(Options{
		FS: n.fs, Dir: n.dir, Cluster: "blue", Reserve: 1 << 20, Logger: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.UnixMilli(n.story.now).Add(n.skew) },
		ReadPage: func(blobs []fsm.Blob, stored [][]byte) error {
			for i, blob := range blobs {
				stored[i] = n.story.entries[blob.At.Index()-1][blob.At.Offset():][:blob.Size]
			}
			return nil
		},
	})
	n.copier.retry = time.Millisecond
	n.Adopt(n.state, 0)
}

// apply applies the entries that are new, and records them unless the node is to miss them.
func (n *node) apply(records bool) {
	n.t.Helper()
	if !records {
		n.state.Witness(nil)
	}
	for index := n.state.Index() + 1; index <= uint64(len(n.story.entries)); index++ {
		entry := fsm.Entry{Index: index, Term: 1, Data: n.story.entries[index-1]}
		if _, err := n.state.Apply(entry, nil); err != nil {
			n.t.Fatal(err)
		}
		if records {
			n.Applied(n.state, entry.Time())
		}
	}
	if !records {
		n.Adopt(n.state, n.state.Index())
	}
	n.trimmed = time.Time{}
	n.CatchUp()
}

// pass sends so many messages through the queue.
func (n *node) pass(count int) {
	n.t.Helper()
	const perEntry = 50
	for ; count > 0; count -= perEntry {
		n.story.add(func(b *fsm.Batch) {
			for range min(count, perEntry) {
				n.story.sent++
				send := &fsm.Send{Routes: []fsm.Route{{Targets: []fsm.Target{{Queue: orders}}}}}
				b.Send(send, order(n.story.sent).AppendHeader(nil), []byte(bodyOf(n.story.sent)))
			}
		})
		n.apply(true)
		n.story.add(func(b *fsm.Batch) {
			for ref := range n.state.Queue(orders).From(0) {
				b.Because(fsm.Cause{Why: fsm.Acknowledged, By: "billing"})
				b.Remove(orders, ref.ID)
			}
		})
		n.apply(true)
	}
}

// find lists events as their kind and correlation id.
func (n *node) find(q Query) (found []string) {
	n.t.Helper()
	err := n.Messages.Search(n.t.Context(), q, func(e *Event) error {
		found = append(found, fmt.Sprint(e.Kind, " ", e.Message.CorrelationID))
		return nil
	})
	if err != nil {
		n.t.Fatal(err)
	}
	return found
}

// wantStory checks that a message is found by either id, with its whole body.
func (n *node) wantStory(number int) {
	n.t.Helper()
	want := []string{fmt.Sprint(fsm.Arrived, " order-", number), fmt.Sprint(fsm.Left, " order-", number)}
	for _, q := range []Query{{IDs: []string{idOf(number)}}, {CorrelationID: order(number).CorrelationID}} {
		if found := n.find(q); !slices.Equal(found, want) {
			n.t.Fatalf("%+v finds %q, want %q", q, found, want)
		}
	}
	fetcher := n.Messages.Fetcher()
	defer fetcher.Close()
	err := n.Messages.Search(n.t.Context(), Query{IDs: []string{idOf(number)}, Kinds: []fsm.EventKind{fsm.Left}}, func(found *Event) error {
		var e Event
		err := fetcher.Fetch(found.At, found.ID, &e)
		if err == nil && (string(e.Message.Body) != bodyOf(number) || e.By != "billing" || e.Why != fsm.Acknowledged) {
			err = fmt.Errorf("message %d left as %+v", number, e)
		}
		return err
	})
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) coverage() (since int64, gaps []Span) { return n.Messages.Coverage(n.story.now) }

// wantAll checks that the node has each event of the story once, and no gap.
func (n *node) wantAll() {
	n.t.Helper()
	_, gaps := n.coverage()
	if found := len(n.find(Query{})); found != 1+2*n.story.sent || len(gaps) > 0 {
		n.t.Fatalf("%d events of %d messages, with the gaps %v", found, n.story.sent, gaps)
	}
	n.wantStory(1)
	n.wantStory(n.story.sent)
}

// Fetch reads an event with all of its body.
func (f *Fetcher) Fetch(at Position, id fsm.MessageID, e *Event) error {
	if err := f.FetchStart(at, id, e); err != nil {
		return err
	}
	return f.FetchRest(e, func(part []byte) { e.Message.Body = append(e.Message.Body, part...) })
}
