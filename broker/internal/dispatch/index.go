package dispatch

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

const (
	// maxIndexes bounds the indexes of one queue, since each may hold every message.
	maxIndexes = 8
	// indexPage is how many messages an index reads between two looks at the queue.
	indexPage = 1024
)

// index serves the feeds of a queue whose selectors ask for equality in the same fields, as in request and reply.
// It reads each message once, whatever the number of feeds, and shows it only to those that ask for its key.
type index struct {
	queue  *Queue
	fields selector.Fields
	name   string // of the fields

	feeds     map[string]*feed // by selector
	byKey     map[selector.Key][]*feed
	idle      []*feed // without consumers, oldest first
	idleSince time.Time

	messages keyedMessages
	cursors  [priorities]fsm.MessageID // the last message of each lane that has been read
	returned []fsm.MessageID           // came back, and their feeds are yet to be told
	// These have a bit for each lane that has messages behind its cursor, and for each that has a returned one.
	behind, returning uint16
	reading           bool
	waiting           []*feed // that cannot tell their next message before it has read more
}

// indexFor returns the index for some fields. It returns nil where the queue has too many, and for
// its only selector, which gains nothing by one.
func (q *Queue) indexFor(fields selector.Fields) *index {
	name := fields.String()
	for _, x := range q.indexes {
		if x.name == name {
			return x
		}
	}
	alone := len(q.indexes) == 0 && !slices.ContainsFunc(q.feeds, func(f *feed) bool { return f.selector != nil })
	if alone || len(q.indexes) == maxIndexes {
		return nil
	}
	x := &index{
		queue: q, fields: fields, name: name, feeds: map[string]*feed{}, byKey: map[selector.Key][]*feed{},
		messages: newKeyedMessages(), behind: allLanes,
	}
	q.indexes = append(q.indexes, x)
	x.read()
	return x
}

func (x *index) feedFor(s *selector.Selector, keys []selector.Key) *feed {
	if f := x.feeds[s.String()]; f != nil {
		x.idle = slices.DeleteFunc(x.idle, func(other *feed) bool { return other == f })
		return f
	}
	f := &feed{queue: x.queue, selector: s, hopeful: allLanes, index: x, keys: keys}
	x.feeds[s.String()] = f
	for _, key := range keys {
		x.byKey[key] = append(x.byKey[key], f)
	}
	return f
}

// retire keeps a feed that has lost its last consumer until some more have.
func (x *index) retire(f *feed) {
	if x.idle, x.idleSince = append(x.idle, f), time.Now(); len(x.idle) <= maxIdleFeeds {
		return
	}
	oldest := x.idle[0]
	x.idle = slices.Delete(x.idle, 0, 1)
	delete(x.feeds, oldest.selector.String())
	for _, key := range oldest.keys {
		if x.byKey[key] = slices.DeleteFunc(x.byKey[key], func(other *feed) bool { return other == oldest }); len(x.byKey[key]) == 0 {
			delete(x.byKey, key)
		}
	}
}

func (x *index) unused() bool { return len(x.idle) == len(x.feeds) }

// unsure returns the lanes where any feed may have a message that it has not been told of. A nil index has none.
func (x *index) unsure() uint16 {
	if x == nil {
		return 0
	}
	return x.behind | x.returning
}

func (x *index) await(f *feed) finding {
	if !f.waiting {
		f.waiting, x.waiting = true, append(x.waiting, f)
	}
	return unknown
}

// arrived takes a message that has just been stored.
func (x *index) arrived(a *arrival) {
	priority := a.ID.Priority()
	if a.ID <= x.cursors[priority] {
		return
	}
	if x.behind&(1<<priority) != 0 || !a.decode() {
		x.behind |= 1 << priority
		x.read()
		return
	}
	x.cursors[priority] = a.ID
	if key, ok := x.fields.KeyOf(a.decoded); ok {
		x.messages.add(key, a.ID)
		for _, f := range x.byKey[key] {
			if f.checkArrival(a) {
				f.hope(priority)
			}
		}
	}
}

// offer takes a message that has come back. Only reading it again tells whose it is.
func (x *index) offer(id fsm.MessageID) {
	x.returned, x.returning = append(x.returned, id), x.returning|1<<id.Priority()
	x.read()
}

// read has the index catch up in the background.
func (x *index) read() {
	if x.reading {
		return
	}
	x.reading = true
	q := x.queue
	q.term.Spawn(func() {
		var page readPage
		for q.term.Do(func() { x.nextPage(&page) }); len(page.refs) > 0; {
			err := q.dispatcher.reader.Each(q.Source(), page.refs, func(ref *fsm.Ref, m *message.Message) {
				if key, ok := x.fields.KeyOf(m); ok {
					page.keyed = append(page.keyed, keyedID{key, ref.ID})
				}
			})
			if err != nil {
				q.term.Sleep(stored.RetryDelay)
			}
			q.term.Do(func() {
				if err == nil {
					x.take(&page)
				}
				x.nextPage(&page)
			})
		}
	})
}

// readPage is some messages of one lane, or else the first so many of those that came back.
type readPage struct {
	refs     []fsm.Ref
	returned int
	keyed    []keyedID
}

// nextPage leaves the page empty if there is nothing more to read.
func (x *index) nextPage(page *readPage) {
	q, behind, returning := x.queue, x.behind, x.returning
	*page = readPage{refs: page.refs[:0], keyed: page.keyed[:0]}
	if q.term.Ended() || !slices.Contains(q.indexes, x) {
		return
	}
	for ; page.returned < len(x.returned) && len(page.refs) < indexPage; page.returned++ {
		if ref, ok := q.Messages().Find(x.returned[page.returned]); ok {
			page.refs = append(page.refs, ref)
		}
	}
	if len(page.refs) == 0 {
		x.returned, x.returning, page.returned = nil, 0, 0
	}
	for lanes := x.behind; lanes != 0; lanes &^= 1 << highestLane(lanes) {
		priority := highestLane(lanes)
		if _, more := q.Messages().Next(priority, x.cursors[priority]); !more {
			x.behind &^= 1 << priority
		}
	}
	if len(page.refs) == 0 && x.behind != 0 {
		priority := highestLane(x.behind)
		for ref := range q.Messages().After(priority, x.cursors[priority]) {
			if page.refs = append(page.refs, ref); len(page.refs) == indexPage {
				break
			}
		}
	}
	if x.reading = len(page.refs) > 0; x.behind != behind || x.returning != returning {
		for _, f := range x.waiting {
			f.waiting = false
			f.resume()
		}
		x.waiting = nil
	}
}

func (x *index) take(page *readPage) {
	if last := page.refs[len(page.refs)-1].ID; page.returned == 0 {
		x.cursors[last.Priority()] = last
	}
	x.returned = x.returned[page.returned:]
	for _, m := range page.keyed {
		if page.returned == 0 {
			x.messages.add(m.key, m.id)
		}
		for _, f := range x.byKey[m.key] {
			if page.returned == 0 {
				f.lane(m.id.Priority()).atEnd = false
				f.hope(m.id.Priority())
			} else {
				f.offer(m.id)
			}
		}
	}
}
