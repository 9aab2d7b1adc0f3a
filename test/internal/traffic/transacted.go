package traffic

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/ferrymq/ferry/test/internal/history"
)

// The steps of an OpenWire transaction.
const (
	begin = byte(iota)
	prepare
	commitOnePhase
	commitTwoPhase
	rollback
	end = byte(7)
)

// mover turns orders into invoices, in local transactions and in XA branches of one and of two phases.
// Like ActiveMQ's client it replays an unfinished one on its next socket, without the acknowledgements, and goes on with it.
type mover struct {
	openWire
	tx      string // as the history names it
	id      encoded
	written []command // that a replay repeats
	steps   []byte    // that are still to be answered
	asked   *command  // the first of them, once it has been written
}

func moveByOpenWire() job {
	var m mover
	return func(_ context.Context, c *client, conn net.Conn) error {
		m.logIn(c, conn)
		m.subscribe()
		if m.asked != nil && m.steps[0] == commitOnePhase {
			m.steps, m.asked = nil, nil // in doubt, and never repeated
		}
		if len(m.steps) > 0 {
			m.post(m.written...)
			m.finish()
		}
		m.startFlow()
		for taken := m.take(3); m.err == nil; taken = m.take(3) {
			if m.work(taken); !m.finish() && m.err == nil {
				return errors.New("a transaction was rolled back") // a new socket gets its messages again
			}
		}
		return m.err
	}
}

func (m *mover) step(step byte) command {
	return m.command(transactionInfo, step != begin, m.connectionID(), m.id, step)
}

func (m *mover) write(c command) {
	m.written = append(m.written, c)
	m.post(c)
}

func (m *mover) work(taken []dispatch) {
	number := m.sent.Load() + 1
	m.tx, m.written = fmt.Sprint("openwire", number), nil
	m.id = object(xaIDType, int32(1), []byte(m.tx), []byte{1})
	switch m.random.IntN(7) {
	case 0, 1:
		m.id, m.steps = object(localIDType, number, m.connectionID()), []byte{commitOnePhase}
	case 2, 3:
		m.steps = []byte{end, commitOnePhase}
	default:
		m.steps = []byte{end, prepare, commitTwoPhase}
	}
	if m.oneIn(30) {
		m.steps[len(m.steps)-1] = rollback
	}
	m.write(m.step(begin))
	invoice := m.compose(history.Event{Queues: []string{"invoices"}, Priority: defaultPriority, Tx: m.tx})
	m.write(m.send(invoice, "invoices", m.id, false))
	for _, d := range taken {
		m.note(history.Acking, d.ID, m.tx)
	}
	m.post(m.ack(standardAck, taken, m.id, null))
	if number%20 == 2 && m.err == nil { // so that even a short run has a replay that lacks its acknowledgement
		m.err = errWhim
	}
}

// finish takes the remaining steps, and reports whether the transaction is known to have committed.
func (m *mover) finish() (committed bool) {
	for len(m.steps) > 0 {
		step := m.steps[0]
		commits := step == commitOnePhase || step == commitTwoPhase
		if m.err == nil && m.oneIn(25) {
			m.err = errWhim
		}
		if m.err != nil {
			return false
		}
		if m.asked == nil {
			if commits {
				m.note(history.Committing, history.ID{}, m.tx)
			} else if step == prepare {
				m.note(history.Preparing, history.ID{}, m.tx)
			}
			m.asked = new(m.step(step))
			m.write(*m.asked)
		}
		outcome := m.await(*m.asked)
		if m.err != nil {
			return false
		}
		m.steps, m.asked = m.steps[1:], nil
		switch {
		case step == commitTwoPhase && outcome != nil:
			// A vote is a promise. The checker finds the transaction's message missing.
			m.note(history.Committed, history.ID{}, m.tx)
		case outcome != nil:
			m.steps = nil
		case commits:
			m.note(history.Committed, history.ID{}, m.tx)
			committed = true
		}
	}
	return committed
}
