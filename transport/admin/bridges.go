package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// bridgesFor returns the bridges, with only the outboxes whose queues the user may know of.
func (s *Server) bridgesFor(user *access.User) []report.Bridge {
	if s.config.Bridges == nil {
		return nil
	}
	list := s.config.Bridges.Status()
	for i := range list {
		if b := &list[i]; !user.MayWatch() {
			b.Outboxes = slices.DeleteFunc(b.Outboxes, func(o report.Outbox) bool { return !user.MaySee(message.ParseDestination(o.Name)) })
			b.LastError = "" // It may name any destination.
		}
	}
	return list
}

func (s *Server) listBridges(r *request) (any, error) {
	return api.List[report.Bridge]{Items: append([]report.Bridge{}, s.bridgesFor(r.user)...)}, nil
}

func (s *Server) reclaimBridge(r *request) (any, error) {
	var ask api.Reclaim
	if err := r.decode(&ask); err != nil {
		return nil, err
	}
	b := s.leading()
	if b == nil {
		return nil, refuse(http.StatusServiceUnavailable, "this node is no longer the leader")
	}
	done, err := b.ReclaimOutboxes(r.Context(), r.user, ask.Link)
	if err == nil {
		s.log.Info("reclaimed the outboxes of a bridge", "link", ask.Link, "user", r.user.Name(), "returned", done.Returned, "discarded", done.Discarded)
	}
	return done, err
}

// why adds what the bridges have to do with a queue or topic.
func (s *Server) why(r *request) (any, error) {
	why, err := r.admin.Why(r.parameter("destination"))
	if err != nil || s.config.Bridges == nil || strings.HasPrefix(why.Name, "subscription://") {
		return why, err
	}
	if reasons := s.config.Bridges.Explain(message.ParseDestination(why.Name), r.user.MayWatch()); len(reasons) > 0 {
		why.Reasons = append(why.Reasons, reasons...)
	}
	return why, nil
}

// showBridges puts the bridges into the status, the console and the list of problems.
func (s *Server) showBridges() {
	if s.config.Bridges == nil {
		return
	}
	s.Watch(s.config.Bridges.Problems)
	s.Show(func(user *access.User) *report.Panel {
		panel := &report.Panel{Title: "Bridges", Columns: []string{"Link", "Broker", "Direction", "State", "Waiting", "Lag", "Sent", "Received", "Last error"}}
		for _, b := range s.bridgesFor(user) {
			lastError := b.LastError
			if lastError != "" {
				lastError = report.Span(time.Since(b.LastErrorAt)) + " ago: " + lastError
			}
			panel.Rows = append(panel.Rows, []string{
				b.Link, cmp.Or(b.Broker, b.Address), b.Direction(), string(b.State), strconv.FormatInt(b.Waiting, 10),
				report.Span(time.Duration(b.Lag) * time.Second), strconv.FormatInt(b.Sent, 10), strconv.FormatInt(b.Received, 10), lastError,
			})
		}
		if len(panel.Rows) == 0 {
			return nil
		}
		return panel
	})
}

// bridges adds the links of one name together, since a bridge's links have no names before they are up.
func (s *scrape) bridges(list []report.Bridge) {
	type sum struct {
		report.Bridge
		links, up float64
	}
	sums := map[string]*sum{}
	for _, b := range list {
		name := b.Link
		if b.Dialled {
			name = b.Name
		}
		if len(name) > maxLabelLength || !isPrintable(name) || sums[name] == nil && len(sums) >= maxLabelled {
			name = otherLabel
		}
		x := cmp.Or(sums[name], new(sum))
		sums[name] = x
		x.links, x.up, x.Lag = x.links+1, x.up+oneIf(b.State == report.BridgeUp), max(x.Lag, b.Lag)
		x.Waiting, x.Sent, x.Received, x.Duplicates = x.Waiting+b.Waiting, x.Sent+b.Sent, x.Received+b.Received, x.Duplicates+b.Duplicates
		if b.LastErrorAt.After(x.LastErrorAt) {
			x.LastErrorAt = b.LastErrorAt
		}
	}
	for name, x := range sums {
		s.add("bridge_up", "The share of a bridge's links that are connected.", x.up/x.links, "bridge", name)
		s.add("bridge_waiting_messages", "Messages in a bridge's outboxes.", float64(x.Waiting), "bridge", name)
		s.add("bridge_lag_seconds", "How long the oldest message has been in a bridge's outboxes.", x.Lag, "bridge", name)
		s.add("bridge_sent_total", "Messages that the other broker has confirmed.", float64(x.Sent), "bridge", name)
		s.add("bridge_received_total", "Messages stored from the other broker.", float64(x.Received), "bridge", name)
		s.add("bridge_duplicates_total", "Messages that the other broker sent again, and that were not stored again.", float64(x.Duplicates), "bridge", name)
		s.add("bridge_last_error_timestamp_seconds", "When a bridge last met an error, or 0.", float64(max(x.LastErrorAt.Unix(), 0)), "bridge", name)
	}
}
