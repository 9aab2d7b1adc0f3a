package fsm

// What each thing costs in memory besides its text, with its share of the maps and trees that hold it.
const (
	messageOverhead   = 25
	queueOverhead     = 400
	laneOverhead      = 320 // with its first chunk
	filterOverhead    = 48
	retainedOverhead  = 112
	noteOverhead      = 120
	producerOverhead  = 120
	stageOverhead     = 224
	duplicateOverhead = 64 // for each id
	// storedOverhead is what any of these adds to a snapshot besides its text.
	storedOverhead = 12
)

// footprint is a running count of the things that a state holds, other than messages.
type footprint struct{ things, overhead, text int64 }

func (f *footprint) add(overhead, text int) {
	f.things, f.overhead, f.text = f.things+1, f.overhead+int64(overhead), f.text+int64(text)
}

func (f *footprint) remove(overhead, text int) {
	f.things, f.overhead, f.text = f.things-1, f.overhead-int64(overhead), f.text-int64(text)
}

func (d *Declaration) footprint() (overhead, text int) {
	text = len(d.Destination.Name) + len(d.Owner) + len(d.User) + len(d.Name) + len(d.Selector)
	return queueOverhead + filterOverhead*len(d.Filters), text + filtersText(d.Filters)
}

func filtersText(filters []Filter) (text int) {
	for _, f := range filters {
		text += len(f.Pattern) + len(f.Extra)
	}
	return text
}

// columnBytes returns what a message's rarer fields cost.
func (r *Ref) columnBytes() int64 {
	return int64(bitIf[uint8](r.Group != 0, 4) + bitIf[uint8](r.Deadline != 0, 8) + bitIf[uint8](r.isDead(), 8) + bitIf[uint8](r.reasonSize != 0, 16))
}

// Memory estimates the bytes of memory that the state takes, from running counts. It counts the copies of a message in
// many subscriptions in full, though they may share memory, because a replica that starts from a snapshot needs that much.
func (s *State) Memory() int64 {
	total := s.messages*messageOverhead + s.columnBytes + int64(s.duplicateIDs.count)*duplicateOverhead
	for _, f := range [...]*footprint{&s.footprint, &s.producers.footprint} {
		total += f.overhead + f.text
	}
	total += int64(len(s.producers.active)) * activeProducerOverhead
	for _, x := range s.extended {
		total += x.memory()
	}
	return total
}

// SnapshotSize estimates from above the bytes of a snapshot, from running counts.
func (s *State) SnapshotSize() int64 {
	const perMessage = 24
	total := s.messages*perMessage + int64(s.duplicateIDs.count*len(DuplicateID{}))
	for _, f := range [...]*footprint{&s.footprint, &s.producers.footprint} {
		total += f.things*storedOverhead + f.text
	}
	for _, x := range s.extended {
		total += x.memory() / 2
	}
	return total
}
