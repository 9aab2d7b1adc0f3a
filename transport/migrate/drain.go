package migrate

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// The prefetch starts small, and then follows the size of the messages, so that a batch has about batchBytes.
	firstBatch    = 4
	batchMessages = 250
	batchBytes    = 8 << 20
	// A batch that is not full goes once the source has been quiet for quietTime, or after gatherTime.
	quietTime  = 50 * time.Millisecond
	gatherTime = 200 * time.Millisecond
	// maxRefused is how many single messages may be left before the rest of their queue is.
	maxRefused = 100
)

// drain carries the messages of one consumer at the source to the target, a batch at a time.
type drain struct {
	*migration
	conn   *connection
	info   *codec.ConsumerInfo
	result Queue

	arrived []parcel
	ended   bool // the source has said that it has nothing
	window  int
	refused map[[16]byte]bool
	renamed int
	blobs   int
}

func (m *migration) newDrain(conn *connection, name string) *drain {
	return &drain{migration: m, conn: conn, result: Queue{Name: name}, window: firstBatch, refused: map[[16]byte]bool{}}
}

// consume runs work with a consumer open.
func (d *drain) consume(info *codec.ConsumerInfo, work func() error) error {
	var queue message.Destination
	if info.Destination.Kind == message.Queue {
		// The path keeps the target's bridges from bringing this consumer the very messages that it has moved.
		queue, info.BrokerPath = info.Destination, codec.PathOf([]string{d.targetID})
	}
	d.info, info.Prefetch = info, int32(d.window)
	err := d.conn.openConsumer(info, func(w *codec.Message) {
		if d.ended = w == nil; w != nil {
			w.BrokerPath = d.pathAtTarget(queue)
			d.arrived = append(d.arrived, d.pack(w, queue))
		}
	})
	if err != nil {
		return err
	}
	err = work()
	d.noteChanges()
	if _, stopped := errors.AsType[*stop](err); err != nil && !stopped && !isRefusal(err) {
		return err
	}
	if closeErr := d.conn.closeConsumer(info.ID); closeErr != nil {
		return closeErr
	}
	return err
}

// gather waits for a batch, which is empty if nothing comes for that long.
func (d *drain) gather(ctx context.Context, first time.Duration) error {
	err := d.conn.await(first, func() bool { return len(d.arrived) > 0 })
	if deadline := time.Now().Add(gatherTime); err == nil {
		err = d.conn.await(quietTime, func() bool { return len(d.arrived) >= d.window || time.Now().After(deadline) })
	}
	if err != nil && !errors.Is(err, errQuiet) {
		return err
	}
	return ctx.Err()
}

// carry carries what has arrived.
func (d *drain) carry(ctx context.Context) error {
	batch, largest := d.arrived, 1
	if d.arrived = nil; len(batch) == 0 {
		return nil
	}
	for i := range batch {
		if largest = max(largest, batch[i].size); batch[i].failure == nil {
			batch[i].disarm()
		}
	}
	if err := d.setWindow(min(max(batchBytes/largest, 1), batchMessages)); err != nil {
		return err
	}
	from := giver{letGo: func(tx codec.TransactionID) error { return d.letGo(batch, tx) }}
	if d.moves() {
		from.conn = d.conn
	}
	if err := d.target.carry(ctx, batch, from); err != nil {
		return err
	}
	return d.account(batch)
}

func (d *drain) setWindow(window int) error {
	if window == d.window {
		return nil
	}
	d.window = window
	return d.conn.queue(&codec.ConsumerControl{Consumer: d.info.ID, Destination: d.info.Destination, Prefetch: int32(window)})
}

// letGo acknowledges what the target has. The rest stays, but gives up its place in the prefetch.
func (d *drain) letGo(batch []parcel, tx codec.TransactionID) error {
	for i := range batch {
		p := &batch[i]
		ack := &codec.MessageAck{Destination: d.info.Destination, Consumer: d.info.ID, Kind: codec.DeliveredAck, First: p.sourceID, Last: p.sourceID, Count: 1}
		if p.message != nil {
			ack.Destination = p.message.Destination
		}
		if d.info.Browser || d.moves() && p.failure == nil {
			ack.Kind, ack.Transaction = codec.IndividualAck, tx
		}
		if i == len(batch)-1 {
			// Asking for a response makes ActiveMQ sync its store, so that a crash there brings back one batch at most.
			return d.conn.request(ack, nil)
		}
		if err := d.conn.queue(ack); err != nil {
			return err
		}
	}
	return nil
}

// account returns an error if the rest would fare no better than a message that was refused.
func (d *drain) account(batch []parcel) (err error) {
	for i := range batch {
		p := &batch[i]
		r, isRefusal := errors.AsType[*refusal](p.failure)
		switch {
		case p.duplicate:
			d.result.Duplicates++
		case p.failure == nil:
			d.result.Messages, d.result.Bytes = d.result.Messages+1, d.result.Bytes+int64(p.size)
			if p.renamed {
				d.renamed++
			}
			if p.blob {
				d.blobs++
			}
		case isRefusal && r.Class != peer.Unacceptable && !strings.HasSuffix(r.Class, ".JMSException"):
			err = stopFor("%s refused: %v", d.report.Target, r)
		case len(d.refused) >= maxRefused:
			err = stopFor("%d of its messages could not be moved", maxRefused)
		default:
			d.refused[keyOf(&p.sourceID)] = true
			d.leave("%s: message %s: %v", d.result.Name, p.sourceID.String(), p.failure)
		}
	}
	d.showProgress()
	return err
}

func (d *drain) noteChanges() {
	if d.renamed > 0 {
		d.note("%s: properties that would have a message scheduled got the prefix %q, in %d of its messages.", d.result.Name, renamedPrefix, d.renamed)
	}
	if d.blobs > 0 {
		d.note("%s: the content of blob messages stays on its file server, for %d of its messages.", d.result.Name, d.blobs)
	}
}

func (d *drain) showProgress() {
	if d.Progress != nil {
		d.Progress(d.result)
	}
}
