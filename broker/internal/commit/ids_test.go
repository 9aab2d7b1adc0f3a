package commit

import (
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

func TestSerialsDoNotRepeatAfterALeaderWhoseClockRanAhead(t *testing.T) {
	const now, ahead = 1_000, 3_600_000
	lastStored, lastSerial := fsm.MessageID(0).Next(ahead, 0), fsm.MessageID(0)
	for term := range uint64(3) {
		var b Term
		b.serial.Store(firstSerial(lastStored, term))
		for range 1000 { // only the last is stored; the others go to live subscribers
			serial := b.NextSerial(now)
			if serial <= lastSerial {
				t.Fatalf("term %d gave %d after %d", term, serial, lastSerial)
			}
			lastSerial = serial
		}
		lastStored = lastStored.Next(now, 0)
	}
}
