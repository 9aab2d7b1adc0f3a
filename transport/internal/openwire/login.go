package openwire

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

const (
	// refusalPause is how long a refused client has to hang up by itself.
	refusalPause = 2 * time.Second
	// logOutTimeout is how long a client that logs out may take to read what was sent before.
	logOutTimeout = 30 * time.Second
	// maxIDLength bounds the ids that are kept for each producer and consumer. Real ones hold a host name.
	maxIDLength = 1024
)

// login is what lasts from a client's ConnectionInfo to its RemoveInfo.
type login struct {
	id      string
	session *broker.Session
	output  *output
	pumped  chan struct{}
	members string // as last announced, under loginLock

	producers    map[key]*producer
	held         held.Sends[key] // by producer: one socket carries many sessions
	consumers    map[key]*consumer
	listeners    int // consumers that hear of temporary destinations
	transactions map[int64]*broker.Tx
	// refusedBegin is the limit that kept the last transaction from opening. Its client did not wait to hear of it.
	refusedBegin error
	recoverFrom  int // where the next list of prepared branches starts, if it cannot hold all
	replay       replay
	habits       habits
	// stuck names a transaction that failed on the same message as the one before it.
	stuck string
}

func (c *connection) logIn(info *codec.ConnectionInfo) error {
	if c.login != nil {
		if info.ID.Value == c.id { // a failover client may replay a request that it then retries
			return c.replier.answer(info.Header, nil)
		}
		return c.replier.answer(info.Header, refuse(broker.IllegalState, "this socket already carries a connection"))
	}
	session, err := c.connect(info)
	if err != nil {
		return c.refuseLogin(info, err)
	}
	l := &login{
		id: strings.Clone(info.ID.Value), session: session, pumped: make(chan struct{}),
		output:    newOutput(c.conn, c.format, c.broker.Limits().MaxMessageSize),
		producers: map[key]*producer{}, consumers: map[key]*consumer{}, transactions: map[int64]*broker.Tx{},
	}
	if info.FailoverReconnect {
		l.replay.start()
	}
	if info.FaultTolerant || info.FailoverReconnect {
		l.habits.sessions = c.habitNotes.enter(l.id)
	}
	l.held.Budget = c.conn.Memory.Input()
	c.replier = c.newReplier(session)
	c.setLogin(l)
	go func() {
		defer close(l.pumped)
		l.output.pump(session)
	}()
	c.announceMembers()
	return c.replier.answer(info.Header, nil)
}

func (c *connection) connect(info *codec.ConnectionInfo) (*broker.Session, error) {
	if info.ID.Value == "" || len(info.ID.Value) > maxIDLength {
		return nil, refuse(broker.Invalid, "a connection id must have 1 to %d bytes", maxIDLength)
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.conn.Options.HandshakeTimeout)
	defer cancel()
	return c.conn.Connect(ctx, c.broker, broker.Client{
		Protocol:      message.OpenWire,
		RemoteAddress: c.conn.RemoteAddr().String(),
		Credentials:   c.conn.Credentials(strings.Clone(info.User), strings.Clone(info.Password)),
		ClientID:      info.ClientID,
		ConnectionID:  info.ID.Value,
		Streams:       true,
		Interrupt:     c.conn.Interrupt,
	})
}

func (c *connection) setLogin(l *login) {
	c.loginLock.Lock()
	defer c.loginLock.Unlock()
	c.login = l
}

func (c *connection) refuseLogin(info *codec.ConnectionInfo, cause error) error {
	code := broker.CodeOf(cause)
	if code == broker.Unavailable {
		return cause
	}
	c.conn.Logger.Warn("refused an OpenWire login", "user", fmt.Sprintf("%.100s", info.User), "cause", cause)
	c.post(failureOf(info.Header, exceptionFor(cause)))
	switch {
	case info.FailoverReconnect: // nobody waits for the answer to a replayed request
		c.post(&codec.ConnectionError{Exception: exceptionFor(cause)})
	case code == broker.ClientIDInUse: // the application may try another
		return nil
	}
	c.dawdle()
	return errDone
}

// dawdle ignores a refused client for a moment. Hanging up at once would hide the refusal behind
// a broken connection, and make a failover client come straight back.
func (c *connection) dawdle() {
	if c.conn.SetReadDeadline(time.Now().Add(refusalPause)) == nil {
		_, _ = io.Copy(io.Discard, c.conn) // ends with the pause or the client's own hanging up
	}
}

// logOut leaves the socket open, because the client's close fails unless it can still send ShutdownInfo.
func (c *connection) logOut(command *codec.RemoveInfo) error {
	c.closeAll(func(key) bool { return true }, command.LastDelivered)
	c.held.Wait()
	var response []byte
	if command.ResponseRequired {
		response = c.replier.encode(&codec.Response{CorrelationID: command.CommandID})
	}
	stuck := time.AfterFunc(logOutTimeout, c.conn.Interrupt)
	defer stuck.Stop()
	c.closeSession(response, true)
	return nil
}

func (c *connection) closeSession(last []byte, loggedOut bool) {
	if c.habits.failover() {
		c.habitNotes.leave(c.session, c.id, loggedOut)
	}
	c.session.Close(last)
	for _, consumer := range c.consumers {
		consumer.stop()
	}
	c.held.Wait()
	<-c.pumped
	c.setLogin(nil)
}
