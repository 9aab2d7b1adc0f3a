package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// headStart is how long an address has to answer before the next is tried as well.
	// A frozen node accepts connections and then says nothing.
	headStart = 250 * time.Millisecond
	// refusalsToReconnect is how many refused logins end a Client that has been connected.
	// A busy new leader may refuse one that it would accept a moment later.
	refusalsToReconnect = 20
)

// search is one hunt for the leader.
type search struct {
	client   *Client
	attempts int // rounds of addresses; negative for no limit
	refusals int // that end the search
	results  chan result
	trying   []bool  // by address
	failures []error // the latest, by address
}

type result struct {
	index int
	link  *link
	err   error
}

func (c *Client) newSearch(attempts, refusals int) *search {
	n := len(c.failover.addresses)
	return &search{c, attempts, refusals, make(chan result, n), make([]bool, n), make([]error, n)}
}

func (c *Client) connectFirst(ctx context.Context) (*link, error) {
	if c.failover.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.failover.timeout, fmt.Errorf("gave up after %s", c.failover.timeout))
		defer cancel()
	}
	attempts := c.failover.startupAttempts
	if attempts == 0 {
		attempts = 1 // A first connection is no reconnection.
	}
	return c.newSearch(attempts, 1).run(ctx, 0)
}

// run tries the addresses in rounds, from the one with the index first.
func (s *search) run(parent context.Context, first int) (*link, error) {
	ctx, cancel := context.WithCancel(parent)
	var dialers sync.WaitGroup
	defer func() {
		cancel()
		dialers.Wait()
		close(s.results)
		for late := range s.results {
			if late.link != nil {
				late.link.close()
			}
		}
	}()
	var pause time.Duration
	for round := 0; round != s.attempts; round++ {
		if round > 0 {
			pause = s.client.failover.pause(pause)
			if l, err := s.await(ctx, pause, nil); l != nil || err != nil {
				return l, err
			}
		}
		for n := range s.trying {
			i := (first + n) % len(s.trying)
			if s.trying[i] {
				continue
			}
			s.trying[i] = true
			dialers.Go(func() {
				l, err := s.client.dial(ctx, i)
				s.results <- result{i, l, err}
			})
			if l, err := s.await(ctx, headStart, &s.trying[i]); l != nil || err != nil {
				return l, err
			}
		}
	}
	for i := range s.trying {
		if l, err := s.await(ctx, 2*loginTimeout, &s.trying[i]); l != nil || err != nil {
			return l, err
		}
	}
	return nil, s.unavailable(fmt.Errorf("gave up after %d attempts", s.attempts))
}

// await takes results for that long, or until *while is false. It returns what ends the search, if anything.
func (s *search) await(ctx context.Context, limit time.Duration, while *bool) (*link, error) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for while == nil || *while {
		select {
		case <-timer.C:
			return nil, nil
		case <-ctx.Done():
			return nil, s.unavailable(context.Cause(ctx))
		case r := <-s.results:
			s.trying[r.index] = false
			if r.err == nil {
				return r.link, nil
			}
			if ctx.Err() == nil {
				s.failures[r.index] = r.err
			}
			if isRefusal(r.err) {
				if s.refusals--; s.refusals == 0 {
					return nil, fmt.Errorf("%s: %w", s.client.failover.addresses[r.index].HostPort, r.err)
				}
			}
		}
	}
	return nil, nil
}

// isRefusal reports whether a broker was reached and trying again would not help.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*RefusedError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	return refused || untrusted || isOp && op.Op == "remote error" // That is how a TLS alert comes.
}

func (s *search) unavailable(cause error) error {
	var details []string
	for i, err := range s.failures {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		if err == nil {
			err = errors.New("no answer")
		}
		details = append(details, fmt.Sprintf("%s: %v", s.client.failover.addresses[i].HostPort, err))
	}
	return fmt.Errorf("%w: %w (%s)", ErrUnavailable, cause, strings.Join(details, "; "))
}
