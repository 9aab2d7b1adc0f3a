package openwire

import "github.com/ferrymq/ferry/transport/internal/openwire/codec"

// What the broker decides for a consumer, and has to tell its client.

// followPrefetch tells a client that its consumer has another prefetch than it asked for. It paces its acknowledgements by that.
func (l *login) followPrefetch(c *consumer) {
	if c.source == nil {
		return
	}
	given := c.source.Prefetch()
	c.lock.Lock()
	changed := c.prefetch != given
	c.prefetch = given
	c.lock.Unlock()
	if o := l.output; changed {
		l.session.Then(func() error { return o.write(&codec.ConsumerControl{Consumer: c.id, Prefetch: int32(given)}) })
	}
}

// abort returns what tells a client that its consumer was closed for being slow.
func (o *output) abort(c *consumer) func() error {
	return func() error { return o.write(&codec.ConsumerControl{Consumer: c.id, Close: true}) }
}
