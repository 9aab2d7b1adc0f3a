package bridge_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

var fuzzFormat = codec.Format{Version: codec.MaxVersion, Tight: true}

func framed(t testing.TB, dst []byte, objects ...codec.Object) []byte {
	for _, o := range objects {
		var err error
		if dst, err = fuzzFormat.Append(dst, o); err != nil {
			t.Fatal(err)
		}
	}
	return dst
}

// bridgeTalk is one of each thing that another broker says once it has logged in.
func bridgeTalk() []codec.Object {
	queue, temporary := message.ParseDestination("orders"), message.Destination{Kind: message.TempQueue, Name: "ID:far:1:1"}
	producer, path := codec.ProducerID{Connection: "far", Session: 1, Value: 1}, codec.PathOf([]string{"farther"})
	consumer := &codec.ConsumerInfo{ID: codec.ConsumerID{Connection: "far", Value: 1}, Destination: queue, Selector: "a = 1", BrokerPath: path}
	durable := &codec.ConsumerInfo{Destination: message.ParseDestination("topic://prices"), ClientID: "shop", SubscriptionName: "all"}
	announce := func(about codec.Object) codec.Object {
		return &codec.MessageDispatch{Message: &codec.Message{Kind: codec.TypeTextMessage, Destination: advisory.Consumers.Topic(queue), Extras: codec.Extras{Data: about}}}
	}
	return []codec.Object{
		&codec.ConsumerInfo{Destination: advisory.Consumers.Pattern(), Prefetch: 10},
		&codec.Message{
			Header: codec.Header{CommandID: 1, ResponseRequired: true}, Kind: codec.TypeTextMessage, Producer: producer, Destination: queue,
			ID: codec.MessageID{Producer: producer, Sequence: 1, BrokerSequence: 1}, Persistent: true, ReplyTo: temporary, Extras: codec.Extras{BrokerPath: path},
		},
		announce(consumer), announce(durable), announce(&codec.DestinationInfo{Destination: temporary, BrokerPath: path}),
		&codec.BrokerSubscriptionInfo{Subscriptions: []codec.Object{durable}},
		&codec.Response{CorrelationID: 1}, &codec.ExceptionResponse{}, &codec.KeepAliveInfo{},
		announce(&codec.RemoveInfo{ID: &consumer.ID}), announce(&codec.RemoveSubscriptionInfo{ClientID: "shop", Name: "all"}),
	}
}

// FuzzFrames has a broker dial in with any options, and send any frames. The link must end with its input, and the node must go on.
func FuzzFrames(f *testing.F) {
	quiet := slog.New(slog.DiscardHandler)
	node := solo.Start(f, func(c *broker.Config) { c.Logger = quiet })
	address := stomptest.Serve(f, node.Broker, func(c *transport.Config) { c.Logger = quiet }).Addresses()[0]
	offer, err := codec.Offer{Format: fuzzFormat}.Append(nil)
	if err != nil {
		f.Fatal(err)
	}
	const options = "name=far\nduplex=true\nnetworkTTL=3\nsyncDurableSubs=true\nuseVirtualDestSubs=true\nexcludedDestinations=queue\\://x\n"
	f.Add(options, framed(f, nil, bridgeTalk()...))
	for _, object := range bridgeTalk() {
		f.Add("duplex=true", framed(f, nil, object))
	}
	f.Fuzz(func(t *testing.T, options string, frames []byte) {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer conn.Close()
		must(t, errors.Join(conn.SetDeadline(time.Now().Add(harness.Patience)), conn.(*net.TCPConn).SetLinger(0)))
		_, _ = conn.Write(append(framed(t, offer[:len(offer):len(offer)],
			&codec.BrokerInfo{ID: &codec.BrokerID{Value: "far"}, Name: "far", NetworkConnection: true, Duplex: true, NetworkProperties: options},
			&codec.ConnectionInfo{ID: codec.ConnectionID{Value: "far"}, ClientID: "far"},
		), frames...))
		_ = conn.(*net.TCPConn).CloseWrite()
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the link outlives its input")
		}
		must(t, node.Cluster.Err())
	})
}
