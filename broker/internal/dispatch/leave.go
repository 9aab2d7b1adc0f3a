package dispatch

import "slices"

// Leave takes the consumer off a queue that one of its patterns covered. What it holds stays with it.
func (d *Demand) Leave(q *Queue) {
	if i := slices.IndexFunc(d.attachments, func(a *Attachment) bool { return a.ByPattern && a.Queue() == q }); i >= 0 {
		d.detach(d.attachments[i])
	}
}
