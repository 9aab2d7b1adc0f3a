package broker

import "time"

// Lists keep their room so that steady traffic allocates nothing. After a burst that
// is hundreds of KiB, which a connection gives back here so that it is cheap to leave idle.

const (
	trimAfter = 5 * time.Second
	// smallRound is the most replies that leave nothing worth trimming.
	smallRound = 16
)

func (s *Session) trimLater() {
	if b := s.broker; !s.grown {
		s.grown, b.grown = true, append(b.grown, s)
		b.schedule(&b.trimmer, trimAfter, b.trim)
	}
}

func (b *Broker) trim() {
	for _, s := range b.grown {
		s.grown = false
		s.out.outputs.Trim()
		s.out.frames.Trim()
		s.out.calls.Trim()
		s.out.parcels.Trim()
		for c := range s.consumers {
			c.trim()
		}
	}
	b.grown = nil
}

func (c *Consumer) trim() {
	c.unsettled.list.Trim()
	if c.live != nil {
		for i := range c.live.waiting {
			c.live.waiting[i].Trim()
		}
	}
	for _, t := range c.takers {
		t.feed.queue.held.trim()
	}
}
