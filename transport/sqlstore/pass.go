package sqlstore

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"unique"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// mirror is what a writer knows of the tables. It holds nothing for each row: a row's ID is its
// message's id, and the last checkpoint says which there are. It is dropped after any failure.
type mirror struct {
	stamp        stamp
	view         *fsm.View // nil until the tables have been compared with a checkpoint
	maxRowSize   int
	acks         map[ackKey]ackRow
	topics       topics
	branches     map[fsm.StageID]*branch
	preparedRows int64
	keyRules     keyRules
	// These are the messages that no row can hold, and those that are not persistent.
	unfit, nonPersistent absentees
}

// absentees are waiting messages that have no row, each with its container.
type absentees map[fsm.MessageID]unique.Handle[string]

func newMirror() *mirror {
	return &mirror{topics: topics{}, branches: map[fsm.StageID]*branch{}, unfit: absentees{}, nonPersistent: absentees{}}
}

// pass writes one checkpoint.
type pass struct {
	*mirror
	*contents
	edits
	log       *slog.Logger
	memory    *memory.Budget
	unread    []fsm.Item
	warned    bool
	storesAll bool // even the messages that are not persistent
}

// write makes the tables hold the checkpoint. With adopted, none of their rows is the checkpoint's.
func (p *pass) write(adopted bool) (err error) {
	if p.view == nil {
		err = p.reconcile(adopted)
	} else {
		err = p.writeChanges()
	}
	if err != nil {
		return err
	}
	if err := p.insertUnread(); err != nil {
		return err
	}
	if err := p.flush(); err != nil {
		return err
	}
	if err := p.writeBranches(); err != nil {
		return err
	}
	p.omitted.Messages += len(p.unfit)
	p.omitted.NonPersistent += len(p.nonPersistent)
	p.rules = p.keyRules
	have := p.acks
	p.acks = p.ackRows(p.topics, p.branches)
	return p.t.writeAcks(have, p.acks)
}

// reconcile walks the table's keys beside the checkpoint's, and so finds what to insert and what to delete.
func (p *pass) reconcile(adopted bool) (err error) {
	if p.maxRowSize, err = p.t.maxRowSize(); err != nil {
		return err
	}
	if p.keyRules, err = p.t.readKeyRules(); err != nil {
		return err
	}
	for _, statement := range [...]string{"DELETE FROM " + p.t.acks, "UPDATE " + p.t.messages + " SET XID = NULL WHERE XID IS NOT NULL"} {
		if _, err := p.t.exec(statement); err != nil {
			return err
		}
	}
	keys := newKeyReader(p.t)
	if adopted {
		if _, err := p.deleteBefore(keys, math.MaxInt64); err != nil {
			return err
		}
	}
	for item := range p.Since(nil, carries) {
		found, err := p.deleteBefore(keys, int64(item.ID))
		if err == nil && !found {
			err = p.add(item)
		}
		if err != nil {
			return err
		}
	}
	_, err = p.deleteBefore(keys, math.MaxInt64)
	return err
}

// deleteBefore deletes the rows up to an ID, and reports whether that one is there.
func (p *pass) deleteBefore(keys *keyReader, id int64) (found bool, err error) {
	for {
		k, ok, err := keys.peek()
		if err != nil || !ok || k.id > id {
			return false, err
		}
		if keys.drop(); k.id == id {
			p.topics.add(k)
			return true, nil
		}
		if err := p.delete(k.id); err != nil {
			return false, err
		}
	}
}

func (p *pass) writeChanges() error {
	var settled []int64 // by a subscription, while another may still wait for them
	for item := range p.view.Since(p.View, carries) {
		var err error
		if p.leaves(p.unfit, item.ID) || p.leaves(p.nonPersistent, item.ID) {
			continue
		}
		if item.Queues[0].Role == fsm.Plain {
			err = p.delete(int64(item.ID))
		} else if settled = append(settled, int64(item.ID)); len(settled) >= min(p.t.maxRows, maxTuples) {
			err, settled = p.deleteUnwanted(settled), settled[:0]
		}
		if err != nil {
			return err
		}
	}
	if err := p.deleteUnwanted(settled); err != nil {
		return err
	}
	for item := range p.Since(p.view, carries) {
		if err := p.add(item); err != nil {
			return err
		}
	}
	return nil
}

// leaves reports whether a message that some queue has settled is among the absent. It stays there while a subscription holds it.
func (p *pass) leaves(absent absentees, id fsm.MessageID) bool {
	container, found := absent[id]
	if found && !slices.ContainsFunc(p.subscribers(container.Value()), func(q *fsm.Queue) bool { _, holds := q.Find(id); return holds }) {
		delete(absent, id)
	}
	return found
}

// deleteUnwanted deletes those of some topics' rows that no subscription holds any more.
func (p *pass) deleteUnwanted(ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	var k key
	var unwanted []int64
	subscribers := map[string][]*fsm.Queue{}
	holds := func(q *fsm.Queue) bool {
		_, found := q.Find(fsm.MessageID(k.id))
		return found
	}
	_, err := p.t.query("SELECT ID, CONTAINER FROM "+p.t.messages+" WHERE ID IN "+idList(ids), nil, []any{&k.id, &k.container}, func() error {
		if subscribers[k.container] == nil {
			subscribers[k.container] = p.subscribers(k.container)
		}
		if !slices.ContainsFunc(subscribers[k.container], holds) {
			p.topics.remove(k)
			unwanted = append(unwanted, k.id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.deletes = append(p.deletes, unwanted...)
	return p.flush()
}

func (p *pass) add(item fsm.Item) error {
	if p.unread = append(p.unread, item); len(p.unread) < maxTuples {
		return nil
	}
	return p.insertUnread()
}

func (p *pass) insertUnread() error {
	items := p.unread
	p.unread = p.unread[:0]
	return p.readAll(items, func(item *fsm.Item, m *message.Message, deliveries int, unread error) error {
		if !m.Persistent {
			p.nonPersistent[item.ID] = unique.Make(m.Destination.String())
			return nil
		}
		row, err := newRow(int64(item.ID), m, deliveries, p.maxRowSize)
		if err = cmp.Or(unread, err); err != nil {
			p.leaveOut(item.ID, m, err)
			return nil
		}
		p.topics.add(row.key)
		return p.insert(&row)
	})
}

func (p *pass) leaveOut(id fsm.MessageID, m *message.Message, reason error) {
	if p.unfit[id] = unique.Make(m.Destination.String()); !p.warned {
		p.warned = true
		p.log.Warn("a message is left out of the SQL store", "destination", m.Destination.String(), "message", m.MessageID(), "reason", reason)
	}
}

// visitor gets a message with its whole body, unless unread says why there is no memory for that.
type visitor func(item *fsm.Item, m *message.Message, deliveries int, unread error) error

func (p *pass) readAll(items []fsm.Item, visit visitor) (err error) {
	for len(items) > 0 && err == nil {
		n := pageLength(items)
		if len(items[0].Parts) > 0 {
			err = p.readLarge(items[0], visit)
		} else {
			err = p.read(items[:n], nil, visit)
		}
		if items = items[n:]; err == nil {
			err = p.t.keepAlive()
		}
	}
	return err
}

// readLarge takes its turn with the conversions, and keeps it until the database has the row.
func (p *pass) readLarge(item fsm.Item, visit visitor) error {
	const copies = 3 // the row, and two in the driver
	size := int64(item.Blob.Size)
	for _, part := range item.Parts {
		size += int64(part.Size)
	}
	if err := p.memory.CheckJob(copies * size); err != nil {
		item.Parts = nil
		return p.read([]fsm.Item{item}, err, visit)
	}
	return p.memory.Work(copies*size, func() error {
		if err := p.read([]fsm.Item{item}, nil, visit); err != nil {
			return err
		}
		return p.flush()
	})
}

func (p *pass) read(items []fsm.Item, unread error, visit visitor) error {
	return p.Read(items, func(item *fsm.Item, m *message.Message, deliveries int) error {
		m.Persistent = m.Persistent || p.storesAll
		return visit(item, m, deliveries, unread)
	})
}
