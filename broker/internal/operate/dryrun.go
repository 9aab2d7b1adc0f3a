package operate

import (
	"cmp"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

const anyMessage = ^fsm.MessageID(0)

// parseThrough reads the newest message that a dry run saw. With no text, any message may be taken.
func parseThrough(text string) (fsm.MessageID, error) {
	id, err := strconv.ParseUint(cmp.Or(text, FormatID(anyMessage)), 10, 64)
	if err != nil {
		return 0, refusal.Invalid.Errorf(`%.60q is not the "through" of a dry run`, text)
	}
	return fsm.MessageID(id), nil
}

// count is carryOut for a dry run. It cannot know whether a target will have room.
func (c *change) count(refs []fsm.Ref) {
	for i, now := 0, c.Term.Now(); i < len(refs) && !c.isDone(); i++ {
		var err error
		switch _, dead := refs[i].Death(); {
		case c.queue.IsHeld(refs[i].ID) && refs[i].NotBefore <= now:
			err = errHeld
		case c.foreign[refs[i].ID] != nil:
			_, err = c.foreignOrigin(c.foreign[refs[i].ID])
		case c.replays && !dead:
			err = errNotDead
		}
		if err != nil {
			c.skip(err)
		} else {
			c.progress.Changed++
		}
	}
}
