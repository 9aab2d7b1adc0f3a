package traffic

import (
	"context"
	"net"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/internal/history"
)

func withSession(ctx context.Context, conn net.Conn, work func(*amqp.Session) error) error {
	peer, err := amqp.NewConn(ctx, conn, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), HostName: "ferry"})
	if err != nil {
		return err
	}
	defer peer.Close()
	defer conn.Close() // first, as a client that crashes would
	session, err := peer.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	return work(session)
}

// sendByAMQP starts each connection by resending its last message, which only its duplicate id gives away.
func sendByAMQP() job {
	var m message
	next := func(c *client) {
		m = c.compose(history.Event{Queues: []string{"audit", "device"}, Priority: defaultPriority})
	}
	return func(ctx context.Context, c *client, conn net.Conn) error {
		if m.body == nil {
			next(c)
		}
		return withSession(ctx, conn, func(session *amqp.Session) error {
			sender, err := session.NewSender(ctx, "topic://events", nil)
			if err != nil {
				return err
			}
			for ; ; next(c) {
				err := sender.Send(ctx, &amqp.Message{
					Header: &amqp.MessageHeader{Durable: true, Priority: defaultPriority},
					Data:   [][]byte{m.body}, ApplicationProperties: map[string]any{"_AMQ_DUPL_ID": m.String()},
				}, nil)
				if err != nil {
					return err
				}
				if c.confirm(m); !c.rest(ctx) || c.oneIn(30) {
					return errWhim
				}
			}
		})
	}
}

// consumeByAMQP settles second, so that an acceptance which returns has been confirmed.
// It is exclusive, so that a new connection waits until the broker has noticed the end of the last.
func consumeByAMQP(ctx context.Context, c *client, conn net.Conn) error {
	c.note(history.Attaching, history.ID{}, "")
	return withSession(ctx, conn, func(session *amqp.Session) error {
		options := &amqp.ReceiverOptions{Credit: 10, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()}
		receiver, err := session.NewReceiver(ctx, c.name+"?consumer.exclusive=true", options)
		if err != nil {
			return err
		}
		for {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return err
			}
			id := c.deliver(m.GetData(), m.Header != nil && m.Header.DeliveryCount > 0)
			if c.oneIn(100) {
				return errWhim
			}
			c.note(history.Acking, id, "")
			if err := receiver.AcceptMessage(ctx, m); err != nil {
				return err
			}
			c.note(history.Acked, id, "")
		}
	})
}
