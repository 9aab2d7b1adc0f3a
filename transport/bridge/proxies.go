package bridge

import (
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

// proxyGrace is how long a proxy from before a failover waits to be announced again.
const proxyGrace = time.Minute

// proxies are temporary destinations that stand in for the other broker's, and pass on all that they get.
type proxies struct {
	f    *forwarder
	open map[message.Destination]*stream
	// inherited are those of the link's last session, which hold the replies that it had yet to send.
	inherited []message.Destination
	since     time.Time
}

func (p *proxies) begin() {
	p.inherited, p.since = p.f.session.Temporaries(), time.Now()
	for _, d := range p.inherited {
		p.f.hub.setProxy(d, []string{p.f.conn.Broker.ID})
		p.open[d] = nil
	}
}

func (f *forwarder) addProxy(d message.Destination, path []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, ours := f.proxies.open[d]
	if s != nil || !f.options.Temporaries || !ours && !f.hub.setProxy(d, path) {
		return
	}
	if err := f.session.CreateTemporary(d); err != nil {
		f.hub.setProxy(d, nil)
		if broker.CodeOf(err) == broker.LimitReached { // Otherwise its owner has moved here.
			f.record.failed(err)
		}
		return
	}
	s = new(stream)
	s.consumer = f.subscribe(broker.Subscription{Destination: d, Prefetch: f.prefetch(), Context: s}, broker.MessageFilter{})
	f.proxies.open[d] = s
}

func (f *forwarder) removeProxy(d message.Destination) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proxies.remove(d)
}

func (p *proxies) remove(d message.Destination) {
	s, ours := p.open[d]
	if !ours {
		return
	}
	if s != nil {
		s.close()
	}
	_ = p.f.session.DeleteTemporary(d) // It fails only if the session is over, which takes the destination with it.
	delete(p.open, d)
	p.f.hub.setProxy(d, nil)
}

func (p *proxies) tick(now time.Time) {
	if len(p.inherited) == 0 || now.Sub(p.since) < proxyGrace {
		return
	}
	for _, d := range p.inherited {
		if p.open[d] == nil {
			p.remove(d)
		}
	}
	p.inherited = nil
}

// dropProxies is for the end of the link, whose session takes the destinations with it.
func (f *forwarder) dropProxies() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for d := range f.proxies.open {
		f.hub.setProxy(d, nil)
	}
}
