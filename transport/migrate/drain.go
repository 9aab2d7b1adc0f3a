package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// A batch is all that an interrupted run can send twice, so it stays far below the number
	// of duplicate ids that ferry remembers for a queue.
	batchMessages = 250
	batchBytes    = 8 << 20
	// A batch that is not full goes once the source has been quiet this long.
	quietTime = 50 * time.Millisecond
	// stallTime is how long the source may keep back messages that a browser sees.
	stallTime = 5 * time.Second
	// maxRefused is how many single messages may be left before the rest of their queue is.
	maxRefused = 100
	// browsePage is where ActiveMQ's browsers stop, unless its maxBrowsePageSize is set.
	browsePage = 400
)

// drain moves one queue.
type drain struct {
	*migration
	queue    message.Destination
	consumer codec.ConsumerID
	result   Queue

	batch     []parcel
	batchSize int
	refused   map[string]bool // by identity
	renamed   int
	blobs     int
}

func (d *drain) run(ctx context.Context) error {
	d.refused = map[string]bool{}
	if waiting, err := d.isAnyWaiting(ctx); err != nil || !waiting {
		return err
	}
	d.consumer = d.source.newConsumerID()
	err := d.source.queue(&codec.ConsumerInfo{
		Header: codec.Header{ResponseRequired: true}, ID: d.consumer, Destination: d.queue, Prefetch: 2 * batchMessages, DispatchAsync: true,
	})
	if err == nil {
		err = d.consume(ctx)
	}
	d.noteChanges()
	if _, stopped := errors.AsType[*queueStop](err); err != nil && !stopped {
		return err
	}
	// Its response also shows that the acknowledgements have been dealt with.
	if closeErr := d.source.closeConsumer(d.consumer); closeErr != nil {
		return closeErr
	}
	return err
}

func (d *drain) consume(ctx context.Context) error {
	for lastMoved := time.Now(); ; {
		if err := d.fillBatch(ctx); err != nil {
			return err
		}
		if len(d.batch) > 0 {
			if err := d.carryBatch(ctx); err != nil {
				return err
			}
			lastMoved = time.Now()
			continue
		}
		// Quiet may only mean that the source is reading its store, so ask.
		if waiting, err := d.isAnyWaiting(ctx); err != nil || !waiting && len(d.batch) == 0 {
			return err
		}
		if len(d.batch) == 0 && time.Since(lastMoved) > stallTime {
			return &queueStop{"ActiveMQ does not hand it over: another consumer may hold it, own its message group or be exclusive"}
		}
	}
}

func (d *drain) fillBatch(ctx context.Context) error {
	if err := d.source.flush(); err != nil {
		return err
	}
	for !d.isBatchFull() && ctx.Err() == nil {
		object, err := d.source.next(quietTime)
		if errors.Is(err, errQuiet) {
			break
		} else if err != nil {
			return err
		}
		if err := d.take(object); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *drain) isBatchFull() bool { return len(d.batch) >= batchMessages || d.batchSize >= batchBytes }

// take adds what the source sent to the batch, if it is a message for the drain's consumer.
func (d *drain) take(object codec.Object) error {
	if _, err := answerIn(object); err != nil {
		return &queueStop{"ActiveMQ refused: " + err.Error()}
	}
	if m, _ := messageIn(object, d.consumer); m != nil {
		p := d.target.pack(m, d.queue)
		d.batch, d.batchSize = append(d.batch, p), d.batchSize+p.size
	}
	return nil
}

// carryBatch sends the batch to ferry, and acknowledges at the source what ferry has confirmed.
func (d *drain) carryBatch(ctx context.Context) error {
	if err := d.target.send(ctx, d.batch); err != nil {
		return err
	}
	var stop error
	for i := range d.batch {
		p := &d.batch[i]
		// Asking for a response makes ActiveMQ sync its store, so that a crash there brings back one batch at most.
		ack := &codec.MessageAck{
			Header: codec.Header{ResponseRequired: i == len(d.batch)-1}, Destination: d.queue, Consumer: d.consumer,
			Kind: codec.IndividualAck, First: p.sourceID, Last: p.sourceID, Count: 1,
		}
		if p.failure == nil {
			d.countMoved(p)
		} else if err := d.leaveBehind(p); err != nil {
			stop = err
			continue
		} else {
			ack.Kind = codec.DeliveredAck // it stays, but gives up its place in the prefetch
		}
		if err := d.source.queue(ack); err != nil {
			return err
		}
	}
	clear(d.batch)
	d.batch, d.batchSize = d.batch[:0], 0
	d.showProgress()
	return stop
}

func (d *drain) countMoved(p *parcel) {
	d.result.Messages++
	d.result.Bytes += int64(p.size)
	if p.renamed {
		d.renamed++
	}
	if p.blob {
		d.blobs++
	}
}

// leaveBehind returns an error if the rest of the queue would fare no better.
func (d *drain) leaveBehind(p *parcel) error {
	if r, ok := errors.AsType[*refusal](p.failure); ok && !strings.HasSuffix(r.Class, ".JMSException") {
		return &queueStop{"ferry refused: " + r.Error()}
	}
	if len(d.refused) >= maxRefused {
		return &queueStop{fmt.Sprintf("%d of its messages could not be moved", maxRefused)}
	}
	d.refused[identity(&p.sourceID)] = true
	d.leave("%s: message %s: %v", d.queue.Name, p.sourceID.String(), p.failure)
	return nil
}

func (d *drain) noteChanges() {
	if d.renamed > 0 {
		d.note("%s: properties that would make ferry schedule or drop a message got the prefix %q, in %d of its messages.",
			d.queue.Name, renamedPrefix, d.renamed)
	}
	if d.blobs > 0 {
		d.note("%s: the content of blob messages stays on its file server, for %d of its messages.", d.queue.Name, d.blobs)
	}
}

func (d *drain) showProgress() {
	if d.Progress != nil {
		d.Progress(d.result)
	}
}

func (d *drain) isAnyWaiting(ctx context.Context) (waiting bool, err error) {
	complete, err := d.browse(ctx, 1, func(m *codec.Message) bool { return d.refused[identity(&m.ID)] })
	return !complete, err
}

func (d *drain) count(ctx context.Context) error {
	_, err := d.browse(ctx, batchMessages, func(m *codec.Message) bool {
		d.result.Messages++
		d.result.Bytes += int64(sizeOf(m))
		d.showProgress()
		return true
	})
	d.result.AtLeast = d.result.Messages >= browsePage
	return err
}

// browse visits the queue's messages while visit returns true, and reports whether it saw them all.
// Messages that reach the drain's consumer in the meantime join the batch.
func (d *drain) browse(ctx context.Context, prefetch int32, visit func(*codec.Message) bool) (complete bool, err error) {
	id := d.source.newConsumerID()
	var command codec.Command = &codec.ConsumerInfo{
		Header: codec.Header{ResponseRequired: true}, ID: id, Destination: d.queue, Browser: true, Prefetch: prefetch, DispatchAsync: true,
	}
	for more := true; more; {
		if err := errors.Join(d.source.queue(command), d.source.flush(), ctx.Err()); err != nil {
			return false, err
		}
		m, ended, err := d.nextBrowsed(id)
		if err != nil {
			return false, err
		}
		if complete, more = ended, m != nil && visit(m); more {
			command = &codec.MessageAck{Destination: d.queue, Consumer: id, Kind: codec.IndividualAck, First: m.ID, Last: m.ID, Count: 1}
		}
	}
	return complete, d.source.queue(&codec.RemoveInfo{ID: &id, LastDelivered: codec.NoneDelivered})
}

// nextBrowsed gives up, with no message and no end, once the batch is full.
func (d *drain) nextBrowsed(browser codec.ConsumerID) (m *codec.Message, ended bool, err error) {
	for !d.isBatchFull() {
		object, err := d.source.next(patience)
		if err != nil {
			return nil, false, err
		}
		if m, dispatched := messageIn(object, browser); dispatched {
			return m, m == nil, nil
		}
		if err := d.take(object); err != nil {
			return nil, false, err
		}
	}
	return nil, false, nil
}
