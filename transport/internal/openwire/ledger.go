package openwire

import (
	"hash/maphash"
	"slices"
	"sort"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
)

// ledger finds a consumer's deliveries by the message ids that acknowledgements quote.
// Settled entries linger until the next prune.
type ledger struct {
	entries []entry // in the order dispatched
	// oldest and newest are the broker sequences of the first and last entries there have ever been.
	oldest, newest int64
	// seen is the last delivery that an acknowledgement showed the application to have had.
	seen    broker.Tag
	pruneAt int
	// No entry up to the sequence closedUpTo was open when the consumer had had that many rollbacks.
	closedUpTo int64
	rollbacks  uint64
}

type entry struct {
	tag      broker.Tag
	sequence int64
	identity uint64
	settle.Standing
	// delivered says that the client's application is known to have had it.
	delivered bool
	// repeat says that the client may have had this very copy of the message before.
	repeat bool
}

// minPrune is the size below which a ledger is not worth pruning.
const minPrune = 64

var identitySeed = maphash.MakeSeed()

func identity(id *codec.MessageID) uint64 {
	return maphash.String(identitySeed, id.Producer.Connection) ^
		maphash.Comparable(identitySeed, [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence})
}

func (l *ledger) add(tag broker.Tag, id *codec.MessageID, repeat bool) {
	if l.newest = id.BrokerSequence; l.oldest == 0 {
		l.oldest = l.newest
	}
	l.entries = append(l.entries, entry{tag: tag, sequence: id.BrokerSequence, identity: identity(id), repeat: repeat})
}

// from returns the position of the first entry whose sequence is at least the one given.
func (l *ledger) from(sequence int64) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].sequence >= sequence })
}

func (l *ledger) has(sequence int64) bool {
	i := l.from(sequence)
	return i < len(l.entries) && l.entries[i].sequence == sequence
}

// place is where an id stands in a ledger: one entry, or the gap that a pruned one left.
type place struct {
	start, end int
	// stale says that the client got the message from an earlier connection. The entry, if there
	// is one, is its redelivery, and says nothing about what the client has seen around it.
	stale bool
}

func (l *ledger) find(id *codec.MessageID) place {
	want := identity(id)
	if sequence := id.BrokerSequence; sequence != 0 && sequence >= l.oldest && sequence <= l.newest {
		switch i := l.from(sequence); {
		case i == len(l.entries) || l.entries[i].sequence != sequence:
			return place{start: i, end: i}
		case l.entries[i].identity == want:
			return place{start: i, end: i + 1}
		}
	}
	i := slices.IndexFunc(l.entries, func(e entry) bool { return e.identity == want && !e.Done() })
	if i < 0 {
		return place{stale: true}
	}
	return place{start: i, end: i + 1, stale: id.BrokerSequence != 0}
}

// knownIn returns the positions of the open entries at the two ends of a range that cannot be trusted,
// and of all that the application is known to have had.
func (l *ledger) knownIn(first, last place) (ends, known []int) {
	refresh(l.entries)
	for i, e := range l.entries {
		isEnd := i >= first.start && i < first.end || i >= last.start && i < last.end
		if e.Open() && isEnd {
			ends = append(ends, i)
		}
		if e.Open() && (isEnd || e.delivered || first.stale && !last.stale && i < last.end) {
			known = append(known, i)
		}
	}
	return ends, known
}

// seenUpTo returns the last delivery that the application had, given the last sequence that it saw.
func (l *ledger) seenUpTo(sequence int64) broker.Tag {
	i := sort.Search(len(l.entries), func(i int) bool { return l.entries[i].sequence > sequence })
	if i == 0 {
		return l.seen
	}
	return max(l.seen, l.entries[i-1].tag)
}

// unfinished returns the entries from start to end, less a first part that is known to hold no open one. A client
// with many branches prepared names all their messages again in each acknowledgement.
func (l *ledger) unfinished(start, end int, rollbacks uint64) []entry {
	if end-start < minPrune {
		return l.entries[start:end]
	}
	if rollbacks != l.rollbacks {
		refresh(l.entries)
		l.closedUpTo, l.rollbacks = 0, rollbacks
	}
	i := l.from(l.closedUpTo + 1)
	for ; i < end && !l.entries[i].Open(); i++ {
		l.closedUpTo = l.entries[i].sequence
	}
	return l.entries[min(max(start, i), end):end]
}

// refresh learns how the transactions of these entries ended.
func refresh(entries []entry) {
	var outcomes settle.Refresher
	for i := range entries {
		outcomes.Refresh(&entries[i].Standing)
	}
}

// prune drops settled entries once the ledger has doubled, which makes its cost constant for each.
func (l *ledger) prune() {
	if len(l.entries) < max(l.pruneAt, minPrune) {
		return
	}
	refresh(l.entries)
	l.entries = slices.DeleteFunc(l.entries, entry.Done)
	l.pruneAt = 2 * len(l.entries)
	if cap(l.entries) > 4*max(l.pruneAt, minPrune) {
		l.entries = slices.Clone(l.entries)
	}
}
