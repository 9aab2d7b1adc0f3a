package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/endpoint"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// The wait between two attempts doubles from the first to the longest.
	firstRetry   = 50 * time.Millisecond
	longestRetry = 2 * time.Second
	// steady is how long a link has to last for its loss to be tried again at once.
	steady = 5 * time.Second
	// maxSilence is when a link counts as cut.
	maxSilence = 10 * time.Second
)

// dialler keeps the links of one configured bridge up.
type dialler struct {
	*term
	config  Config
	several bool // brokers, and so links
	stop    context.CancelFunc
}

func (t *term) dial(config Config) *dialler {
	brokers, _ := parseURL(config.URL) // Check has passed it.
	ctx, stop := context.WithCancel(t.ctx)
	d := &dialler{term: t, config: config, several: len(brokers) > 1, stop: stop}
	for _, addresses := range brokers {
		r := t.recordOfDialled(&config, addresses)
		t.running.Go(func() {
			defer t.forget(r)
			d.keepUp(ctx, addresses, r)
		})
	}
	return d
}

func (d *dialler) keepUp(ctx context.Context, addresses []endpoint.Address, r *record) {
	for pause := firstRetry; ; pause = min(2*pause, longestRetry) {
		began := time.Now()
		err := d.connect(ctx, addresses, r)
		select {
		case <-ctx.Done():
			return
		case <-d.broker.Done():
			return
		default:
		}
		if r.wentDown(err); time.Since(began) > steady {
			pause = firstRetry
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// connect runs a link to the first of the addresses that answers, and returns why it ended.
func (d *dialler) connect(ctx context.Context, addresses []endpoint.Address, r *record) error {
	tlsConfig, err := d.config.tlsConfig()
	if err != nil {
		return err
	}
	var failures []error
	for _, address := range addresses {
		conn, err := peer.Dial(ctx, d.host, address, tlsConfig, maxSilence, d.broker.Memory())
		if err == nil {
			defer func() { _ = conn.Close() }()
			defer conn.Input.Release()
			return d.runLink(ctx, conn, r)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (d *dialler) runLink(ctx context.Context, conn *peer.Conn, r *record) error {
	if conn.Broker.ID == d.broker.BrokerID() {
		return fmt.Errorf("%s is this cluster itself, or a copy that has its broker id", conn.RemoteAddr())
	}
	key := d.config.Name
	if d.several {
		key += "@" + lastingName(conn.Broker)
	}
	session, err := d.broker.OpenBridge(clientOf(key, conn), d.config.LocalUser)
	if err != nil {
		return err
	}
	l := d.newLink(conn, session, d.config.Options, r)
	l.forwards, l.receives = true, d.config.Duplex
	properties := d.config.properties(conn.Broker)
	properties["name"], properties["brokerName"] = d.config.Name, d.broker.Name()
	if d.config.Duplex && d.config.User != "" && !conn.Broker.Ferry {
		// ActiveMQ's end of a duplex bridge logs in at its own broker with these.
		properties["userName"], properties["password"] = d.config.User, d.config.Password
	}
	l.post(&codec.BrokerInfo{
		ID: &codec.BrokerID{Value: l.self}, Name: d.broker.Name(), NetworkConnection: true,
		Duplex: d.config.Duplex, NetworkProperties: properties.String(),
	})
	l.logIn(d.config.Name, d.config.User, d.config.Password)
	return l.run(ctx)
}

// lastingName names a broker across its restarts. ActiveMQ draws a new id at each.
func lastingName(b peer.Broker) string {
	if b.Ferry {
		return b.ID
	}
	return b.Name
}

func clientOf(key string, conn *peer.Conn) broker.Client {
	return broker.Client{Protocol: message.OpenWire, RemoteAddress: conn.RemoteAddr().String(), ClientID: key, Interrupt: conn.Interrupt, Streams: true}
}
