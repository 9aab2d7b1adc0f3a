package sqlstore

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if cause == "" && err != nil || cause != "" && (err == nil || !strings.Contains(err.Error(), cause)) {
		t.Errorf("got the error %v, want %q", err, cause)
	}
}

func configFor(url string) Config {
	c := DefaultConfig()
	c.URL = url
	return c
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for url, cause := range map[string]string{
		"oracle://u:hunter2@h/d":                     "must start with",
		"postgres://u:hunter2%@h/d":                  "percent-encode",
		"postgres://u:hunter2@h/d?sslmode=x":         "sslmode",
		"postgres://h/d?password=hunter2&sslmode=x":  "sslmode",
		"mysql://u:hunter2@h":                        "names no database",
		"jdbc:mysql://h/d?password=hunter2&tls=what": "what",
	} {
		_, err := Open(configFor(url), slog.Default())
		if wantError(t, err, cause); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}

func TestWhoMayTakeTheLease(t *testing.T) {
	ours := stamp{cluster: "ours", term: 5, index: 9, lastID: 1 << 60, omitted: report.Omitted{Scheduled: 1, Acknowledgements: 2}}
	if got := parseStamp(ours.String()); got != ours {
		t.Errorf("%v came back as %v", ours, got)
	}
	for _, test := range []struct {
		holder string
		left   time.Duration
		term   uint64
		cause  string
	}{
		{"", 0, 1, ""},
		{ours.String(), time.Hour, 5, ""},
		{ours.String(), time.Hour, 6, ""},
		{ours.String(), 0, 4, "a later leader"},
		{stamp{cluster: "theirs", term: 1}.String(), time.Second, 6, `cluster "theirs"`},
		{stamp{cluster: "theirs", term: 9}.String(), 0, 6, ""},
		{"ferry", time.Second, 6, `broker "ferry"`},
	} {
		wantError(t, lease{parseStamp(test.holder), test.holder, test.left}.admits("ours", test.term), test.cause)
	}
}

func TestXIDColumn(t *testing.T) {
	id, err := codec.ParseBranch("-86:6162:0102")
	must(t, err)
	const column = "KwAAAAAAAAAAAP///6oAAmFiAQI="
	if got := encodeXID(sentSign, id); got != column {
		t.Errorf("got %s", got)
	}
	if step, err := decodeXID(column); err != nil || step != (pendingStep{branch: "-86:6162:0102", sent: true}) {
		t.Errorf("got %+v, %v", step, err)
	}
	for _, bad := range []string{"!", "KwAA", "KwAAAAAAAAAAAP///6r//2FiAQI="} {
		_, err := decodeXID(bad)
		wantError(t, err, "not one of ActiveMQ's")
	}
}

func TestSubscriptionsKeepTheirTopics(t *testing.T) {
	for _, filters := range [][]fsm.Filter{{{Pattern: "a.>"}}, {{Pattern: "a", NoLocal: true}, {Pattern: "b.*", NoLocal: true}}} {
		if got := filtersOf(subscribedTo(filters)); !slices.Equal(got, filters) {
			t.Errorf("%v came back as %v", filters, got)
		}
	}
}

func TestARowKeepsItsMessage(t *testing.T) {
	sent := message.Message{
		Serial: 1 << 60, Destination: message.ParseDestination("q"), Origin: message.STOMP, Persistent: true, Priority: 7,
		ContentType: "text/plain", Expiration: 99, Kind: message.TextBody, Body: []byte("naïve"),
		Properties: message.Properties{{Name: "n", Value: message.String("7")}},
	}
	row, err := newRow(1, sent.Clone(), 2, 1000)
	must(t, err)
	var got message.Message
	deliveries, err := decodeRow(row.data, &got)
	must(t, err)
	if sent.ID, sent.Serial = sent.MessageID(), 0; deliveries != 2 || !reflect.DeepEqual(got.Clone(), sent.Clone()) {
		t.Errorf("%+v came back as %+v after %d deliveries", sent, got, deliveries)
	}
	_, err = newRow(1, &sent, 0, 10)
	wantError(t, err, "over the database's limit")
}

// restoreRows returns what each queue or subscription holds after a restore of the rows.
// A row's sequence stands for its earlier deliveries.
func restoreRows(t *testing.T, acks []ackRow, rows ...messageRow) (held []string) {
	dir := t.TempDir()
	must(t, load(t.Context(), dir, func(loader *broker.Loader) error {
		r := newRestorer(loader, nil)
		for i := range acks {
			must(t, r.addAck(&acks[i]))
		}
		for _, row := range rows {
			m := message.Message{Destination: message.ParseDestination(row.container), Priority: row.priority}
			var err error
			row.data, err = codec.AppendStored(nil, &m, row.id, int(row.sequence))
			must(t, err)
			must(t, r.addMessage(t.Context(), &row))
		}
		_, err := loader.Finish(t.Context())
		return err
	}))
	node, err := cluster.Open(cluster.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer node.Close()
	term, err := node.AwaitTerm(t.Context())
	must(t, err)
	term.Lock()
	defer term.Unlock()
	for _, q := range term.State().Queues() {
		text := q.Name + q.Destination.Name + ":"
		for ref := range q.From(0) {
			text += fmt.Sprintf(" p%d", ref.ID.Priority()) + strings.Repeat("!", int(ref.Deliveries))
		}
		held = append(held, text)
	}
	for _, b := range term.State().Branches() {
		held = append(held, fmt.Sprintf("%s takes %d", b.XID, len(b.Settles)))
	}
	return held
}

func TestRestoreFollowsActiveMQsRowsForEachPriority(t *testing.T) {
	const topic = "topic://t"
	ack := func(name string, priority, lastAcked int64, xid string) ackRow {
		return ackRow{ackKey: ackKey{topic, "c", name}, destination: topic, priority: priority, lastAcked: lastAcked, xid: xid}
	}
	const takesUpTo2 = "AAAAAAAAAAACAAAAAAEAAWFi"
	got := restoreRows(t,
		[]ackRow{ack("each", 1, -1, ""), ack("each", 2, 2, ""), ack("each", 3, 2, ""), ack("all", 0, 1, takesUpTo2), ack(topic, queuePriority, 0, "")},
		messageRow{key: key{1, topic}, priority: 1}, messageRow{key: key{2, topic}, priority: 2}, messageRow{key: key{3, topic}, priority: 3},
		messageRow{key: key{4, "topic://unread"}}, messageRow{key: key{5, "queue://q"}, sequence: 2}, messageRow{key: key{6, "queue://q"}},
	)
	if want := []string{"each: p3 p1", "all: p3 p2", "q: p0!! p0", "1:61:62 takes 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRestoreLeavesNothingThatLooksComplete(t *testing.T) {
	dir := t.TempDir()
	config := configFor("mysql://u@/d?socket=" + filepath.Join(dir, "absent"))
	restore := func(ctx context.Context) error {
		_, err := Restore(ctx, config, dir, func(int64) {})
		return err
	}
	wantError(t, restore(t.Context()), "absent")
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v, %v", left, err)
	}

	must(t, os.Mkdir(filepath.Join(dir, "journal"), 0o700))
	wantError(t, restore(t.Context()), "restore into an empty directory")
	wantError(t, CheckRestored(dir), "")

	must(t, os.Mkdir(filepath.Join(dir, workDir), 0o700))
	wantError(t, restore(t.Context()), "has not finished")
	wantError(t, CheckRestored(dir), "has not finished")
}
