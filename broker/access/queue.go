package access

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxGuessesPerLane = 64
	maxWaitingHosts   = 4096
)

// queue runs password checks on a share of the processors. Hosts take turns, and so do the
// accounts that one host is trying, so a flood delays little but itself.
type queue struct {
	maxCheckers int

	mu       sync.Mutex
	checkers int
	hosts    map[string]*source // with a check waiting or running
	turns    []*source          // with a check waiting, next first
}

// source is the checks of one host.
type source struct {
	host   string
	checks map[digest]*check // waiting or running; equal attempts share one
	lanes  []*lane           // next first
}

// lane is one host's waiting checks of one account. All unknown names share a lane.
type lane struct {
	account *password
	waiting []*check
}

type check struct {
	given  digest
	verify func() bool
	passed bool // written before done is closed
	done   chan struct{}
}

func newQueue() *queue {
	return &queue{maxCheckers: max(1, runtime.GOMAXPROCS(0)/2), hosts: map[string]*source{}}
}

func (q *queue) holds(host string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hosts[host] != nil
}

// run waits for verify's turn and outcome. A check whose client gave up still runs, so that its
// retry finds the password known.
func (q *queue) run(ctx context.Context, host string, account *password, given digest, verify func() bool) error {
	c := q.add(host, account, &check{given: given, verify: verify, done: make(chan struct{})})
	if c == nil {
		select {
		case <-time.After(refusalTime):
		case <-ctx.Done():
		}
		return ErrBusy
	}
	select {
	case <-c.done:
		if !c.passed {
			return ErrDenied
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// add returns the check to wait for, or nil if there is no room.
func (q *queue) add(host string, account *password, c *check) *check {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.hosts[host]
	if s == nil {
		if len(q.hosts) >= maxWaitingHosts {
			return nil
		}
		s = &source{host: host, checks: map[digest]*check{}}
		q.hosts[host] = s
	}
	if same := s.checks[c.given]; same != nil {
		return same
	}
	if len(s.lanes) == 0 {
		q.turns = append(q.turns, s)
	}
	l := s.lane(account)
	if len(l.waiting) >= maxGuessesPerLane {
		return nil
	}
	l.waiting = append(l.waiting, c)
	s.checks[c.given] = c
	if q.checkers < q.maxCheckers {
		q.checkers++
		go q.work()
	}
	return c
}

func (s *source) lane(account *password) *lane {
	if i := slices.IndexFunc(s.lanes, func(l *lane) bool { return l.account == account }); i >= 0 {
		return s.lanes[i]
	}
	l := &lane{account: account}
	s.lanes = append(s.lanes, l)
	return l
}

func (q *queue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.turns) > 0 {
		s, c := q.next()
		q.mu.Unlock()
		c.passed = c.verify()
		q.mu.Lock()
		if delete(s.checks, c.given); len(s.checks) == 0 {
			delete(q.hosts, s.host)
		}
		close(c.done)
	}
	q.checkers--
}

// next takes the check whose turn it is, and sends its lane and host to the back.
func (q *queue) next() (*source, *check) {
	s := q.turns[0]
	l := s.lanes[0]
	c := l.waiting[0]
	q.turns, s.lanes, l.waiting = q.turns[1:], s.lanes[1:], l.waiting[1:]
	if len(l.waiting) > 0 {
		s.lanes = append(s.lanes, l)
	}
	if len(s.lanes) > 0 {
		q.turns = append(q.turns, s)
	}
	return s, c
}
