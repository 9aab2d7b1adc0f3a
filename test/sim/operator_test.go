package sim

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/internal/traffic"
)

// operator moves messages and pauses a queue, on every node that believes it leads. Only the checker judges the results.
type operator struct {
	pausing atomic.Bool
	cancel  context.CancelFunc
	working sync.WaitGroup
}

func (r *run) startOperator() *operator {
	ctx, cancel := context.WithCancel(r.ctx)
	o := &operator{cancel: cancel}
	o.pausing.Store(true)
	for _, n := range r.near.members {
		o.working.Go(func() {
			for turn := 0; ctx.Err() == nil; turn++ {
				if t := n.term(); t != nil {
					o.act(ctx, t.broker.Admin(nil), r.flows, turn)
				}
				time.Sleep(r.pace)
			}
		})
	}
	return o
}

func (o *operator) act(ctx context.Context, admin *broker.Admin, flows []traffic.Flow, turn int) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if slices.Contains(flows, traffic.Moves) {
		_, _ = admin.Move(ctx, report.Selection{Destination: traffic.ParkedQueue}, traffic.MovedQueue, nil)
	}
	if slices.Contains(flows, traffic.Groups) {
		_ = admin.SetPaused(ctx, traffic.PausedQueue, turn%4 == 0 && o.pausing.Load())
	}
}

func (o *operator) stop() {
	o.cancel()
	o.working.Wait()
}
