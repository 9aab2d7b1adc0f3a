package commit

import "time"

// longestSleep bounds how late a jump of the clock can make an alarm.
const longestSleep = time.Minute

// Alarm runs a function under the lock. It may go off early, so the function checks the time itself.
// The zero value is not set.
type Alarm struct {
	timer *time.Timer
	at    time.Time
}

// IsSet reports whether the alarm is yet to go off.
func (a *Alarm) IsSet() bool { return a.timer != nil }

// Schedule sets an alarm, unless it is already set for an earlier time.
func (t *Term) Schedule(a *Alarm, after time.Duration, ring func()) {
	at := time.Now().Add(min(after, longestSleep))
	if t.ended || a.timer != nil && !a.at.After(at) {
		return
	}
	t.Cancel(a)
	t.alarms[a] = struct{}{}
	a.at = at
	a.timer = time.AfterFunc(time.Until(at), func() {
		t.Do(func() {
			switch {
			case a.timer == nil || !a.at.Equal(at):
			case t.Held():
				t.AddGate(heldAlarm{t, a.timer})
			default:
				t.Cancel(a)
				ring()
			}
		})
	})
}

// Cancel unsets an alarm.
func (t *Term) Cancel(a *Alarm) {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
		delete(t.alarms, a)
	}
}

// Until returns how long to set an alarm for a moment in Unix milliseconds, however far off that is.
func (t *Term) Until(moment int64) time.Duration {
	now := t.Now()
	return time.Duration(min(max(moment, now)-now, longestSleep.Milliseconds())) * time.Millisecond
}
