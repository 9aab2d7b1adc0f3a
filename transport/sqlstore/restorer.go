package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// restorer turns rows into queues, subscriptions and messages.
type restorer struct {
	loader   *broker.Loader
	progress func(rows int64)
	result   Restored
	sum      fingerprint

	queues        map[string]fsm.QueueID // by container
	subscriptions map[[2]string]*subscription
	positions     map[ackKey]*position
	readers       map[string][]*position // by container
	refinements   map[ackKey]int64
	message       message.Message
}

type subscription struct {
	id       fsm.QueueID
	selector *selector.Selector
}

// position is how far a subscription has got on one topic.
type position struct {
	*subscription
	key  ackKey
	rows []ackRow // one for all priorities, or one for each
	// refined is by the message's own priority, while rows go by the PRIORITY column.
	refined [priorities]int64
}

func newRestorer(loader *broker.Loader, progress func(int64)) *restorer {
	return &restorer{
		loader: loader, progress: progress, sum: newFingerprint(),
		queues: map[string]fsm.QueueID{}, subscriptions: map[[2]string]*subscription{},
		positions: map[ackKey]*position{}, readers: map[string][]*position{}, refinements: map[ackKey]int64{},
	}
}

func (r *restorer) readAcks(t *transaction) error {
	err := t.eachAck(func(row *ackRow) error {
		r.sum.addAck(row)
		if err := r.addAck(row); err != nil {
			return fmt.Errorf("the row of %s for %q, client %q and name %q: %w", t.acks, row.container, row.client, row.name, err)
		}
		return nil
	})
	for _, p := range r.positions {
		for priority := range p.refined {
			p.refined[priority] = r.refinements[p.key.refinement(priority)]
		}
	}
	return err
}

func (r *restorer) addAck(row *ackRow) (err error) {
	switch d := message.ParseDestination(row.container); {
	case row.priority == refinementPriority:
		r.refinements[row.ackKey] = row.lastAcked
	case d.Kind == message.Queue && !d.IsPattern() && !d.IsComposite(): // ActiveMQ also records what consumers asked for.
		_, err = r.queue(row.container)
	case d.Kind == message.Topic && row.priority < priorities:
		err = r.addPosition(row)
	}
	return err
}

func (r *restorer) queue(container string) (id fsm.QueueID, err error) {
	if id = r.queues[container]; id == 0 {
		id, err = r.loader.Declare(fsm.Declaration{Destination: message.ParseDestination(container)})
		r.queues[container] = id
		r.result.Queues++
	}
	return id, err
}

func (r *restorer) addPosition(row *ackRow) error {
	p := r.positions[row.ackKey]
	if p == nil {
		s, err := r.subscription(row)
		if err != nil {
			return err
		}
		p = &position{subscription: s, key: row.ackKey}
		r.positions[row.ackKey], r.readers[row.container] = p, append(r.readers[row.container], p)
	}
	p.rows = append(p.rows, *row)
	return nil
}

// subscription returns the one that a row belongs to. With a wildcard it has rows for many topics.
func (r *restorer) subscription(row *ackRow) (s *subscription, err error) {
	name := [2]string{row.client, row.name}
	if s = r.subscriptions[name]; s != nil {
		return s, nil
	}
	s = new(subscription)
	d := fsm.Declaration{
		Role: fsm.Subscription, Owner: row.client, Name: row.name, Shared: row.client == "",
		Filters: filtersOf(row.destination), Selector: strings.TrimSpace(row.selector),
	}
	if s.selector, err = selector.Parse(d.Selector); err != nil {
		return nil, err
	}
	s.id, err = r.loader.Declare(d)
	r.subscriptions[name] = s
	r.result.Subscriptions++
	return s, err
}

// Rows are handed over in bundles, a few of which may wait.
const (
	bundleRows   = 512
	bundleBytes  = 1 << 20
	bundlesAhead = 4
)

// readMessages fetches rows while it stores earlier ones, so that the database's waits for its disk cost no time.
func (r *restorer) readMessages(t *transaction) error {
	bundles := make(chan []messageRow, bundlesAhead)
	both, ctx := errgroup.WithContext(t.ctx)
	both.Go(func() error {
		defer close(bundles)
		return fetchMessages(ctx, t, bundles)
	})
	both.Go(func() error {
		var read int64
		for bundle := range bundles {
			for i := range bundle {
				row := &bundle[i]
				r.sum.addMessage(row.key)
				if err := r.addMessage(t.ctx, row); err != nil {
					return fmt.Errorf("the row of %s with ID %d, for %q: %w", t.messages, row.id, row.container, err)
				}
			}
			read += int64(len(bundle))
			r.progress(read)
		}
		return nil
	})
	return both.Wait()
}

func fetchMessages(ctx context.Context, t *transaction, bundles chan<- []messageRow) error {
	var (
		row      = messageRow{key: key{id: math.MinInt64}}
		priority int64
		bundle   []messageRow
		size     int
	)
	handOver := func() error {
		select {
		case bundles <- bundle:
			bundle, size = make([]messageRow, 0, bundleRows), 0
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	statement := fmt.Sprintf("SELECT ID, CONTAINER, COALESCE(PRIORITY, 0), COALESCE(XID, ''), MSG FROM %s WHERE ID > ? ORDER BY ID LIMIT %d", t.messages, t.maxRows)
	for {
		rows, err := t.query(statement, []any{row.id}, []any{&row.id, &row.container, &priority, &row.xid, &row.data}, func() error {
			row.priority = message.ClampPriority(priority)
			if bundle, size = append(bundle, row), size+len(row.data); len(bundle) < bundleRows && size < bundleBytes {
				return nil
			}
			return handOver()
		})
		if err != nil {
			return err
		}
		if rows < t.maxRows {
			return handOver()
		}
	}
}

func (r *restorer) addMessage(ctx context.Context, row *messageRow) (err error) {
	var place broker.Placement
	var step pendingStep
	m := &r.message
	if place.Deliveries, err = decodeRow(row.data, m); err != nil {
		return err
	}
	if row.xid != "" {
		if step, err = decodeXID(row.xid); err != nil {
			return err
		}
	}
	if step.sent {
		place.SentIn = step.branch
	}
	switch d := message.ParseDestination(row.container); d.Kind {
	case message.Queue:
		err = r.placeInQueue(&place, row.container, step)
	case message.Topic:
		m.Destination = d
		// ferry keeps no row that nobody waits for, though a selector may no longer see in it what it saw.
		if err = r.placeInSubscriptions(&place, row, true); err == nil && len(place.Queues) == 0 && row.id >= minOwnID && m.Origin != message.OpenWire {
			err = r.placeInSubscriptions(&place, row, false)
		}
	default:
		err = errors.New("only queues and topics are stored")
	}
	switch {
	case err != nil:
		return err
	case len(place.Queues) == 0:
		r.result.Settled++
		return nil
	}
	r.result.Messages++
	return r.loader.Add(ctx, m, place)
}

func (r *restorer) placeInQueue(place *broker.Placement, container string, step pendingStep) error {
	id, err := r.queue(container)
	if place.Queues = []fsm.QueueID{id}; step.branch != "" && !step.sent {
		place.TakenIn = map[fsm.QueueID]string{id: step.branch}
	}
	return err
}

func (r *restorer) placeInSubscriptions(place *broker.Placement, row *messageRow, selecting bool) error {
	for _, p := range r.readers[row.container] {
		acks := p.rowFor(row.priority)
		settled := place.SentIn == "" && row.id <= max(acks.lastAcked, p.refined[r.message.Priority])
		if settled || selecting && !p.selector.Matches(&r.message, 0) {
			continue
		}
		if place.Queues = append(place.Queues, p.id); acks.xid == "" || place.SentIn != "" {
			continue
		}
		step, err := decodeXID(acks.xid)
		if err != nil {
			return err
		}
		if row.id <= step.lastAcked {
			if place.TakenIn == nil {
				place.TakenIn = map[fsm.QueueID]string{}
			}
			place.TakenIn[p.id] = step.branch
		}
	}
	return nil
}

// rowFor returns the row that counts for a priority. If that is missing, nothing is known to be settled.
func (p *position) rowFor(priority uint8) ackRow {
	if len(p.rows) == 1 {
		return p.rows[0]
	}
	if i := slices.IndexFunc(p.rows, func(r ackRow) bool { return r.priority == int64(priority) }); i >= 0 {
		return p.rows[i]
	}
	return ackRow{}
}
