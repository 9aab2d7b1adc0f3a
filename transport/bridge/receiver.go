package bridge

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// A batch ends when the input runs dry, or at one of these.
const (
	batchMessages = 1024
	batchBytes    = 4 << 20
)

// receiver stores the messages that the other broker sends. Only the reader uses it.
//
// A ferry sends each outbox in the order of its stored ids, within a priority. The receiver commits every batch
// together with the highest ids in it, its marks, and so knows a repeat however late that comes.
type receiver struct {
	*link
	converter codec.Converter
	message   message.Message
	large     *memory.Body       // the content of the message at hand, if that is not in its frame
	sources   map[string]*source // by the name of the outbox
	covered   func(message.Destination) bool
	ended     <-chan struct{} // closed when the link is

	// The open batch.
	tx       *broker.Tx
	advanced []*source
	topicIDs []fsm.DuplicateID // claimed
	last     codec.Header      // the newest message that is yet to be answered
	messages int
	bytes    int
}

// source is one of the other ferry's outboxes.
type source struct {
	name  string
	marks [message.MaxPriority + 1]int64
	dirty uint16 // a bit for each mark that the open batch has moved
	// refused is the epoch in which a message was not stored. Nothing that follows it in that epoch may be.
	refused int64
}

func newReceiver(l *link) *receiver {
	r := &receiver{link: l, sources: map[string]*source{}}
	r.covered = func(queue message.Destination) bool {
		return l.options.permits(queue) && (!l.options.StaticBridge || anyCovers(l.options.Static, queue))
	}
	return r
}

func (r *receiver) space() string {
	return "bridge marks\x00" + r.session.User() + "\x00" + r.peerLogin
}

func (r *receiver) sourceOf(name string) *source {
	s := r.sources[name]
	if s == nil {
		s = &source{name: strings.Clone(name)}
		r.sources[s.name] = s
	}
	return s
}

// loadMarks reads notes whose key is a priority's digit and an outbox's name.
func (r *receiver) loadMarks() {
	for key, value := range r.session.Notes(r.space()) {
		r.sourceOf(key[1:]).marks[key[0]-'0'], _ = strconv.ParseInt(value, 10, 64) // flush wrote it
	}
}

func (r *receiver) receive(w *codec.Message, large *memory.Body) error {
	r.large = large
	defer func() { r.large = nil }()
	if !r.receives {
		return errors.New("the other broker sent a message over a bridge that leads only to it")
	}
	if !r.conn.Broker.Ferry {
		return r.receiveFromActiveMQ(w)
	}
	var err error
	if at := w.TargetConsumer; at.Value != 0 {
		err = r.storeInOrder(w, r.sourceOf(at.Connection))
	} else if err = r.flush(); err == nil {
		err = r.once(w, r.storeAlone)
	}
	if isFatal(err) {
		return err
	}
	if err != nil {
		return r.refuse(w, err)
	}
	r.last = w.Header
	if r.messages, r.bytes = r.messages+1, r.bytes+len(w.Content)+large.Size()+len(w.Properties); r.messages >= batchMessages || r.bytes >= batchBytes {
		return r.flush()
	}
	return nil
}

func (r *receiver) receiveFromActiveMQ(w *codec.Message) error {
	err := r.once(w, r.storeAlone)
	switch {
	case err == nil:
		r.answer(w.Header)
		return nil
	case isFatal(err):
		return err
	case w.Destination.Kind.IsTemporary() && broker.CodeOf(err) == broker.NotFound:
		// This is the one refusal that ActiveMQ's bridge survives.
		exception := codec.Exception{Class: "org.apache.activemq.DestinationDoesNotExistException", Message: w.Destination.String()}
		r.fail(w.Header, exception)
		return nil
	}
	// Ending the link here keeps later messages from overtaking this one.
	r.fail(w.Header, peer.ExceptionFor(err))
	return fmt.Errorf("cannot store a message for %s: %w", w.Destination, err)
}

func isFatal(err error) bool {
	code := broker.CodeOf(err)
	return code == broker.Unavailable || code == broker.Evicted
}

func (r *receiver) fail(request codec.Header, exception codec.Exception) {
	if request.ResponseRequired {
		r.session.Confirm(r.encode(&codec.ExceptionResponse{Response: codec.Response{CorrelationID: request.CommandID}, Exception: exception}))
	}
}

func (r *receiver) refuse(w *codec.Message, cause error) error {
	if errors.Is(cause, broker.ErrWouldHold) {
		cause = fmt.Errorf("%s is at a limit", w.Destination)
	}
	r.record.failed(fmt.Errorf("cannot store a message for %s: %w", w.Destination, cause))
	err := r.flush()
	r.fail(w.Header, peer.ExceptionFor(cause))
	return err
}

// unpack fills r.message.
func (r *receiver) unpack(w *codec.Message) (options broker.Relay, err error) {
	if options.Redelivered = w.Redeliveries > 0; options.Redelivered {
		w.Redeliveries--
	}
	if err := r.converter.FromWire(w, &r.message); err != nil {
		return options, &broker.Error{Code: broker.Invalid, Text: err.Error()}
	}
	options.Large = content.Adopt(&r.message, w, r.large)
	if w.Destination.Kind == message.Topic {
		options.ID, options.Skip = peer.Fingerprint(&w.ID, 0), r.covered
	}
	return options, nil
}

// once stores a message, unless it is a topic's and has come by another way. What is staged stays claimed until flush.
func (r *receiver) once(w *codec.Message, store func(*codec.Message) error) error {
	if w.Destination.Kind != message.Topic {
		return store(w)
	}
	key := topicKey(peer.Fingerprint(&w.ID, 0), w.Destination)
	isNew, settled := r.seen.claim(key)
	for ; settled != nil; isNew, settled = r.seen.claim(key) {
		// The other link may be waiting for one of this batch's.
		if err := r.flush(); err != nil {
			return &broker.Error{Code: broker.Unavailable, Text: err.Error()} // The batch is lost, so the link has to end.
		}
		select {
		case <-settled:
		case <-r.ended:
			return &broker.Error{Code: broker.Unavailable, Text: "the link has ended"}
		}
	}
	if !isNew {
		r.record.duplicates.Add(1)
		return nil
	}
	err := store(w)
	if err == nil && r.tx != nil {
		r.topicIDs = append(r.topicIDs, key)
	} else {
		r.seen.settle(err == nil, key)
	}
	return err
}

// storeAlone stores a message that has no place in an outbox, and knows a repeat by its id.
func (r *receiver) storeAlone(w *codec.Message) error {
	options, err := r.unpack(w)
	if err != nil {
		return err
	}
	if w.Destination.Kind != message.Topic {
		// A message that has left and come back is no repeat: it arrived there later, by a longer path.
		options.ID = peer.Fingerprint(&w.ID, w.BrokerInTime*maxPath+int64(len(w.BrokerPath)))
	}
	return r.store(options)
}

func (r *receiver) store(options broker.Relay) error {
	repeated, err := r.session.Relay(&r.message, options)
	if repeated {
		r.record.duplicates.Add(1)
	} else if err == nil {
		r.record.received.Add(1)
	}
	return err
}

func (r *receiver) storeInOrder(w *codec.Message, from *source) error {
	at, priority := w.TargetConsumer, message.ClampPriority(int64(int8(w.Priority)))
	switch {
	case from.refused == at.Session:
		return nil // The other side has closed that stream, and ignores the answer.
	case at.Value <= from.marks[priority]:
		r.record.duplicates.Add(1)
		return nil
	}
	if err := r.once(w, r.stage); err != nil {
		from.refused = at.Session
		return err
	}
	if from.dirty == 0 {
		r.advanced = append(r.advanced, from)
	}
	from.marks[priority], from.dirty = at.Value, from.dirty|1<<priority
	return nil
}

func (r *receiver) stage(w *codec.Message) error {
	options, err := r.unpack(w)
	if err == nil && r.tx == nil {
		r.tx, err = r.session.Begin()
	}
	if err != nil {
		return err
	}
	options.Tx, options.NoHold = r.tx, true
	return r.store(options)
}

// abandon lets other links bring what the open batch has claimed.
func (r *receiver) abandon() { r.seen.settle(false, r.topicIDs...) }

// flush commits the open batch with its marks, and answers for all of it.
func (r *receiver) flush() error {
	r.message.Reset()
	if r.tx != nil {
		for _, from := range r.advanced {
			for priority, mark := range from.marks {
				if from.dirty&(1<<priority) != 0 {
					r.tx.SetNote(r.space(), strconv.Itoa(priority)+from.name, strconv.FormatInt(mark, 10))
				}
			}
			from.dirty = 0
		}
		if err := r.tx.Commit(); err != nil {
			return err
		}
		r.seen.settle(true, r.topicIDs...)
	}
	r.answer(r.last)
	r.tx, r.advanced, r.topicIDs, r.last, r.messages, r.bytes = nil, r.advanced[:0], r.topicIDs[:0], codec.Header{}, 0, 0
	return nil
}
