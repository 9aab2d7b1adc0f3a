package bridge

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/internal/endpoint"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// keptDown is how long a broker that dialled, and has gone, is still listed.
	keptDown = time.Hour
	// logEvery paces the log of an error that repeats.
	logEvery = time.Minute
)

// record is what is known of a link, from one of its connections to the next.
type record struct {
	dialled                               bool
	logger                                *slog.Logger
	sent, received, duplicates, consumers counter

	mu       sync.Mutex
	status   report.Bridge
	options  Options
	loggedAt time.Time
}

type counter = atomic.Int64

func (t *term) recordOfDialled(config *Config, addresses []endpoint.Address) *record {
	var hosts []string
	for _, a := range addresses {
		hosts = append(hosts, a.HostPort)
	}
	r := &record{dialled: true, options: config.Options, logger: t.logger.With("bridge", config.Name), status: report.Bridge{
		Name: config.Name, Link: config.Name, Address: strings.Join(hosts, ","), Dialled: true,
		Sends: true, Receives: config.Duplex, State: report.BridgeConnecting, Since: time.Now(),
	}}
	t.recordsMu.Lock()
	defer t.recordsMu.Unlock()
	t.records[fmt.Sprintf("%p", r)] = r
	return r
}

func (t *term) forget(r *record) {
	t.recordsMu.Lock()
	defer t.recordsMu.Unlock()
	delete(t.records, fmt.Sprintf("%p", r))
}

func (t *term) recordOfAccepted(link, name string, conn *peer.Conn) *record {
	t.recordsMu.Lock()
	defer t.recordsMu.Unlock()
	for key, r := range t.records {
		if s := r.report(); !r.dialled && s.State == report.BridgeDown && time.Since(s.Since) > keptDown {
			delete(t.records, key)
		}
	}
	r := t.records[link]
	if r == nil {
		name = fmt.Sprintf("%.100s", name)
		r = &record{logger: t.logger.With("bridge", name), status: report.Bridge{Name: name, Link: link, State: report.BridgeConnecting}}
		t.records[link] = r
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Address = conn.RemoteAddr().String()
	return r
}

func (r *record) cameUp(l *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, other := &r.status, l.conn.Broker
	s.State, s.Since, s.Link, s.Sends, s.Receives = report.BridgeUp, time.Now(), l.session.Link(), l.forwards, l.receives
	s.Broker, s.BrokerID, s.Ferry, r.options = fmt.Sprintf("%.100s", other.Name), fmt.Sprintf("%.200s", other.ID), other.Ferry, l.options
	r.loggedAt = time.Time{}
	r.logger.Info("a bridge is up", "broker", s.Broker, "address", l.conn.RemoteAddr().String(), "duplex", l.options.Duplex)
}

func (r *record) wentDown(cause error) {
	r.consumers.Store(0)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.State != report.BridgeDown {
		r.status.State, r.status.Since, r.loggedAt = report.BridgeDown, time.Now(), time.Time{}
	}
	r.note("a bridge is down", cause)
}

// failed notes what has gone wrong without ending the link.
func (r *record) failed(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note("a bridge has met an error", cause)
}

func (r *record) note(event string, cause error) {
	r.status.LastError, r.status.LastErrorAt = strings.ReplaceAll(fmt.Sprintf("%.500v", cause), "\n", "; "), time.Now()
	if time.Since(r.loggedAt) > logEvery {
		r.loggedAt = time.Now()
		r.logger.Warn(event, "address", r.status.Address, "cause", r.status.LastError)
	}
}

func (r *record) report() report.Bridge {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.status
	s.Sent, s.Received, s.Duplicates, s.Consumers = r.sent.Load(), r.received.Load(), r.duplicates.Load(), r.consumers.Load()
	return s
}
