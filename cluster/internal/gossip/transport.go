package gossip

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

const (
	maxPacketSize = 64 << 10
	queueLength   = 16
	patience      = 10 * time.Second // also how long an unused connection is kept
)

// Memberlist insists on an IP address for each node. This transport goes by names, and ignores it.
var nowhere = &net.TCPAddr{IP: net.IPv4zero, Port: 1}

var errNoName = errors.New("gossip needs a node's name")

// transport carries memberlist's packets and streams over the link.
type transport struct {
	ctx      context.Context //nolint:containedctx // Memberlist's calls carry none.
	endpoint *link.Endpoint
	running  *sync.WaitGroup
	packets  chan *memberlist.Packet
	streams  chan net.Conn

	mu     sync.Mutex
	queues map[string]chan []byte
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(ctx context.Context, endpoint *link.Endpoint, running *sync.WaitGroup) *transport {
	t := &transport{
		ctx: ctx, endpoint: endpoint, running: running, queues: map[string]chan []byte{},
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
	}
	endpoint.Handle(link.GossipPacket, t.receivePackets)
	endpoint.Handle(link.GossipStream, t.receiveStream)
	return t
}

func (t *transport) receivePackets(conn *link.Conn) {
	conn.SetPatience(2 * patience)
	for {
		data, err := conn.ReadFrame(maxPacketSize)
		if err != nil {
			return
		}
		select {
		case t.packets <- t.received(data):
		case <-conn.Closed():
			return
		}
	}
}

// received takes the lock that sending does. Memberlist reads at an ack what it wrote, unlocked,
// before the ping, and Go's memory model knows no order that passes through another process.
func (t *transport) received(data []byte) *memberlist.Packet {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &memberlist.Packet{Buf: data, From: nowhere, Timestamp: time.Now()}
}

func (t *transport) receiveStream(conn *link.Conn) {
	select {
	case t.streams <- conn:
		<-conn.Closed()
	case <-conn.Closed():
	}
}

// WriteToAddress never blocks. Like UDP, it drops what cannot be sent.
func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[to.Name]
	if queue == nil && t.ctx.Err() == nil {
		queue = make(chan []byte, queueLength)
		t.queues[to.Name] = queue
		t.running.Go(func() { t.sendPackets(to.Name, queue) })
	}
	select {
	case queue <- append([]byte(nil), packet...):
	default:
	}
	return time.Now(), nil
}

func (t *transport) sendPackets(name string, queue <-chan []byte) {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.queues, name)
	}()
	conn, err := t.endpoint.Dial(t.ctx, link.ParsePeer(name), link.GossipPacket)
	if err != nil {
		return
	}
	defer conn.Drop()
	conn.SetPatience(patience)
	for {
		select {
		case packet := <-queue:
			if conn.WriteFrame(packet) != nil {
				return
			}
		case <-time.After(patience):
			return
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.endpoint.DialWithin(t.ctx, timeout, link.ParsePeer(to.Name), link.GossipStream)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Shutdown only makes sure that no sender starts from now on: the context has ended.
func (t *transport) Shutdown() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.queues)
	return nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return nowhere.IP.To4(), nowhere.Port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet                 { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn                           { return t.streams }
func (t *transport) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errNoName }
func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNoName }
