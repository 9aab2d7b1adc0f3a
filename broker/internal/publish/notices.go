package publish

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// arrivalKinds are the advisories that a message's arrival can cause.
const arrivalKinds = advisory.Topics | advisory.Delivered | advisory.NoConsumer

// announce posts the notices of a message that has been routed.
func (r *route) announce(m *message.Message, stage fsm.StageID) {
	p, queues, buffers := r.publisher, 0, 0
	for _, l := range r.legs {
		heard := l.live > buffers
		for _, q := range r.queues[queues:l.queues] {
			if heard = heard || q.Role == fsm.Subscription; q.Role == fsm.Plain {
				p.announceArrival(q.Destination, q.Policy, m, len(q.Attachments()) > 0, stage)
			}
		}
		queues, buffers = l.queues, l.live
		if l.destination.Kind != message.Topic || l.passedOn {
			continue
		}
		if p.Term.Notices.Wants(advisory.Topics) {
			p.Term.Notices.Post(&notice.Notice{Kind: advisory.Topics, About: l.destination.Clone()}, 0)
		}
		if p.Term.Notices.Wants(advisory.Delivered | advisory.NoConsumer) {
			p.announceArrival(l.destination, p.Settings.For(l.destination), m, heard, stage)
		}
	}
}

func (p *Publisher) announceArrival(d message.Destination, rules *policy.Policy, m *message.Message, heard bool, stage fsm.StageID) {
	for _, kind := range [...]advisory.Kinds{advisory.Delivered, advisory.NoConsumer} {
		if !p.Term.Notices.Wants(kind&rules.Advisories.Value) || kind == advisory.NoConsumer && (heard || m.Persistent) {
			continue
		}
		n, kept := notice.Notice{Kind: kind, About: d.Clone(), WithBody: rules.AdvisoryBody.Value || kind == advisory.NoConsumer}, *m
		if !n.WithBody || len(m.Body) > commit.MaxBlobSize {
			kept.Body = nil
		}
		kept.Destination = d
		n.Message = kept.Clone()
		p.Term.Notices.Post(&n, stage)
	}
}

// announceFull posts that a send has met a limit.
func (s *Send) announceFull(p *Publisher, o *dispatch.Obstacle) {
	for _, kind := range [...]advisory.Kinds{advisory.Full, advisory.FastProducer} {
		if d := s.Message.Destination; p.Term.Notices.Wants(kind) && (p.Settings.For(d).Advisories.Value|o.Policy.Advisories.Value)&kind != 0 {
			p.Term.Notices.Post(&notice.Notice{Kind: kind, About: d.Clone(), Subject: s.By, Message: (&message.Message{Producer: s.Message.Producer}).Clone()}, 0)
		}
	}
}

// Forward sends a message of the broker's own to the targets of the forwards from its topic, and reports whether the topic
// keeps it too. It waits for nothing: a target at a limit means that none gets it.
func (p *Publisher) Forward(m *message.Message) (kept bool) {
	table := p.Settings.Routing()
	if !table.CopiesFrom(m.Destination) {
		return true
	}
	r := p.newRoute()
	defer r.free()
	targets, kept := table.AppendTargets(nil, m.Destination, m)
	var err error
	for i := 0; i < len(targets) && err == nil; i++ {
		err = r.add(targets[i], m, nil)
	}
	header := m.AppendHeader(nil)
	size := len(header) + len(m.Body)
	if err != nil || r.checkSize() != nil || size > commit.MaxBlobSize || r.obstacle(int64(size), len(r.queues) > 0) != nil {
		p.Counters.Refused++
		return kept
	}
	if record := (fsm.Send{Priority: m.Priority, Routes: r.resolveRoutes(0, false, false)}); len(record.Routes) > 0 {
		p.Term.Record(r.size()+size).Send(&record, header, m.Body)
		p.Term.Hurry()
		for _, q := range r.queues {
			q.Expect(int64(size))
		}
	}
	r.publishLive(m, nil, p.Term.Last())
	return kept
}
