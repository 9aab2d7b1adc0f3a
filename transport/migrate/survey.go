package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/transport/internal/intake"
)

// survey finds out what the source has.
func (m *migration) survey(ctx context.Context) (err error) {
	h := &m.holdings
	if err := m.listQueues(); err != nil {
		return err
	}
	if _, err := m.choice.ofQueues(h.queues); err != nil {
		return err
	}
	var flow intake.Flow
	h.subscriptions, flow, err = listSubscriptions(ctx, m.From, m.targetID)
	if m.source.Broker.Ferry && err == nil {
		m.bridged, m.returns = flow&intake.Outward != 0, flow&intake.Inward != 0
	}
	failures := []error{m.unlessRefused("its durable subscriptions", err)}
	h.consumers, err = m.source.consumers()
	failures = append(failures, m.unlessRefused("its consumers", err))
	h.clients, err = m.source.clients()
	failures = append(failures, m.unlessRefused("who is connected to it", err))
	h.temporaries, err = m.source.destinations(advisory.TempQueues)
	failures = append(failures, m.unlessRefused("its temporary queues", err))
	h.branches, err = m.source.preparedBranches()
	failures = append(failures, m.unlessRefused("its prepared XA branches", err))
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if _, err := m.choice.ofSubscriptions(h.subscriptions); err != nil {
		return err
	}
	if len(h.queues) == 0 && !m.source.Broker.Ferry {
		m.note("ActiveMQ announced no queues. If it runs with advisorySupport=\"false\", name each queue.")
	}
	m.noteNames("Temporary queues are not moved", h.temporaries)
	m.noteNames("Prepared XA branches are not moved, so let their transaction manager finish them and migrate again", m.branchNames())
	return nil
}

func (m *migration) listQueues() (err error) {
	m.holdings.queues, err = m.source.destinations(advisory.Queues)
	if err != nil && (!isRefusal(err) || m.choice.everything) {
		return fmt.Errorf("cannot list %s's queues: %w", m.source.kind(), err)
	}
	return nil
}

// unlessRefused is for questions that the user may lack the right to ask.
func (m *migration) unlessRefused(about string, err error) error {
	if !isRefusal(err) && !errors.Is(err, errUnlisted) {
		return err
	}
	text := fmt.Sprintf("%s did not tell of %s: %v", m.source.kind(), about, err)
	m.holdings.unknown = append(m.holdings.unknown, text)
	m.note("%s.", text)
	return nil
}

func (m *migration) branchNames() (names []string) {
	for _, id := range m.holdings.branches {
		names = append(names, id.Branch())
	}
	return names
}

// isBridge knows a bridge by the client id that ActiveMQ or ferry gives it.
func (c *client) isBridge() bool {
	return strings.HasPrefix(c.id, "bridge:") || strings.Contains(c.id, "_inbound_") || strings.Contains(c.id, "_outbound")
}

func (c *client) String() string {
	text := fmt.Sprintf("%s at %s", cmp.Or(c.id, "a client"), cmp.Or(c.address, "an unknown address"))
	if c.user != "" {
		text += ", user " + c.user
	}
	return text
}

// judge says what keeps the source from being switched off.
func (m *migration) judge() {
	r, h := &m.report, &m.holdings
	obstacle := func(format string, names []string) {
		if len(names) > 0 {
			r.Obstacles = append(r.Obstacles, fmt.Sprintf(format, listed(names)))
		}
	}
	var applications, bridges, holding []string
	for _, c := range h.clients {
		switch {
		case !c.isBridge():
			applications = append(applications, cmp.Or(c.id, c.address))
			r.Connections = append(r.Connections, c.String())
		case m.isBridgeToTarget(&c):
			r.Connections = append(r.Connections, "the bridge with "+r.Target+": "+c.String())
		default:
			bridges = append(bridges, c.id)
			r.Connections = append(r.Connections, "a bridge: "+c.String())
		}
	}
	slices.Sort(r.Connections)
	for _, q := range r.Queues {
		if q.Messages > 0 {
			holding = append(holding, q.Name)
		}
	}
	obstacle("Applications are connected to it: %s", applications)
	obstacle("Other brokers have bridges with it: %s", bridges)
	obstacle("It still holds messages: %s", holding)
	obstacle("It has prepared XA branches: %s", m.branchNames())
	r.Obstacles = append(append(r.Obstacles, r.Left...), h.unknown...)
	if !m.choice.everything {
		r.Obstacles = append(r.Obstacles, "Only what was named has been looked at")
	}
}

func (m *migration) isBridgeToTarget(c *client) bool {
	if !m.bridged && !m.returns {
		return false
	}
	if !m.source.Broker.Ferry {
		return strings.Contains(c.id, "_"+m.targetName+"_")
	}
	// The id of a bridge that ferry has dialled does not say where it leads, but its address does.
	return strings.Contains(c.id, m.targetName+"/") || strings.Contains(c.id, m.targetID) || c.address != "" && strings.Contains(c.address, m.target.address())
}
