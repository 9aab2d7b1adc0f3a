// Package election replaces a lost leader sooner than Raft's timeouts would.
//
// A voter that has lost its leader asks all the others. If no leader answers, and a majority has lost
// it too and would vote for the asker, the asker campaigns at once. Nodes with better logs go first.
// This only decides when Raft holds an election; Raft alone decides who wins.
package election

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

const (
	// Heartbeats come every 100 to 200 ms. Those who are asked agree a little sooner than they would ask.
	silenceToAsk   = 900 * time.Millisecond
	silenceToAgree = 700 * time.Millisecond

	pollTimeout = 500 * time.Millisecond
	stragglers  = 50 * time.Millisecond  // how long to wait for more answers once a majority agrees
	stagger     = 100 * time.Millisecond // for each better candidate

	firstRetry   = 2 * time.Millisecond
	lastRetry    = 200 * time.Millisecond
	firstRespite = 250 * time.Millisecond // for a campaign to succeed; it doubles, in case disks are slow
	lastRespite  = 4 * time.Second
)

// Situation is how a node stands at one moment.
type Situation struct {
	Term        uint64
	Log         journal.Position
	Leading     bool
	Eligible    bool // a voter that may lead
	LastContact time.Time
}

// Host is what an Elector needs of its node.
type Host interface {
	Situation() Situation
	OtherVoters() []link.Peer
	MayVoteFor(candidate journal.Position) bool
	Campaign() error
}

type ballot struct {
	ID  string           `json:"id"`
	Log journal.Position `json:"log"`
}

type opinion struct {
	Leading bool `json:"leading"` // or is about to
	Agrees  bool `json:"agrees"`  // has no leader either, and would vote for the asker
	Better  bool `json:"better"`  // has no leader either, and should go first
}

// Elector watches one node's leader.
type Elector struct {
	id          string
	endpoint    *link.Endpoint
	host        Host
	lostAt      atomic.Pointer[time.Time]
	ledAt       atomic.Pointer[time.Time] // when it was last seen to lead
	lost        chan struct{}
	campaigning atomic.Bool
}

// New returns the elector of the node id.
func New(id string, endpoint *link.Endpoint, host Host) *Elector {
	e := &Elector{id: id, endpoint: endpoint, host: host, lost: make(chan struct{}, 1)}
	e.lostAt.Store(new(time.Time))
	e.ledAt.Store(new(time.Time))
	return e
}

// LeaderLost reports that the leader's connections have ended.
func (e *Elector) LeaderLost() {
	e.lostAt.Store(new(time.Now()))
	select {
	case e.lost <- struct{}{}:
	default:
	}
}

func (e *Elector) orphaned(s Situation, silence time.Duration) bool {
	// A leader that steps down for its heir has heard from no leader for long, until it has saved its vote.
	silent := time.Since(s.LastContact) >= silence && time.Since(*e.ledAt.Load()) >= silence
	return !s.Leading && (silent || e.lostAt.Load().After(s.LastContact))
}

func (e *Elector) answer(b ballot) opinion {
	s := e.host.Situation()
	order, campaigning := s.Log.Compare(b.Log), e.campaigning.Load()
	if !e.orphaned(s, silenceToAgree) || campaigning {
		// A worse log that campaigns beside a better one cannot win its vote, and would only depose it.
		return opinion{Leading: s.Leading || campaigning && order > 0}
	}
	return opinion{
		Agrees: order <= 0 && e.host.MayVoteFor(b.Log),
		Better: s.Eligible && cmp.Or(order, cmp.Compare(b.ID, e.id)) > 0,
	}
}

// Run answers and asks until ctx ends.
func (e *Elector) Run(ctx context.Context) {
	e.endpoint.Handle(link.Ballot, link.Answer(e.answer))
	for ctx.Err() == nil {
		s := e.host.Situation()
		switch {
		case s.Leading:
			e.ledAt.Store(new(time.Now()))
			e.pause(ctx, lastRetry)
		case !s.Eligible:
			e.pause(ctx, lastRetry)
		case e.orphaned(s, silenceToAsk):
			e.seekLeader(ctx)
		default:
			e.pause(ctx, silenceToAsk-min(time.Since(s.LastContact), time.Since(*e.ledAt.Load())))
		}
	}
}

func (e *Elector) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-e.lost:
	case <-ctx.Done():
	}
}

// seekLeader returns once the node has a leader, or is one.
func (e *Elector) seekLeader(ctx context.Context) {
	var agreedAt time.Time
	retry, respite := firstRetry, firstRespite
	for ; ctx.Err() == nil; retry = min(2*retry, lastRetry) {
		before := e.host.Situation()
		if !before.Eligible || !e.orphaned(before, silenceToAsk) {
			return
		}
		agreed, better := e.poll(ctx, ballot{e.id, before.Log})
		if !agreed {
			agreedAt = time.Time{}
		} else if agreedAt.IsZero() {
			agreedAt = time.Now()
		}
		if agreed && time.Since(agreedAt) >= time.Duration(better)*stagger && e.host.Situation() == before {
			e.campaign(ctx, respite)
			agreedAt, respite = time.Time{}, min(2*respite, lastRespite)
		} else {
			e.pause(ctx, retry)
		}
	}
}

func (e *Elector) campaign(ctx context.Context, respite time.Duration) {
	e.campaigning.Store(true)
	defer e.campaigning.Store(false)
	if e.host.Campaign() != nil {
		return
	}
	for end := time.Now().Add(respite); ctx.Err() == nil && time.Now().Before(end) && e.orphaned(e.host.Situation(), silenceToAsk); {
		e.pause(ctx, firstRespite/10)
	}
}

// poll dials every voter anew, the lost leader too: a dead one refuses at once, and a live one objects.
func (e *Elector) poll(ctx context.Context, b ballot) (agreed bool, better int) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	voters := e.host.OtherVoters()
	opinions := make(chan opinion, len(voters))
	for _, voter := range voters {
		asking.Go(func() {
			var o opinion
			_ = e.endpoint.Call(ctx, voter, link.Ballot, b, &o) // No answer is no support.
			opinions <- o
		})
	}
	missing := (len(voters) + 1) / 2
	for range voters {
		o := <-opinions
		if o.Leading {
			return false, 0
		}
		if o.Better {
			better++
		}
		if o.Agrees {
			if missing--; missing == 0 {
				defer time.AfterFunc(stragglers, cancel).Stop()
			}
		}
	}
	return missing <= 0, better
}
