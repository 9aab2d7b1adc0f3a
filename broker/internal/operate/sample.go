package operate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Selectors and groups are explained from the messages at the front of a queue, which are the ones that are stuck.
const (
	sampleLength    = 256
	sampleBytes     = 4 << 20
	maxSampleSearch = 1 << 17 // held messages passed over to find them
)

// inquiry is the explanation of one queue. It copies what it needs, so that it can read messages without the lock.
type inquiry struct {
	queue   *dispatch.Queue
	name    string
	mayRead bool
	reasons reasons

	waiting int
	sample  []fsm.Ref
	// selectors is nil if some consumer takes anything.
	selectors []*selector.Selector
	owners    map[uint32]groupOwner
}

type groupOwner struct {
	who      string
	selector *selector.Selector
	hasRoom  bool
}

// takeSample explains the consumers that have no room, and prepares readSample.
func (in *inquiry) takeSample(waiting int) {
	q, r := in.queue, &in.reasons
	attachments := q.Attachments()
	if exclusive := q.Exclusive(); exclusive != nil {
		if len(attachments) > 1 {
			r.add(report.Exclusive, "", "The consumer %s is exclusive, so the others get nothing while it is there.", consume.At(exclusive).Receiver.Caller)
		}
		attachments = []*dispatch.Attachment{exclusive}
	}
	full, seen, takesAll := 0, map[string]bool{}, false
	for _, a := range attachments {
		if c := consume.At(a); !c.HasRoom() {
			if full++; full <= maxNamed {
				explainFull(c, r)
			}
		}
		if s := a.Demand.Selector; s == nil {
			takesAll = true
		} else if !seen[s.String()] {
			seen[s.String()], in.selectors = true, append(in.selectors, s)
		}
	}
	if full > maxNamed {
		r.add(report.PrefetchFull, "", "In all, %d of the %d consumers have no room.", full, len(attachments))
	}
	if takesAll {
		in.selectors = nil
	}
	in.waiting, in.sample, in.owners = waiting, firstWaiting(q), map[uint32]groupOwner{}
	for _, ref := range in.sample {
		if a := q.GroupOwner(ref.Group); a != nil && len(attachments) > 1 {
			c := consume.At(a)
			in.owners[ref.Group] = groupOwner{c.Receiver.Caller.String(), a.Demand.Selector, c.HasRoom()}
		}
	}
}

func firstWaiting(q *dispatch.Queue) (refs []fsm.Ref) {
	var searched, size int
	for ref := range q.Messages().From(0) {
		if searched++; searched > maxSampleSearch || len(refs) == sampleLength || size >= sampleBytes {
			break
		}
		if !q.IsHeld(ref.ID) {
			refs, size = append(refs, ref), size+int(ref.Blob.Size)
		}
	}
	return refs
}

// heldGroup counts the sampled messages that only their group's consumer may have.
type heldGroup struct {
	owner    groupOwner
	messages int
}

// readSample is called without the lock.
func (in *inquiry) readSample(reader *stored.Reader) error {
	if in.selectors == nil && len(in.owners) == 0 {
		return nil
	}
	unmatched, groups := 0, map[string]heldGroup{}
	err := reader.Each(in.queue.Source(), in.sample, func(ref *fsm.Ref, m *message.Message) {
		matches := func(s *selector.Selector) bool { return s.Matches(m, stored.Deliveries(ref)) }
		if in.selectors != nil && !slices.ContainsFunc(in.selectors, matches) {
			unmatched++
		} else if owner, ok := in.owners[ref.Group]; ok && (!owner.hasRoom || !matches(owner.selector)) {
			groups[strings.Clone(m.GroupID)] = heldGroup{owner, groups[m.GroupID].messages + 1}
		}
	})
	if unmatched > 0 {
		in.explainUnmatched(unmatched)
	}
	names := slices.Sorted(maps.Keys(groups))
	for _, name := range names[:min(len(names), maxNamed)] {
		in.explainGroup(name, groups[name])
	}
	return err
}

// share words a part of the sample.
func (in *inquiry) share(n int) string {
	if len(in.sample) >= in.waiting {
		return counted(n, "waiting message")
	}
	return fmt.Sprintf("%d of the first %d waiting messages", n, len(in.sample))
}

func (in *inquiry) explainUnmatched(n int) {
	var texts []string
	for _, s := range in.selectors[:min(len(in.selectors), maxNamed)] {
		texts = append(texts, fmt.Sprintf("%.200s", selector.AsWritten(s.String())))
	}
	if more := len(in.selectors) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	in.reasons.add(report.NoMatch, `"ferry browse --json" shows their properties. Start a consumer that wants them, or move or delete them.`,
		"No selector matches %s. The consumers ask for: %s.", in.share(n), strings.Join(texts, "; "))
}

func (in *inquiry) explainGroup(name string, g heldGroup) {
	group, trouble := "A message group", "which has no room"
	if in.mayRead {
		group = fmt.Sprintf("The message group %.100q", name)
	}
	if g.owner.hasRoom {
		trouble = "whose selector does not match them"
	}
	in.reasons.add(report.GroupHeld, "A group stays with one consumer, to keep its order, until that consumer closes.",
		"%s is held by the consumer %s, %s. No other consumer may take its messages: %s.", group, g.owner.who, trouble, in.share(g.messages))
}
