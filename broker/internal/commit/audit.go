package commit

import (
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	auditKeep = 90 * 24 * time.Hour
	// actsPerSecond bounds deeds, and refusals apart from them, so that a flood of either cannot fill the log or hide the other.
	actsPerSecond = 100
	maxActText    = 4096
)

// Act is something that somebody did, or was refused.
type Act struct {
	By             string // a caller's signature
	Action, Target string
	Refused        bool
	Detail         string
}

// auditLimit counts the acts of the present second.
type auditLimit struct {
	recorded, leftOut int
	reset             Alarm
}

// Audit records an act for "ferry audit". A cluster that is still on version 1 of the rules is not switched for that.
func (t *Term) Audit(act Act) {
	if t.ended || t.Rules() < 2 {
		return
	}
	limit := &t.deeds
	if act.Refused {
		limit = &t.refusals
	}
	t.Schedule(&limit.reset, time.Second, func() {
		if limit.leftOut > 0 {
			t.recordAct(Act{Action: "more", Refused: act.Refused, Detail: fmt.Sprintf("%d more in that second were not recorded", limit.leftOut)})
		}
		limit.recorded, limit.leftOut = 0, 0
	})
	if limit.recorded == actsPerSecond {
		limit.leftOut++
		return
	}
	limit.recorded++
	t.recordAct(act)
}

const refusedMark = "!"

func (t *Term) recordAct(act Act) {
	if act.Refused {
		act.Action = refusedMark + act.Action
	}
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxActText)], "") }
	t.Record(4*maxActText).Notice(&fsm.Notice{
		Kind:  fsm.Audited,
		Place: fsm.Place{Name: cut(act.Target), Keep: auditKeep.Milliseconds()},
		Cause: fsm.Cause{By: cut(act.By), Detail: cut(act.Action + "\x00" + act.Detail)},
	}, nil)
}

// ActOf undoes Audit, given what its event holds. It needs no lock.
func ActOf(target string, cause fsm.Cause) (act Act) {
	act.By, act.Target = strings.Clone(cause.By), strings.Clone(target)
	act.Action, act.Detail, _ = strings.Cut(strings.Clone(cause.Detail), "\x00")
	act.Action, act.Refused = strings.CutPrefix(act.Action, refusedMark)
	return act
}
