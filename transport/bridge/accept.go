package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// refusalPause lets a refused broker read why.
const refusalPause = time.Second

// Accept serves a connection on which another broker has introduced itself, and returns when it is over.
func (n *Network) Accept(conn *peer.Conn) {
	t := n.current()
	if t == nil {
		return
	}
	info, durables, err := awaitLogin(conn)
	if err != nil {
		conn.Logger.Warn("another broker did not log in", "broker", fmt.Sprintf("%.100s", conn.Broker.Name), "cause", err)
		return
	}
	if source := conn.Broker.Properties[intake.Property]; source != "" && conn.Refusal == nil {
		intake.Serve(t.broker, conn, info, t.hub.bridgesWith(source))
		return
	}
	session, err := t.admit(conn, info)
	if err != nil {
		conn.Logger.Warn("refused a bridge", "broker", fmt.Sprintf("%.100s", conn.Broker.Name), "user", fmt.Sprintf("%.100s", info.User), "cause", err)
		refuse(conn, err)
		return
	}
	name := cmp.Or(conn.Broker.Properties["name"], "NC")
	r := t.recordOfAccepted(session.Link(), name, conn)
	l := t.newLink(conn, session, optionsOf(conn.Broker), r)
	l.forwards, l.receives, l.peerLogin = l.options.Duplex, true, strings.Clone(info.ClientID)
	l.answer(info.Header)
	if l.forwards {
		// ActiveMQ passes this login on to its own broker, so it has said which one will do.
		l.logIn(name, conn.Broker.Properties["userName"], conn.Broker.Properties["password"])
	}
	if err = l.begin(); err == nil && durables != nil {
		err = l.serve(durables, nil)
	}
	if err == nil {
		err = l.run(t.ctx)
	} else {
		l.session.Close(nil)
	}
	if broker.CodeOf(err) != broker.Evicted { // or its successor has the record
		r.wentDown(err)
	}
}

// awaitLogin also returns the list of durable subscriptions that some versions of ActiveMQ send before it.
func awaitLogin(conn *peer.Conn) (login *codec.ConnectionInfo, durables *codec.BrokerSubscriptionInfo, err error) {
	conn.Input.Timeout = 0
	err = conn.SetReadDeadline(time.Now().Add(conn.Options.HandshakeTimeout))
	for err == nil && login == nil {
		var frame []byte
		var object codec.Object
		if frame, err = conn.ReadFrame(conn.Options.MaxHeaderSize); err == nil {
			object, err = conn.Terms.Decode(slices.Clone(frame))
		}
		switch object := object.(type) {
		case *codec.ConnectionInfo:
			login, err = object, conn.SetReadDeadline(time.Time{})
		case *codec.BrokerSubscriptionInfo:
			durables = object
		}
	}
	return login, durables, err
}

func (t *term) admit(conn *peer.Conn, info *codec.ConnectionInfo) (*broker.Bridge, error) {
	switch {
	case conn.Refusal != nil:
		return nil, conn.Refusal
	case conn.Broker.ID == "":
		return nil, errors.New("the other broker has no id")
	case conn.Broker.ID == t.broker.BrokerID():
		return nil, errors.New("a cluster cannot have a bridge to itself")
	}
	ctx, cancel := context.WithTimeout(t.ctx, conn.Options.HandshakeTimeout)
	defer cancel()
	client := clientOf(lastingName(conn.Broker)+"/"+cmp.Or(conn.Broker.Properties["name"], "NC"), conn)
	client.Credentials = conn.Credentials(strings.Clone(info.User), strings.Clone(info.Password))
	return t.broker.AcceptBridge(ctx, client)
}

func refuse(conn *peer.Conn, cause error) {
	frame, err := conn.Terms.Format.Append(nil, &codec.ConnectionError{Exception: peer.ExceptionFor(cause)})
	if err != nil || conn.SetDeadline(time.Now().Add(refusalPause)) != nil {
		return
	}
	if _, err := conn.Write(frame); err == nil {
		_, _ = io.Copy(io.Discard, conn) // ends with the pause
	}
}
