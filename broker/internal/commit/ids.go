package commit

import "github.com/ferrymq/ferry/fsm"

// serialsPerTerm puts each leader's serials beyond those of the last, whose clock may have been ahead
// and who spent some on messages that were not stored. It is 16 million of them, or a quarter of a second.
const serialsPerTerm = 1 << 28

func firstSerial(lastStored fsm.MessageID, term uint64) uint64 {
	return uint64(lastStored) + term*serialsPerTerm
}

func (t *Term) continueIDs() {
	var lastStored fsm.MessageID
	lastStored, t.lastQueue, t.lastStage = t.State.Last()
	t.serial.Store(firstSerial(lastStored, t.Number()))
}

// NextSerial returns a number that no message has, stored or not. It needs no lock.
func (t *Term) NextSerial(now int64) fsm.MessageID {
	const noPriority = 15
	for {
		last := t.serial.Load()
		if next := fsm.MessageID(last).Next(now, noPriority); t.serial.CompareAndSwap(last, uint64(next)) {
			return next
		}
	}
}

// NextQueue returns an id that no queue has had.
func (t *Term) NextQueue() fsm.QueueID {
	t.lastQueue++
	return t.lastQueue
}

// NextStage returns an id that no transaction or upload has had.
func (t *Term) NextStage() fsm.StageID {
	t.lastStage++
	return t.lastStage
}

// LastStored returns the id of the newest committed message.
func (t *Term) LastStored() fsm.MessageID {
	last, _, _ := t.State.Last()
	return last
}
