package recall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxSteps bounds the story of a message that went to very many subscriptions, or failed very often.
const maxSteps = 500

// story is a report.Story being written.
type story struct {
	report.Story
	serials []uint64 // of the sends that it has told of
	// copies has each copy that was stored, and whether that has left since.
	copies map[copyKey]bool
	stays  []copyKey
}

type copyKey struct {
	place     string
	id        fsm.MessageID
	scheduled bool
}

var endings = map[fsm.Why]report.Happening{
	fsm.Acknowledged: report.WasAcknowledged, fsm.Expired: report.HasExpired, fsm.DeadLettered: report.WasDeadLettered,
	fsm.Discarded: report.WasDiscarded, fsm.Deleted: report.WasDeleted, fsm.Moved: report.WasMoved,
	fsm.QueueRemoved: report.WasRemoved, fsm.FellDue: report.FellDue, fsm.Forwarded: report.WasForwarded,
}

// endingOf says how a message left.
func endingOf(e *cluster.Event) report.Happening {
	if e.Why == fsm.Unexplained && !e.To.IsZero() {
		return report.WasMoved
	}
	return cmp.Or(endings[e.Why], report.WasRemoved)
}

func (s *story) add(e *cluster.Event) {
	m := &e.Message
	step := report.Step{Time: timeOf(e.Time), Destination: strings.Clone(e.Place), By: caller.Signer(e.By), To: strings.Clone(e.To.String()), Detail: strings.Clone(e.Detail)}
	if e.ID != 0 {
		step.StoredID = operate.FormatID(e.ID)
	}
	switch e.Kind {
	case fsm.Arrived, fsm.Failed, fsm.Left:
		s.CorrelationID, s.BodySize = strings.Clone(m.CorrelationID), max(s.BodySize, e.BodySize)
		if !s.arrive(e, step) && e.Kind == fsm.Arrived {
			return
		}
		if step.What = report.DeliveryFailed; e.Kind == fsm.Left {
			step.What, s.copies[copyKey{step.Destination, e.ID, e.Scheduled}] = endingOf(e), true
		}
	case fsm.Duplicate:
		step.What, step.By = report.WasDuplicate, cmp.Or(step.By, caller.Signer(m.Sender))
	case fsm.Rewound:
		step.What = report.WasRewound
		step.To, step.Detail, _ = strings.Cut(step.Detail, "\x00")
	case fsm.Erased:
		step.What = report.WasErased
	default:
		return
	}
	if e.Kind != fsm.Arrived {
		s.addStep(step)
	}
}

// arrive tells of a copy's send and its arrival, which any event of it knows, unless that has been done.
func (s *story) arrive(e *cluster.Event, at report.Step) (first bool) {
	key, m := copyKey{at.Destination, e.ID, e.Scheduled}, &e.Message
	if _, known := s.copies[key]; known {
		return false
	}
	s.copies[key], s.stays = false, append(s.stays, key)
	arrival := report.Step{Time: timeOf(e.ID.Time()), What: report.WasStored, Destination: at.Destination, StoredID: at.StoredID}
	if e.Kind == fsm.Arrived {
		arrival.Time = at.Time
	}
	if !slices.Contains(s.serials, m.Serial) && (e.Flags&fsm.Fired == 0 || len(s.serials) == 0) {
		s.serials = append(s.serials, m.Serial)
		sent := report.Step{Time: arrival.Time, What: report.WasSent, Destination: strings.Clone(m.Destination.String()), By: caller.Signer(m.Sender)}
		if original, _ := m.Properties.Get(report.OriginalIDProperty); original.Kind() == message.StringKind {
			sent.Detail = "as a copy of " + original.String()
		}
		s.addStep(sent)
	}
	if e.Scheduled {
		arrival.What = report.WasScheduled
	}
	s.addStep(arrival)
	return true
}

func (s *story) addStep(step report.Step) {
	if len(s.Steps) >= maxSteps {
		s.Omitted++
		return
	}
	step.Text = words(&step)
	at := len(s.Steps)
	// A message is put in an outbox before it is taken from its queue, which would read oddly.
	if at > 0 && step.What == report.WasForwarded && s.Steps[at-1].What == report.WasStored && s.Steps[at-1].Destination != step.Destination && s.Steps[at-1].Time.Equal(step.Time) {
		at--
	}
	s.Steps = slices.Insert(s.Steps, at, step)
}

// locate ends each story with where its copies are now.
func (r *Reader) locate(stories []*story) {
	for _, s := range stories {
		stays := slices.DeleteFunc(s.stays, func(key copyKey) bool { return s.copies[key] })
		r.Term.Do(func() {
			for _, key := range stays[:min(len(stays), maxSteps)] {
				s.addStep(r.whereabouts(key))
			}
		})
	}
}

func (r *Reader) whereabouts(key copyKey) report.Step {
	now := r.Term.Now()
	step := report.Step{Time: timeOf(now), What: report.IsUnknown, Destination: key.place, StoredID: operate.FormatID(key.id)}
	q, err := r.FindQueue(key.place, key.scheduled)
	if err != nil {
		return step
	}
	switch ref, ok := q.Messages().Find(key.id); {
	case !ok:
	case key.scheduled:
		step.What, step.Detail = report.IsDue, timeOf(ref.Deadline).Format(time.RFC3339)
	case ref.NotBefore > now:
		step.What, step.Detail = report.IsDue, timeOf(ref.NotBefore).Format(time.RFC3339)
	case q.IsHeld(key.id):
		step.What, step.By = report.IsInFlight, holderOf(q, key.id)
	default:
		step.What = report.IsWaiting
	}
	return step
}

func holderOf(q *dispatch.Queue, id fsm.MessageID) (holder *report.Client) {
	for _, a := range q.Attachments() {
		c := consume.At(a)
		c.Holding(q, func(held fsm.MessageID) {
			if held == id {
				holder = caller.Signer(c.Receiver.Caller.Signature())
			}
		})
		if holder != nil {
			break
		}
	}
	return holder
}

// phrases have a place for the destination.
var phrases = map[report.Happening]string{
	report.WasSent: "Sent to %s", report.WasStored: "Stored in %s", report.WasScheduled: "Scheduled for %s", report.FellDue: "Fell due for %s",
	report.DeliveryFailed: "Delivered from %s and not processed", report.WasAcknowledged: "Delivered from %s and acknowledged",
	report.HasExpired: "Expired in %s", report.WasDeadLettered: "Dead-lettered from %s", report.WasDiscarded: "Discarded from %s",
	report.WasDuplicate: "Dropped as a duplicate when sent again to %s", report.WasMoved: "Moved from %s", report.WasDeleted: "Deleted from %s",
	report.WasRemoved: "Removed from %s", report.WasForwarded: "Taken from %s for the bridge", report.WasRewound: "Rewound from the history of %s",
	report.WasErased: "Erased from the history of %s", report.IsWaiting: "Waits in %s", report.IsInFlight: "Is in flight from %s",
	report.IsDue: "Waits for %s until it is due", report.IsUnknown: "Is no longer in %s, and the history does not say how it left",
}

func words(step *report.Step) string {
	place := step.Destination
	outbox, isOutbox := strings.CutPrefix(place, dispatch.SubscriptionPrefix+caller.BridgePrefix)
	if link, _, _ := strings.Cut(outbox, "/"); isOutbox {
		place = "the outbox of the bridge " + link
	}
	text := fmt.Sprintf(phrases[step.What], place)
	switch {
	case step.What == report.WasForwarded && isOutbox && step.By != nil:
		return fmt.Sprintf("Sent over the bridge %s, to the broker at %s.", step.Detail, step.By.Address)
	case step.What == report.WasForwarded:
		return text + " " + step.Detail + "."
	}
	if step.To != "" && step.What != report.FellDue {
		text += " to " + step.To
	}
	if step.By != nil && step.What == report.IsInFlight {
		text += ", held"
	}
	if step.By != nil {
		text += " by " + describe(step.By)
	}
	switch {
	case step.Detail == "":
		return text + "."
	case step.What == report.WasRewound:
		return text + ", as " + step.Detail + "."
	case step.What == report.WasSent:
		return text + ", " + step.Detail + "."
	default:
		return text + ": " + step.Detail
	}
}

func describe(c *report.Client) string {
	var facts []string
	if c.Protocol != message.Neutral.String() {
		facts = append(facts, c.Protocol)
	}
	if c.ClientID != "" {
		facts = append(facts, fmt.Sprintf("client id %q", c.ClientID))
	}
	if c.Address != "" {
		facts = append(facts, "at "+c.Address)
	}
	who := "a client"
	if c.User != "" {
		who = fmt.Sprintf("user %q", c.User)
	} else if c.Protocol == caller.AdminProtocol {
		who = "an operator"
	}
	return who + " (" + strings.Join(facts, ", ") + ")"
}
