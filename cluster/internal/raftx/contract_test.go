package raftx

import (
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// Each of these tests states something that the library does and its documentation does not promise.
// If one fails after an update, look up in doc.go what ferry builds on it.

func TestTimeoutNowStartsAnElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		b.campaign()
		if len(b.votes) != 1 || b.votes[0].Term != 2 || !b.votes[0].LeadershipTransfer {
			t.Errorf("it asked for the votes %+v", b.votes)
		}
	})
}

func TestALaterTermMakesACandidateFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		b.campaign()
		if b.campaign(); len(b.votes) != 1 {
			t.Fatal("a candidate campaigns anew by itself, so the rumour is needless")
		}
		b.call(rumour(b.raft.CurrentTerm() + 1))
		if b.raft.State() != raft.Follower || !b.raft.LastContact().IsZero() {
			t.Errorf("it is a %v, with contact at %v", b.raft.State(), b.raft.LastContact())
		}
	})
}

func TestAVoteWithoutAnIDSkipsTheConfiguration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		request := &raft.RequestVoteRequest{RPCHeader: header("stranger"), Term: 5, LastLogTerm: 4, LastLogIndex: 9}
		if b.call(raft.RPC{Command: request}).OK {
			t.Fatal("an unknown member gets the vote anyway")
		}
		if request.ID = nil; !b.call(raft.RPC{Command: request}).OK {
			t.Error("it gets no vote without its id")
		}
		if vote, _ := b.Get([]byte(voteKey)); string(vote) != "stranger" {
			t.Errorf("the vote is saved for %q", vote)
		}
	})
}

func TestAZeroPrevLogIsNotChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		if !b.install(10) || !b.call(appendAfter(2, 10, 0, entries(2, 11, 11))).OK {
			t.Fatal("it does not follow")
		}
		if b.call(appendAfter(2, 10, 0, entries(2, 11, 12))).OK {
			t.Fatal("it finds the snapshot's last entry by itself")
		}
		if !b.call(appendAfter(0, 0, 0, entries(2, 11, 12))).OK || b.raft.LastIndex() != 12 {
			t.Errorf("its log ends at %d", b.raft.LastIndex())
		}
	})
}

func TestAFollowerCommitsAsFarAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		b.call(appendAfter(1, 1, 0, entries(1, 2, 3)))
		if b.call(appendAfter(1, 1, 3, nil)); b.raft.CommitIndex() != 3 {
			t.Errorf("it has committed up to %d", b.raft.CommitIndex())
		}
	})
}

func TestRaftRemembersTheLogThatASnapshotDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 19, voter("b")).start()
		b.install(10)
		if stored, _ := b.LastIndex(); stored != 0 || b.raft.LastIndex() != 20 {
			t.Fatalf("the log ends at %d, and Raft believes at %d", stored, b.raft.LastIndex())
		}
		b.must(b.StoreLog(&raft.Log{Index: 11, Type: raft.LogNoop}))
		b.must(b.StoreLog(&raft.Log{Index: 20, Type: raft.LogNoop}))
		if !b.call(appendAfter(0, 0, 0, entries(2, 11, 11))).OK || b.raft.LastIndex() != 11 {
			t.Errorf("after a conflict with an entry of term 0 it believes in %d", b.raft.LastIndex())
		}
	})
}

func TestOnlyALeadersOwnEntriesAreStamped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0).start()
		b.call(appendAfter(1, 1, 0, entries(2, 2, 2)))
		b.campaign()
		b.must(b.raft.Apply([]byte("own"), 0).Error())
		var received, own raft.Log
		b.must(errors.Join(b.GetLog(2, &received), b.GetLog(b.raft.LastIndex(), &own)))
		if !received.AppendedAt.IsZero() || own.AppendedAt.IsZero() {
			t.Errorf("a received entry has the time %v, and an own one %v", received.AppendedAt, own.AppendedAt)
		}
	})
}

func TestHeartbeatsAreAnsweredBesideTheMainLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b"))
		b.disk = make(chan struct{})
		defer close(b.disk)
		responses := make(chan raft.RPCResponse, 2)
		stuck, beat := appendAfter(1, 1, 0, entries(2, 2, 2)), appendAfter(0, 0, 0, nil)
		stuck.RespChan, beat.RespChan = responses, responses
		b.start().calls <- stuck
		synctest.Wait()
		if b.heartbeat(beat); len(responses) != 1 || !toResponse((<-responses).Response).OK || b.raft.LastContact().IsZero() {
			t.Error("the heartbeat is not answered when its handler returns")
		}
	})
}

func TestRaftBacksOffAfterFailedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, learner("b"))
		var calls atomic.Int64
		b.onAppend = func(*raft.AppendEntriesRequest, *raft.AppendEntriesResponse) error {
			calls.Add(1)
			return errBroken
		}
		b.start().campaign()
		time.Sleep(time.Minute)
		before := calls.Load()
		if time.Sleep(time.Minute); calls.Load()-before > 6 {
			t.Errorf("it tried %d times in a minute, so the transport need not retry", calls.Load()-before)
		}
	})
}

// behind makes a leader's only follower refuse until the leader has gone back to the start, and then take one request.
func (b *bare) behind() (after *atomic.Int64) {
	after = new(atomic.Int64)
	b.onAppend = func(a *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) error {
		if out.NoRetryBackoff = true; after.Load() > 0 {
			after.Add(1)
			return errFarBehind
		}
		if out.Success = a.PrevLogEntry == 0; out.Success {
			after.Add(1)
		}
		return nil
	}
	return after
}

func TestAFailureAfterASuccessOpensThePipeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 200, learner("b"))
		calls := b.behind()
		var pipelined atomic.Uint64
		b.pipeline = silentPipeline(func(a *raft.AppendEntriesRequest) { pipelined.CompareAndSwap(0, a.PrevLogEntry) })
		b.start().campaign()
		if time.Sleep(Timeout); calls.Load() != 2 || pipelined.Load() != rpc.MaxEntries {
			t.Errorf("after %d calls the pipeline began behind entry %d", calls.Load(), pipelined.Load())
		}
	})
}

func TestAPipelineGoesOnAfterTheEntriesItIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 200, learner("b"))
		b.behind()
		starts := make(chan uint64, 100)
		b.pipeline = silentPipeline(func(a *raft.AppendEntriesRequest) {
			if starts <- a.PrevLogEntry; a.PrevLogEntry == rpc.MaxEntries {
				a.Entries[0].Data, a.Entries = nil, entries(1, 150, 150)
			}
		})
		b.start().campaign()
		time.Sleep(Timeout)
		var first raft.Log
		b.must(b.GetLog(rpc.MaxEntries+1, &first))
		if <-starts; <-starts != 150 || first.Data == nil {
			t.Error("Raft does not go on from the request as it was left, or gave the pipeline the log's own entries")
		}
	})
}

func TestAVoteIsSavedTermFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		b.keys = nil
		if b.campaign(); !slices.Equal(b.keys, []string{termKey, voteTermKey, voteKey}) {
			t.Errorf("it saved %q", b.keys)
		}
	})
}

func TestASnapshotIsInstalledWithoutBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBare(t, 0, voter("b")).start()
		if !b.install(10) || !b.restored || b.raft.AppliedIndex() != 10 {
			t.Errorf("restored: %v, at index %d", b.restored, b.raft.AppliedIndex())
		}
	})
}

func TestRaftAdoptsAConfigurationFoundInTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		standby := membership.Member{Peer: link.Peer{ID: "b", Address: "[::1]:7616"}, Site: 1, Switches: 4}
		b := newBare(t, 7, standby).start()
		if got := membership.FromRaft(b.raft.GetConfiguration().Configuration()); !slices.Equal(got, membership.Members{standby, voter("a")}) {
			t.Errorf("the members are %+v", got)
		}
	})
}

func TestAFailedWriteIsReportedInsteadOfPanickingRaft(t *testing.T) {
	store, err := stable.Create(stable.Bolt, filepath.Join(t.TempDir(), "stable.db"), stable.Record{})
	if err != nil || store.Close() != nil {
		t.Fatal(err)
	}
	var failure error
	forRaft := stableStore{store: store, fail: func(err error) { failure = err }}
	if err := forRaft.SetUint64([]byte(termKey), 2); err != nil || failure == nil {
		t.Errorf("Raft got %v, and the node %v", err, failure)
	}
}
