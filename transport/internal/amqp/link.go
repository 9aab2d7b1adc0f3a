package amqp

import (
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/destopt"
)

// link is an *inbound, on which the client sends, or an *outbound, on which it receives.
type link interface {
	base() *linkBase
	// open prepares the link and fills in the broker's terminus.
	open(request, reply *codec.Attach) error
	// start runs once the reply is on its way.
	start()
	flow(*codec.Flow)
	// release gives up what the link holds in the broker. It may be called again.
	release()
}

type linkBase struct {
	session   *session
	handle    uint32
	detached  bool // from our side; the handle stays in use until the client's detach arrives
	reportDue bool
	node      message.Destination // a dynamic node, which goes with the link
}

func (l *linkBase) base() *linkBase { return l }

func (s *session) attach(frame *codec.Frame) error {
	request, err := frame.Attach()
	switch {
	case err != nil:
		return malformed(err)
	case request.Handle >= maxLinks:
		return refusal(framingError, "handle %d is over handle-max, which is %d", request.Handle, maxLinks-1)
	case s.handles[request.Handle] != nil:
		return refusal(handleInUse, "handle %d already names a link", request.Handle)
	case s.links >= maxLinks:
		return refusal(limitExceeded, "the connection already has %d links", maxLinks)
	}
	base := linkBase{session: s, handle: request.Handle}
	var l link = &inbound{linkBase: base}
	if request.Role == codec.Receiver {
		l = &outbound{linkBase: base}
	}
	s.handles[request.Handle] = l
	s.links++

	reply := codec.Attach{
		Name: request.Name, Handle: request.Handle, Role: !request.Role,
		SenderMode: request.SenderMode, SettleSecond: request.SettleSecond,
	}
	err = l.open(&request, &reply)
	cause := explain(err)
	if err != nil && cause == nil {
		return err
	}
	encoded := reply.Append(nil, s.channel)
	if len(encoded) > s.peerFrameLimit {
		return refusal(frameSizeTooSmall, "the reply to attach takes %d bytes, over the max-frame-size of %d", len(encoded), s.peerFrameLimit)
	}
	s.client.Confirm(encoded)
	if cause != nil {
		s.fail(l, cause)
	} else {
		l.start()
	}
	return nil
}

// fail ends a link from our side.
func (s *session) fail(l link, cause *codec.Error) {
	if base := l.base(); !base.detached {
		l.release()
		base.deleteNode()
		detach := codec.Detach{Handle: base.handle, Closed: true, Error: cause}
		s.client.Confirm(detach.Append(nil, s.channel))
	}
}

func (s *session) detach(frame *codec.Frame) error {
	detach, err := frame.Detach()
	if err != nil {
		return malformed(err)
	}
	l := s.linkOf(detach.Handle)
	if l == nil {
		return nil
	}
	if _, sends := l.(*inbound); sends {
		s.awaitHeld()
	}
	delete(s.handles, detach.Handle)
	s.links--
	if l.base().detached {
		return nil
	}
	if receiver, ok := l.(*outbound); ok && s.isQpidJMS && detach.Error == nil {
		receiver.onlyPrefetched = true
	}
	l.release()
	l.base().deleteNode()
	if receiver, ok := l.(*outbound); ok && detach.Closed {
		err = receiver.unsubscribe()
	}
	if detach.Error = explain(err); err != nil && detach.Error == nil {
		return err
	}
	s.client.Confirm(detach.Append(nil, s.channel))
	return nil
}

var kindCapabilities = map[string]message.DestinationKind{
	"queue":           message.Queue,
	"topic":           message.Topic,
	"temporary-queue": message.TempQueue,
	"temporary-topic": message.TempTopic,
}

// kindOf returns the kind of node that a terminus asks for by its capabilities.
func kindOf(t *codec.Terminus) message.DestinationKind {
	if i := slices.IndexFunc(t.Capabilities, func(name string) bool { return kindCapabilities[name] != 0 }); i >= 0 {
		return kindCapabilities[t.Capabilities[i]]
	}
	return message.Queue
}

// resolve returns the node that a terminus names. A dynamic one is made, and its address is filled in.
func (l *linkBase) resolve(t *codec.Terminus) (message.Destination, error) {
	if len(t.Address) > maxNameLength {
		return message.Destination{}, refusal(invalidField, "the address is over the limit of %d bytes", maxNameLength)
	}
	if !t.Dynamic {
		address, _ := destopt.Cut(t.Address)
		return codec.ParseAddress(address, kindOf(t)).Clone(), nil
	}
	c := l.session.connection
	c.lastNumber++
	node := message.Destination{Kind: message.TempQueue, Name: c.client.ID() + ":" + strconv.FormatUint(c.lastNumber, 10)}
	if kindOf(t).IsTopic() {
		node.Kind = message.TempTopic
	}
	if err := c.client.CreateTemporary(node); err != nil {
		return node, err
	}
	l.node, t.Address = node, node.String()
	return node, nil
}

func (l *linkBase) deleteNode() {
	if l.node.IsZero() {
		return
	}
	// A node that still has consumers stays, and goes with the connection.
	if err := l.session.client.DeleteTemporary(l.node); err != nil && broker.CodeOf(err) != broker.InUse {
		l.session.conn.Logger.Debug("could not delete a dynamic node", "node", l.node, "error", err)
	}
	l.node = message.Destination{}
}
