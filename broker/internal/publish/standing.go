package publish

import (
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/fsm/message"
)

// A schedule that repeats goes on sending for its user, so it lasts only as long as that user may send.

// signSchedule notes who sends a repeating message. An older leader would show the note to consumers, so it waits for rules 2.
func (s *Send) signSchedule(p *Publisher) {
	m := s.Message
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return p.Name == schedule.UserProperty })
	if plan, _ := schedule.Of(m); plan.Recurs() && s.By.UserName() != "" && p.Term.Rules() >= 2 {
		m.Properties.Set(schedule.UserProperty, message.String(s.By.UserName()))
	}
}

// checkStanding says why a scheduled message may no longer be sent for the user who signed it, if so.
func (p *Publisher) checkStanding(m *message.Message, to message.Destination) error {
	signer, signed := m.Properties.Get(schedule.UserProperty)
	if !signed {
		return nil
	}
	if user, gone := p.Access.Find(signer.String()); gone || !user.May(access.Write, to) {
		return refusal.Forbidden.Errorf("user %.100q, who scheduled it, may no longer send to %.200q", signer.String(), to)
	}
	return nil
}
