package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// DescribeStranded returns a message of a superseded node, with all of its body, as a browser of its queue would have seen it.
func DescribeStranded(s *cluster.Stranded) (*report.Stored, error) {
	m := new(message.Message)
	if err := stored.Present(m, s.Payload, &s.Ref, &stored.Source{Role: s.Queue.Role, Destination: s.Queue.Destination, Filters: s.Queue.Filters}); err != nil {
		return nil, fmt.Errorf("message %d: %w", s.Ref.ID, err)
	}
	m.Body = slices.Concat(append([][]byte{m.Body}, s.Parts...)...)
	described := &report.Stored{
		ID: fmt.Sprint(uint64(s.Ref.ID)), State: report.StateWaiting, Deliveries: stored.Deliveries(&s.Ref), Message: m, BodySize: int64(len(m.Body)),
	}
	if s.Queue.Role == fsm.Schedule {
		described.State, described.Due = report.StateScheduled, time.UnixMilli(s.Ref.Deadline)
	}
	return described, nil
}
