package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/fsm/message"
)

// Producer is a client's declared intent to send to a destination.
type Producer struct {
	ID          string
	Destination message.Destination
	Session     *Session
}

// OpenProducer keeps none of the memory it is given.
func (s *Session) OpenProducer(id string, d message.Destination) {
	if s.producers[id] != nil {
		return
	}
	if s.producers == nil {
		s.producers = map[string]*Producer{}
	}
	p := &Producer{strings.Clone(id), d.Clone(), s}
	s.producers[p.ID] = p
	s.directory.countProducer(p, 1)
}

// CloseProducer undoes OpenProducer, if that was called.
func (s *Session) CloseProducer(id string) {
	if p := s.producers[id]; p != nil {
		delete(s.producers, id)
		s.directory.countProducer(p, -1)
	}
}

// Producers returns the session's open producers, in no order.
func (s *Session) Producers() []*Producer { return slices.Collect(maps.Values(s.producers)) }

func (d *Directory) countProducer(p *Producer, change int) {
	for _, part := range p.Destination.Parts() {
		if d.producers[part] += change; d.producers[part] == 0 {
			delete(d.producers, part)
		}
	}
	if notices := &d.term.Notices; notices.Wants(advisory.Producers | advisory.Topics) {
		notices.Post(&notice.Notice{Kind: advisory.Producers, About: p.Destination, Subject: p, Ended: change < 0}, 0)
	}
}

// ProducerCount returns how many producers are open on a destination.
func (d *Directory) ProducerCount(on message.Destination) int { return d.producers[on] }

func (s *Session) announce() {
	if notices := &s.directory.term.Notices; notices.Wants(advisory.Connections) && s.listed {
		notices.Post(&notice.Notice{Kind: advisory.Connections, Subject: s, Ended: s.Closed()}, 0)
	}
}
