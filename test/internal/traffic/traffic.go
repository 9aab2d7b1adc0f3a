// Package traffic keeps a cluster busy through STOMP, OpenWire, AMQP, MQTT and ferry's own client, and records a history.
//
// Beside the flows that a test picks, there are always probes, and a queue that is filled at the start and read at the very end.
// Every client also drops its connection now and then, with work unfinished.
package traffic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/test/internal/history"
)

const (
	// silence is how long a client waits for an answer before it tries another node.
	silence = 2 * time.Second

	deadLetters     = "ActiveMQ.DLQ"
	defaultPriority = 4
	largeBody       = 600 << 10 // spans two entries

	// ColdMessages is how many messages stay stored from the start to the drain.
	ColdMessages = 200

	// poisonEvery is the share of messages that crash the consumer of the queue "risky".
	poisonEvery = 25
)

var errWhim = errors.New("the client drops its connection on purpose")

// Options says what the clients do, and where.
type Options struct {
	Addresses []string
	Far       []string // of the cluster beyond the bridge
	Flows     []Flow
	History   *history.Recorder
	Seed      uint64
	Pace      time.Duration // each producer's mean pause
	Host      *host.Host    // nil outside the simulation
}

// Traffic is the clients of one cluster.
type Traffic struct {
	options Options
	history *history.Recorder

	producers, consumers crew
	senders              []*client
	probes               atomic.Int64
	draining             atomic.Bool
}

// crew is clients that stop together.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) employ(member *client, work job) {
	c.running.Go(func() { _ = member.retry(c.ctx, work) }) // It ends with its crew.
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// Start returns once the subscriptions and the cold messages exist.
func Start(ctx context.Context, options Options) (*Traffic, error) {
	t := &Traffic{options: options, history: options.History}
	err := t.client("cold").retry(ctx, sendCold())
	if slices.Contains(options.Flows, Topic) {
		err = errors.Join(err, t.client("audit").retry(ctx, createDurable), t.client("device").retry(ctx, createSession))
	}
	if err != nil {
		return nil, err
	}
	t.producers.ctx, t.producers.cancel = context.WithCancel(context.Background())
	t.consumers.ctx, t.consumers.cancel = context.WithCancel(context.Background())
	t.consume("misc", consumeQueue)
	for _, flow := range options.Flows {
		t.start(flow)
	}
	return t, nil
}

func (t *Traffic) produce(stream string, work job) *client {
	c := t.client(stream)
	t.senders = append(t.senders, c)
	t.producers.employ(c, work)
	return c
}

func (t *Traffic) consume(queue string, work job) { t.consumers.employ(t.client(queue), work) }

// Progress returns a check that passes once every producer has had a new send confirmed.
func (t *Traffic) Progress() func() error {
	var before []int64
	for _, c := range t.senders {
		before = append(before, c.sent.Load())
	}
	return func() error {
		for i, c := range t.senders {
			if c.confirmed.Load() <= before[i] {
				return fmt.Errorf("the %s producer gets no confirmation; its last error: %v", c.name, c.lastError.Load())
			}
		}
		return nil
	}
}

// Deliveries returns a check that passes once all that is confirmed now has reached its consumers, apart from those that lag on purpose.
func (t *Traffic) Deliveries() func() error {
	return history.Awaited(t.history, func(queue string) bool { return !slices.Contains(lagging, queue) })
}

// Probe offers a new message to all nodes at once, and returns when one confirms it.
func (t *Traffic) Probe(ctx context.Context) error {
	c := t.client(fmt.Sprint("probe", t.probes.Add(1)))
	m := c.compose(history.Event{Queues: []string{"misc"}, Priority: defaultPriority})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var attempts sync.WaitGroup
	for _, address := range t.options.Addresses {
		attempts.Go(func() {
			for c.offer(ctx, address, m) != nil && c.awaitRedial(ctx) {
			}
			cancel()
		})
	}
	if attempts.Wait(); c.confirmed.Load() == 0 {
		return errors.New("no node confirms a send")
	}
	return nil
}

// Drain stops the producers, and has the consumers take everything.
func (t *Traffic) Drain() {
	t.producers.stop()
	t.draining.Store(true)
	t.consume("cold", consumeQueue)
}

// Stop ends all clients.
func (t *Traffic) Stop() {
	t.producers.stop()
	t.consumers.stop()
}

// job is what a client does on one connection. It returns nil only if it is done for good.
type job func(ctx context.Context, c *client, conn net.Conn) error

// client is a producer, named after its stream, or a consumer, named after its queue unless it shares that.
type client struct {
	*Traffic
	name            string
	queue           string
	connection      string // the present one, if it shares its queue
	addresses       []string
	random          *rand.Rand
	sent, confirmed atomic.Int64 // the highest numbers
	lastError       atomic.Value
}

func (t *Traffic) client(name string) *client {
	hash := fnv.New64()
	hash.Write([]byte(name))
	return &client{Traffic: t, name: name, queue: name, addresses: t.options.Addresses, random: rand.New(rand.NewPCG(t.options.Seed, hash.Sum64()))}
}

// retry takes a job from node to node, in no order, so that deposed leaders get their turn too.
func (c *client) retry(ctx context.Context, work job) error {
	for {
		var err error
		for _, i := range c.random.Perm(len(c.addresses)) {
			if err = c.connect(ctx, c.addresses[i], work); err == nil {
				return nil
			}
		}
		if !c.awaitRedial(ctx) {
			return fmt.Errorf("client %s: %v", c.name, c.lastError.Load())
		}
	}
}

func (c *client) connect(ctx context.Context, address string, work job) error {
	dialling, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	conn, err := c.options.Host.Dial(dialling, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = work(ctx, c, impatient{conn}); err != nil {
		c.lastError.Store(err.Error())
	}
	return err
}

// impatient is a connection that fails after a silence.
type impatient struct{ net.Conn }

func (c impatient) Read(b []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silence))
	return c.Conn.Read(b)
}

func (c impatient) Write(b []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(silence))
	return c.Conn.Write(b)
}

func (c *client) oneIn(n int) bool { return !c.draining.Load() && c.random.IntN(n) == 0 }

func (c *client) rest(ctx context.Context) bool {
	return sleep(ctx, time.Duration(c.random.Int64N(int64(2*c.options.Pace))))
}

func (c *client) awaitRedial(ctx context.Context) bool { return sleep(ctx, c.options.Pace/2) }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

type message struct {
	history.ID
	body  []byte
	group string
}

// Label is how a message's body starts.
func Label(id history.ID) []byte { return fmt.Appendf(nil, "<%s>", id) }

func sum(body []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(body)), 16) }

// compose makes the stream's next message, and records that it is being sent.
func (c *client) compose(e history.Event) message {
	id := history.ID{Stream: c.name, Number: int(c.sent.Add(1))}
	size := 1 << c.random.IntN(13)
	if c.oneIn(1000) {
		size = largeBody
	}
	body := Label(id)
	for len(body) < size {
		body = strconv.AppendUint(body, c.random.Uint64(), 36)
	}
	e.Kind, e.Message, e.Sum = history.Sending, id, sum(body)
	c.history.Record(e)
	return message{id, body, e.Group}
}

func (c *client) confirm(m message) {
	c.history.Record(history.Event{Kind: history.Confirmed, Message: m.ID})
	c.confirmed.Store(int64(m.Number))
}

// Identify gives a body without a label an id that nobody sent.
func Identify(body []byte) history.ID {
	label, _, _ := bytes.Cut(bytes.TrimPrefix(body, []byte("<")), []byte(">"))
	stream, digits, _ := bytes.Cut(label, []byte("#"))
	number, _ := strconv.Atoi(string(digits))
	return history.ID{Stream: string(stream), Number: number}
}

// deliver records a delivery.
func (c *client) deliver(body []byte, redelivered bool) history.ID {
	id := Identify(body)
	c.history.Record(history.Event{Kind: history.Delivered, Queue: c.queue, Connection: c.connection, Message: id, Sum: sum(body), Redelivered: redelivered})
	return id
}

// note records a consumer's step.
func (c *client) note(kind history.Kind, id history.ID, tx string) {
	c.history.Record(history.Event{Kind: kind, Queue: c.queue, Connection: c.connection, Message: id, Tx: tx})
}
