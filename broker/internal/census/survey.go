package census

import (
	"slices"

	"github.com/ferrymq/ferry/broker/report"
)

const (
	firstSpan = 1000      // milliseconds
	tallyLife = 3_600_000 // of a topic that is neither published nor subscribed to
)

// flow turns two counters into rates over the last few surveys.
type flow struct {
	in, out uint64
	recent  [3]struct{ in, out, span uint32 }
}

func (f *flow) observe(totalIn, totalOut uint64, span int64) (in, out uint64) {
	in, out = totalIn-min(f.in, totalIn), totalOut-min(f.out, totalOut)
	copy(f.recent[1:], f.recent[:])
	f.in, f.out, f.recent[0].in, f.recent[0].out, f.recent[0].span = totalIn, totalOut, uint32(in), uint32(out), uint32(span)
	return in, out
}

func (f *flow) rates() (in, out float64) {
	var span float64
	for _, r := range f.recent {
		in, out, span = in+float64(r.in), out+float64(r.out), span+float64(r.span)
	}
	return 1000 * in / max(span, 1), 1000 * out / max(span, 1)
}

// Survey moves rates and states of health on, and returns a sample of the whole broker and of each destination
// that has changed since the last. It is meant to be called each second, without the broker's lock.
func (c *Census) Survey() (samples []report.Sample) {
	c.Read(func(v *View) {
		span, first := max(v.Now-v.surveyedAt, 1), v.surveyedAt == 0
		if v.surveyedAt = v.Now; first {
			span = firstSpan
		}
		// A message is out once it is gone for good, however often it was delivered before.
		var in, out uint64
		c.Term.Do(func() {
			in, out = c.Publisher.Counters.Published, c.Dispatcher.Counters.Removed+c.Publisher.Tallies.Live
		})
		in, out = v.flow.observe(in, out, span)
		samples, v.gone = slices.Concat(v.gone, []report.Sample{{Messages: v.sum.Messages, In: in, Out: out}}), nil

		var unused []*Destination
		for _, d := range v.lively {
			if d.dropped {
				continue
			}
			if in, out := d.survey(v.Now, span); (first || in+out > 0 || d.Messages != d.trend.depth) && !d.Guards[0].Kind.IsTemporary() {
				samples, d.trend.depth = append(samples, report.Sample{Destination: d.Name, Messages: d.Messages, In: in, Out: out}), d.Messages
			}
			if d.tallied && !d.Listed && (v.Now-d.trend.movedAt > tallyLife || d.published == 0) {
				unused = append(unused, d)
			}
		}
		v.lively = slices.DeleteFunc(v.lively, (*Destination).comeToRest)
		v.Destinations.Tidy()
		v.Subscriptions.Tidy()
		InTurns(c.Term, unused, func(d *Destination) {
			c.Publisher.Tallies.Forget(d.Guards[0])
			d.tallied = false
			c.recount(d)
		})
		c.RecountConnections(c.Connections())
		c.Branches()
	})
	return samples
}
