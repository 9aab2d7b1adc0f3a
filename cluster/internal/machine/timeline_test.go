package machine

import "testing"

func TestATimelineStaysSmallAndCloseToTheTruth(t *testing.T) {
	const last, frozen = 1_000_000, 1234
	var timeline Timeline
	for index := uint64(1); index <= last; index++ {
		if timeline.add(index, int64(index), 2); index == frozen+1 {
			timeline.Since("frozen", frozen)
		}
	}
	if len(timeline.moments) >= maxMoments {
		t.Errorf("it holds %d moments", len(timeline.moments))
	}
	if oldest, messages := timeline.Since("frozen", frozen); oldest.UnixMilli() != frozen+1 || messages != 2*(last-frozen) {
		t.Errorf("a frozen standby lacks %d messages, from %d on", messages, oldest.UnixMilli())
	}
	for behind := uint64(1); behind < last; behind *= 3 {
		if _, messages := timeline.Since("moving", last-behind); messages > 2*behind || messages < 2*behind*9/10 {
			t.Errorf("%d entries behind, it lacks %d messages", behind, messages)
		}
	}
	if oldest, messages := timeline.Since("current", last); !oldest.IsZero() || messages != 0 {
		t.Errorf("a current standby lacks %d messages", messages)
	}
}
