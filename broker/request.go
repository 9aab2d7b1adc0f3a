package broker

import (
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/request"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

// answer carries out a request to one of the broker's own destinations.
func (s *Session) answer(m *message.Message) error {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.desk == nil {
		s.desk = &request.Desk{
			Operator: s.parts.For(s.inner), Session: s.inner, BrokerID: s.broker.BrokerID(), BrokerName: s.broker.Name(),
			Send: func(answer *message.Message, large *memory.Body) error {
				return s.publish(&publish.Send{By: s.inner.Caller, Message: answer, Large: large, AsItIs: true})
			},
		}
	}
	return public(s.desk.Answer(m))
}
