package openwire

import "github.com/ferrymq/ferry/transport/internal/openwire/codec"

// habit is what a session has shown of how it acknowledges, which OpenWire never says.
// It only rises, so a session costs three notes at most. The values are stored.
type habit byte

const (
	// unsure has spoken of a message without consuming it.
	unsure habit = '1'
	// automatic acknowledges whatever its application has had. A client in CLIENT_ACKNOWLEDGE mode looks
	// the same, and does no harm: it forgets what it holds at a failover, and so suppresses none of that.
	automatic habit = '2'
	// deliberate has acknowledged individually or in a transaction, so its application may still hold a message.
	deliberate habit = '3'
)

// habits decides whether a repeat that a failover client suppresses has been processed.
type habits struct {
	// sessions is nil unless the client can fail over. It includes what earlier sockets have shown.
	sessions map[int64]habit
	// gaveBack says that a consumer has closed with messages. The client may remember one that its application never got.
	gaveBack bool
}

func (h *habits) failover() bool { return h.sessions != nil }

func habitOf(ack *codec.MessageAck) habit {
	switch {
	case ack.Kind == codec.IndividualAck || ack.Transaction.Kind != 0:
		return deliberate
	case ack.Kind == codec.StandardAck:
		return automatic
	default:
		return unsure
	}
}

// learnFrom sees an acknowledgement before it is carried out.
func (c *connection) learnFrom(ack *codec.MessageAck, by *consumer) {
	if !c.habits.failover() {
		return
	}
	known, shown := c.habits.sessions[by.id.Session], habitOf(ack)
	if by.browser { // it acknowledges automatically in any session
		shown = unsure
	}
	if is, _ := isSuppression(ack); is && c.lostItsFirstAck() {
		shown = automatic
	}
	if shown > known && (known != 0 || len(c.habits.sessions) < c.broker.Limits().MaxConsumers) {
		c.habits.sessions[by.id.Session] = shown
		c.habitNotes.set(c.session, c.id, by.id.Session, shown)
	}
}

// lostItsFirstAck reports whether a connection that has never spoken of a message, and sends none,
// wrote commands that did not arrive. An application that holds its first message writes nothing.
func (l *login) lostItsFirstAck() bool {
	return l.replay.skipped && len(l.habits.sessions) == 0 && len(l.producers) == 0
}

func (c *connection) forgetHabit(session int64) {
	if c.habits.sessions[session] != 0 {
		delete(c.habits.sessions, session)
		c.habitNotes.forget(c.session, c.id, session)
	}
}

// suppressesOnlyProcessed reports whether nothing but a lost acknowledgement can explain a repeat that the client knows.
func (l *login) suppressesOnlyProcessed(by *consumer) bool {
	return l.habits.sessions[by.id.Session] == automatic && l.replay.reconnected() && !l.replay.hasBranches && !l.habits.gaveBack
}
