package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/admin/internal/chart"
)

// charts is a node's copy of the cluster's charts. The leader draws them, and the others follow it.
type charts struct {
	chart.Store

	// These belong to the goroutine that samples.
	sampled   *broker.Broker
	sampledAt time.Time
	// These belong to the one that copies. A zero until asks for everything.
	source string
	until  uint32
}

// sample also keeps the broker's rates and states of health current.
func (s *Server) sample(context.Context) {
	c, b, now := &s.charts, s.leading(), time.Now()
	span := now.Sub(c.sampledAt)
	if b != c.sampled {
		span = watchInterval
	}
	if c.sampled, c.sampledAt = b, now; b != nil {
		c.Record(now, span, b.Survey())
	}
}

// copyCharts follows the leader. A node that has just become that asks all the others once, since it may have just started.
func (s *Server) copyCharts(ctx context.Context) {
	c, status := &s.charts, s.node.Status()
	if status.Leader == "" {
		return
	}
	sources := []string{status.Leader}
	if status.Leader != c.source {
		c.source, c.until = status.Leader, 0
		if status.Leader == status.Name {
			sources = s.otherMembers()
		}
	}
	for _, name := range slices.DeleteFunc(sources, func(name string) bool { return name == status.Name }) {
		var update chart.Update
		if s.peers.fetch(ctx, name, fmt.Sprint("charts?since=", c.until), &update) == nil {
			if c.Merge(update); name == status.Leader {
				c.until = update.Until
			}
		}
	}
}

func (s *Server) chartsSince(r *http.Request) any {
	since, _ := strconv.ParseUint(r.URL.Query().Get("since"), 10, 32)
	return s.charts.Since(uint32(since))
}

func (s *Server) chart(r *request) (any, error) {
	span, err := time.ParseDuration(cmp.Or(r.parameter("span"), "10m"))
	if err != nil || span <= 0 {
		return nil, refuse(http.StatusBadRequest, "the span %.30q is not a time such as 10m or 24h", r.parameter("span"))
	}
	name := r.parameter("destination")
	if name != chart.Total {
		if name, err = r.admin.Resolve(name); err != nil {
			return nil, err
		}
	} else if !r.user.MayWatch() {
		return nil, refuse(http.StatusForbidden, "user %q lacks the monitor right to all queues and topics, which the whole broker's chart needs", r.user.Name())
	}
	return s.charts.Read(name, span, time.Now()), nil
}
