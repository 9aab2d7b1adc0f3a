package rpc

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/fsm"
)

// connect returns the two ends of a connection.
func connect(t *testing.T) (near, far *Wire) {
	endpoint, err := link.Listen("127.0.0.1:0", "", link.DialTCP)
	if err != nil {
		t.Fatal(err)
	}
	endpoint.Identify("a", "c")
	accepted := make(chan *link.Conn)
	endpoint.Handle(link.Raft, func(conn *link.Conn) {
		accepted <- conn
		<-conn.Closed()
	})
	endpoint.Start()
	t.Cleanup(endpoint.Close)
	conn, err := endpoint.Dial(t.Context(), link.Peer{ID: "a", Address: endpoint.Addr().String()}, link.Raft)
	if err != nil {
		t.Fatal(err)
	}
	return &Wire{Conn: conn}, &Wire{Conn: <-accepted}
}

func appending(term, after uint64) Request {
	return Request{
		Kind: AppendEntries, Term: term, Log: journal.Position{Term: 1, Index: after}, Commit: after, Head: after + 1,
		Entries: []*raft.Log{{Index: after + 1, Term: term, Data: []byte("entry")}},
	}
}

func TestAppendsThatWaitAreJoinedAsFarAsTheyContinueEachOther(t *testing.T) {
	near, far := connect(t)
	sent := []Request{appending(2, 4), appending(2, 5), appending(2, 6), appending(2, 9), appending(3, 10), {Kind: Heartbeat, Term: 3}}
	for _, r := range sent {
		if err := near.WriteRequest(&r); err != nil {
			t.Fatal(err)
		}
	}
	for joined := 0; len(sent) > 0; {
		run, calls, err := far.ReadRun()
		want := sent[0]
		for _, next := range sent[1:calls] {
			want.Entries, want.Commit, want.Head = append(want.Entries, next.Entries...), next.Commit, next.Head
		}
		if joined = max(joined, calls); err != nil || !reflect.DeepEqual(run, want) || joined != 3 {
			t.Fatalf("%d calls came as %+v, %v", calls, run, err)
		}
		if err := far.WriteResponse(Response{OK: true, Last: run.End()}, calls); err != nil {
			t.Fatal(err)
		}
		for range calls {
			if reply, err := near.ReadResponse(); err != nil || reply != (Response{OK: true, Last: run.End()}) {
				t.Fatalf("the answer is %+v, %v", reply, err)
			}
		}
		sent = sent[calls:]
	}
}

func TestARequestOverTheLimitsIsRefused(t *testing.T) {
	for want, logs := range map[string][]*raft.Log{
		"entries in one request": slices.Repeat([]*raft.Log{{}}, MaxEntries+1),
		"an entry of":            {{Data: make([]byte, fsm.MaxEntrySize+1)}},
	} {
		near, far := connect(t)
		go func() { _ = near.WriteRequest(&Request{Kind: AppendEntries, Entries: logs}) }()
		if _, _, err := far.ReadRun(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
