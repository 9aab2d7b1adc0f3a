package consume

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/settings"
)

// slowAfter is how long a consumer may be stuck before an advisory calls it slow, if its policy aborts none.
const slowAfter = time.Second

// pace watches a consumer whose policy minds slow ones. It samples, so that deliveries and acknowledgements cost nothing more.
type pace struct {
	policy   *policy.Policy
	alarm    commit.Alarm
	settled  uint64
	since    time.Time // when it was last seen to keep up
	reported bool
}

func (c *Consumer) watchPace(p *policy.Policy) {
	switch {
	case c.closed || c.Options.Browse || p.SlowConsumerTimeout.Value == 0 && p.Advisories.Value&advisory.SlowConsumer == 0:
		if c.pace != nil {
			c.hub.Term.Cancel(&c.pace.alarm)
			c.pace = nil
		}
	case c.pace == nil:
		c.pace = &pace{policy: p, since: time.Now()}
		c.checkPace()
	default:
		c.pace.policy = p
	}
}

func (c *Consumer) isStuck(when settings.Slowness) bool {
	switch when {
	case settings.SlowAlways:
		return true
	case settings.SlowWhenHolding:
		return c.unsettled.live > 0
	default:
		return c.unsettled.live > 0 && (!c.HasRoom() || c.live != nil && c.live.IsFull())
	}
}

func (c *Consumer) checkPace() {
	w, p := c.pace, c.pace.policy
	timeout := cmp.Or(p.SlowConsumerTimeout.Value, slowAfter)
	if settled := c.issued - uint64(c.unsettled.live); settled != w.settled || !c.isStuck(p.SlowConsumerWhen.Value) {
		w.settled, w.since, w.reported = settled, time.Now(), false
	}
	// It may have got stuck just before this look, so a whole interval is added.
	interval := max(timeout/8, 50*time.Millisecond)
	if time.Since(w.since) >= timeout+interval && !w.reported {
		w.reported = true
		if notices := &c.hub.Term.Notices; notices.Wants(p.Advisories.Value & advisory.SlowConsumer) {
			notices.Post(&notice.Notice{Kind: advisory.SlowConsumer, Subject: c}, 0)
		}
		if p.SlowConsumerTimeout.Value > 0 {
			c.abortSlow(p)
			return
		}
	}
	c.hub.Term.Schedule(&w.alarm, interval, c.checkPace)
}

// abortSlow closes the connection too where the protocol cannot say that only a consumer has closed.
func (c *Consumer) abortSlow(p *policy.Policy) {
	by, whole := c.Receiver.Caller, p.AbortSlowConnection.Value || c.Options.Aborted == nil
	c.hub.Term.Logger.Warn("aborting a slow consumer", "client", by.String(), "destination", c.Options.Destination.String(), "closes_connection", whole)
	if whole {
		by.Abort(refusal.LimitReached.Errorf("a consumer acknowledged nothing for %s, which is its slow_consumer_timeout", p.SlowConsumerTimeout.Value))
		return
	}
	c.Abandon(AllSeen)
	c.Receiver.Output.AddCall(c.Options.Aborted, 0)
}
