package mqtt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
)

const (
	packetIDCount = 1<<16 - 1
	// millisecondStride keeps the packet ids of messages stored in one millisecond about a thousand
	// places from those of the next. Stored ids count in sixteens from the time, so they would overlap.
	millisecondStride = 16_001
	// maxAbsent bounds the packet ids kept for messages that may never come back, as after a purge.
	maxAbsent = 4 * maxWindow
)

// messageKey names a stored message in one of a session's subscriptions, on every leader.
type messageKey struct {
	stored uint64
	source uint32 // zero for the session's own subscription
}

func (k messageKey) isShared() bool { return k.source != 0 }

// phase is how far an inflight has come. The values are stored.
type phase uint8

const (
	published phase = iota // waits for PUBACK or PUBREC
	released               // waits for PUBCOMP
	absent                 // was published on an earlier connection, and waits to be delivered again
)

// inflight is a message that has a packet id on its way to the client.
type inflight struct {
	consumer   *broker.Consumer
	tag        broker.Tag
	key        messageKey
	expiration int64
	// order is the turn of its PUBREC, in which PUBRELs must be sent again.
	order uint64
	qos   uint8
	phase phase
	// noted says that the session's notes hold the packet id.
	noted bool
}

// packetIDTable hands out packet ids.
//
// A message must have the same id when it is sent again, also by another leader. So the id follows
// from the message's place in the store, and at QoS 1 nothing needs writing down unless that id is
// taken. At QoS 2 the id is always noted, as it outlasts the message.
type packetIDTable struct {
	byID     map[uint16]inflight
	absent   map[messageKey]uint16
	open     int // those that count against the client's receive maximum
	unstored uint64
	spare    uint16
	receipts uint64
}

func (fs *packetIDTable) restore(sent map[uint16]inflight, now int64) {
	for id, f := range sent {
		if f.phase == published {
			f.phase = absent
		}
		fs.receipts = max(fs.receipts, f.order)
		fs.put(id, f)
	}
	oldestFirst := slices.SortedFunc(maps.Keys(fs.absent), func(a, b messageKey) int { return cmp.Compare(a.stored, b.stored) })
	for _, key := range oldestFirst {
		id := fs.absent[key]
		// The client may hold the id of a message that is gone, and only a PUBREL makes it let go.
		if f := fs.byID[id]; len(fs.absent) > maxAbsent || f.expiration != 0 && f.expiration < now {
			fs.release(id)
		}
	}
}

func (fs *packetIDTable) put(id uint16, f inflight) {
	if fs.byID == nil {
		fs.byID, fs.absent = map[uint16]inflight{}, map[messageKey]uint16{}
	}
	if fs.byID[id] = f; f.phase == absent {
		fs.absent[f.key] = id
	} else {
		fs.open++
	}
}

func (fs *packetIDTable) remove(id uint16) inflight {
	f := fs.byID[id]
	if delete(fs.byID, id); f.phase == absent {
		delete(fs.absent, f.key)
	} else {
		fs.open--
	}
	return f
}

// release records that the client has the message.
func (fs *packetIDTable) release(id uint16) inflight {
	f := fs.remove(id)
	fs.receipts++
	f.phase, f.order, f.consumer = released, fs.receipts, nil
	fs.put(id, f)
	return f
}

// earlier returns the inflight that an earlier connection noted for a message.
func (fs *packetIDTable) earlier(key messageKey) (id uint16, ok bool) {
	id, ok = fs.absent[key]
	return id, ok
}

// choose returns a free id for a message, and whether any leader would work out the same.
func (fs *packetIDTable) choose(key messageKey) (id uint16, natural bool) {
	place := key.stored + millisecondStride*uint64(fsm.MessageID(key.stored).Time())
	if place == 0 {
		fs.unstored++
		place = fs.unstored
	}
	id, natural = uint16((place-1)%packetIDCount+1), true
	for {
		if _, taken := fs.byID[id]; !taken && id != 0 {
			return id, natural
		}
		fs.spare-- // Downwards, so as not to take the ids of the messages that come next.
		id, natural = fs.spare, false
	}
}

// releasedInOrder returns the ids that wait for a PUBCOMP.
func (fs *packetIDTable) releasedInOrder() []uint16 {
	var ids []uint16
	for id, f := range fs.byID {
		if f.phase == released {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b uint16) int { return cmp.Compare(fs.byID[a].order, fs.byID[b].order) })
	return ids
}

func (fs *packetIDTable) hasAnyOf(consumer *broker.Consumer) bool {
	for _, f := range fs.byID {
		if f.consumer == consumer {
			return true
		}
	}
	return false
}
