// Package client is a Go client for ferry that carries on through failovers.
//
// It finds the leader among the addresses of a URL, and finds the next one when that is lost.
// It then subscribes again and resends what was not confirmed, which ferry stores only once.
// It speaks STOMP 1.2, so it also works with other brokers, though they may store a resend twice.
//
// A destination is /queue/NAME, /topic/NAME, /temp-queue/NAME or /temp-topic/NAME.
// A bare name is a queue. All methods are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/cluster/host"
)

var (
	// ErrClosed is the result of anything that is tried on a closed Client or Subscription.
	ErrClosed = errors.New("the client or subscription is closed")
	// ErrUnavailable says that no broker could be reached within the timeout or the allowed attempts.
	// A send that fails with it may or may not have been stored.
	ErrUnavailable = errors.New("no broker is available")
	// ErrConnectionLost says that an acknowledgement was not confirmed before the connection that
	// brought its message was lost. The message may come again, flagged as redelivered.
	ErrConnectionLost = errors.New("the connection was lost before the acknowledgement was confirmed")
)

// RefusedError is a broker's refusal. What it refused has not happened.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return "the broker refused: " + e.Reason }

// Options are a Client's settings. The zero value suits a broker without users.
type Options struct {
	User, Password string
	// ClientID owns durable subscriptions. Only one client at a time can have it.
	ClientID string
	// TLS is used for ssl:// addresses, and for addresses without a scheme. It may be nil.
	TLS *tls.Config
	// Window is how many sends may be unconfirmed before the next one waits. The default is 1024.
	Window int
	// HeartBeat is how often the broker must show life. After three times that long the Client
	// looks for another. The default is one second.
	HeartBeat time.Duration
	// Timeout stands in for the URL's timeout option. Zero waits as long as the context allows.
	Timeout time.Duration
	// Logger is told of lost connections. The default logs nothing.
	Logger *slog.Logger
	// Host is set only by ferry's own simulation.
	Host *host.Host
}

// Client is a connection to a cluster.
type Client struct {
	options      Options
	failover     failover
	producerID   string
	connectionID string
	window       chan struct{} // holds a token for each unconfirmed send
	wake         chan struct{} // tells the writer that the outbox is not empty
	stop         context.CancelFunc
	stopped      chan struct{} // closed once every goroutine has ended

	mu            sync.Mutex
	err           error // why nothing more is accepted
	link          *link // nil between connections
	lastID        uint64
	pending       map[uint64]*operation // by receipt
	outbox        [][]byte              // frames that link has yet to write
	subscriptions map[string]*Subscription
	unsureAcks    bool // AckNoWait was used on link
	encoder       encoder
}

// Dial connects to the leader, waiting for one if need be. The context only bounds that wait.
//
// The URL is one address, a comma list of them, or ActiveMQ's failover syntax:
//
//	failover:(tcp://a:61616,tcp://b:61616,tcp://c:61616)?timeout=30000
//
// An address is HOST:PORT, after tcp://, nio://, stomp://, ssl://, a combination such as
// stomp+ssl://, or nothing. These options are known, with times in milliseconds:
//
//	randomize                    try the addresses in random order (true)
//	initialReconnectDelay        the pause after the first round of addresses (10)
//	maxReconnectDelay            the longest pause (100)
//	useExponentialBackOff        lengthen the pause after each round (true)
//	backOffMultiplier            by this factor (2)
//	maxReconnectAttempts         rounds before the Client fails for good; -1 is no limit (-1)
//	startupMaxReconnectAttempts  the same for Dial alone
//	timeout                      how long a call waits while there is no connection; -1 is no limit (-1)
func Dial(ctx context.Context, url string, options Options) (*Client, error) {
	if options.Window < 0 || options.HeartBeat < 0 {
		return nil, errors.New("the options Window and HeartBeat cannot be negative")
	}
	if strings.ContainsAny(options.User+options.Password+options.ClientID, "\r\n\x00") {
		return nil, errors.New("STOMP cannot carry a user, password or client id with a line break or NUL in it")
	}
	options.HeartBeat = max(cmp.Or(options.HeartBeat, time.Second), time.Millisecond)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	failover, err := parseURL(url, &options)
	if err != nil {
		return nil, err
	}
	c := &Client{
		options:  options,
		failover: failover,
		// It ends up in message ids, which Java clients expect in this shape.
		producerID:    "ID:ferry-" + rand.Text() + ":1:1:1",
		connectionID:  "ID:ferry-" + rand.Text(),
		window:        make(chan struct{}, cmp.Or(options.Window, 1024)),
		wake:          make(chan struct{}, 1),
		stopped:       make(chan struct{}),
		pending:       map[uint64]*operation{},
		subscriptions: map[string]*Subscription{},
	}
	first, err := c.connectFirst(ctx)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.attach(first)
	go c.run(life, first)
	return c, nil
}

// Close waits until everything sent so far is confirmed or has failed, and disconnects. Messages
// that were not acknowledged go back to the broker. The Client is closed even if ctx ends first.
// ErrConnectionLost means that a recent AckNoWait may not have counted.
func (c *Client) Close(ctx context.Context) error {
	defer func() {
		c.stop()
		<-c.stopped
	}()
	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		return err
	}
	c.err = ErrClosed
	unconfirmed := c.pendingInOrder()
	c.mu.Unlock()

	var unavailable error
	for _, op := range unconfirmed {
		if err := op.Wait(ctx); ctx.Err() != nil && err != nil {
			return fmt.Errorf("closed before everything was confirmed: %w", err)
		} else if errors.Is(err, ErrUnavailable) {
			unavailable = err
		}
	}
	return cmp.Or(unavailable, c.disconnect(ctx))
}

func (c *Client) disconnect(ctx context.Context) error {
	c.mu.Lock()
	op := c.start(once, frame.New(frame.DISCONNECT, producerHeader, c.producerID))
	unsure := c.unsureAcks
	c.mu.Unlock()
	if err := op.Wait(ctx); unsure {
		return err
	}
	return nil // The broker holds nothing that depends on a proper goodbye.
}
