package caller

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Require refuses a caller who lacks a right to d. Reading a virtual topic's queue also takes the right to read the topic.
func (c *Caller) Require(right access.Right, d message.Destination) error {
	if right == access.Read {
		for _, b := range c.Settings.Routing().Bindings(d) {
			if err := c.Require(right, b.Topic); err != nil && !b.Rule.QueueRightSuffices {
				return err
			}
		}
	}
	if c.User.May(right, d) {
		return nil
	}
	text := fmt.Sprintf("user %.100q has no %s right to %.200q", c.UserName(), right, d)
	return &refusal.Error{Code: refusal.Forbidden, Text: text, Action: right.String(), Target: d.String()}
}

// RequireFilters refuses a caller who may not read all of a subscription's topics.
func (c *Caller) RequireFilters(filters []fsm.Filter) error {
	for _, f := range filters {
		if err := c.Require(access.Read, routing.Topic(f.Pattern)); err != nil {
			return err
		}
	}
	return nil
}

// CheckRead says whether the caller could subscribe to a name or pattern.
func (c *Caller) CheckRead(d message.Destination) error {
	return cmp.Or(routing.CheckPattern(d), c.Require(access.Read, d))
}

// SendableParts appends the destinations that d lists, if the caller may send to all of them.
func (c *Caller) SendableParts(parts []message.Destination, d message.Destination) ([]message.Destination, error) {
	parts, err := routing.AppendParts(parts, d)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if err := cmp.Or(routing.CheckName(part), c.Require(access.Write, part)); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// ActsFor reports whether the caller is that user, or runs the cluster.
func (c *Caller) ActsFor(user string) bool { return user == c.UserName() || c.User.MayOperate() }

// VouchFor makes sure that a message names no user but its sender, unless that is an operator, as in a
// migration. JMS clients leave the name on a message that they forward, so it is corrected where it can be.
func (c *Caller) VouchFor(m *message.Message) error {
	claimed := m.UserID
	for i := range m.Properties {
		if p := &m.Properties[i]; p.Name == message.UserIDProperty && p.Value.String() != c.UserName() {
			claimed = cmp.Or(p.Value.String(), claimed)
		}
	}
	switch {
	case claimed == "" || c.ActsFor(claimed):
	case m.Origin == message.AMQP: // whose properties nobody may change on the way
		return refusal.Forbidden.Errorf("user %.100q cannot send a message with the user id %.100q", c.UserName(), claimed)
	default:
		m.UserID = c.UserName()
		m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return p.Name == message.UserIDProperty })
	}
	return nil
}
