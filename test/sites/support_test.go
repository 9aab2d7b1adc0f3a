//go:build external && linux

package sites

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
)

func TestMain(m *testing.M) { Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keepSending sends the numbers from 0 up to a queue. The result stops that, and checks that each arrives once and in order.
func keepSending(t *testing.T, s *Sites, queue string) (stopAndCheck func()) {
	c := Dial(t, s.Nodes()...)
	var stop atomic.Bool
	var sender errgroup.Group
	sent := 0
	sender.Go(func() error {
		for ; !stop.Load(); sent++ {
			if err := c.Send(t.Context(), queue, fmt.Append(nil, sent)); err != nil {
				return err
			}
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	return func() {
		t.Helper()
		stop.Store(true)
		must(t, sender.Wait())
		for i, m := range drain(t, c, queue) {
			if sent--; string(m.Body) != fmt.Sprint(i) {
				t.Fatalf("message %d is %q", i, m.Body)
			}
		}
		if sent != 0 {
			t.Fatalf("%d confirmed messages did not arrive", sent)
		}
	}
}

// drain takes all that waits in a queue.
func drain(t *testing.T, c *client.Client, queue string) (messages []*client.Message) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	must(t, c.Send(ctx, queue, []byte("end"), client.Priority(0)))
	subscription, err := c.Subscribe(ctx, queue)
	must(t, err)
	for {
		m, err := subscription.Receive(ctx)
		must(t, err)
		if string(m.Body) == "end" {
			must(t, errors.Join(m.Ack(ctx), subscription.Close(ctx)))
			return messages
		}
		m.AckNoWait()
		messages = append(messages, m)
	}
}

// awaitSites waits until the one site alone votes and serves, and all of the other are standbys in step.
func awaitSites(t *testing.T, main, standbys []*harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		status, err := Admin(main...).Status(t.Context())
		if err != nil || !status.Serving || len(status.Members) != len(main)+len(standbys) {
			return fmt.Errorf("%+v: %w", status.Members, cmp.Or(err, errors.New("it is not whole")))
		}
		for _, m := range status.Members {
			votes := slices.ContainsFunc(main, func(n *harness.Node) bool { return n.Name == m.Name })
			if m.Voter != votes || m.Standby == votes || !m.Ready {
				return fmt.Errorf("a member is %+v", m)
			}
		}
		return nil
	})
}
