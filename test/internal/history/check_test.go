package history

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// parse reads steps such as "send 1 p9 q,r" and "get 1 again @b". The queue is q unless one is named.
func parse(script string) (events []Event) {
	kinds := map[string]Kind{
		"send": Sending, "ok": Confirmed, "attach": Attaching, "get": Delivered, "ack": Acking, "acked": Acked,
		"commit": Committing, "committed": Committed, "digest": Digest,
		"handle": Handling, "dead": DeadLettered, "stranded": Stranded,
	}
	for step := range strings.SplitSeq(script, ";") {
		words := strings.Fields(step)
		e := Event{Kind: kinds[words[0]], Queue: "q"}
		for _, word := range words[1:] {
			number, err := strconv.Atoi(word)
			switch {
			case err == nil:
				e.Message, e.Index = ID{"s", number}, uint64(number)
			case word == "again":
				e.Redelivered = true
			case word == "changed":
				e.Sum = word
			case word[0] == '@':
				e.Connection = word
			case word[0] == 'g':
				e.Group = word
			case word[0] == 'p':
				e.Priority = int(word[1] - '0')
			case word[0] == 't':
				e.Tx = word
			case word[0] == 'n':
				e.Node = word
			default:
				e.Queue = word
			}
		}
		if e.Kind == Sending {
			e.Queues, e.Queue = strings.Split(e.Queue, ","), ""
		}
		events = append(events, e)
	}
	return events
}

func TestCheck(t *testing.T) {
	const move = "send 1; ok 1; get 1; ack 1 t1; send 2 t1 r; send 3 t1 r; "
	for name, test := range map[string]struct {
		script string
		want   Rule
	}{
		"the usual way":                         {"send 1; ok 1; get 1; ack 1; acked 1", ""},
		"delivery before the confirmation":      {"send 1; get 1; ack 1; ok 1; send 2 p0; attach; get 2; ack 2", ""},
		"an unconfirmed send may vanish":        {"send 1", ""},
		"an unconfirmed ack may be undone":      {"send 1; ok 1; get 1; ack 1; attach; get 1 again; ack 1", ""},
		"a first delivery may have the flag":    {"send 1; ok 1; get 1 again; ack 1", ""},
		"priorities pass each other":            {"send 1 p0; send 2 p9; ok 1; ok 2; attach; get 2; get 1; ack 1; ack 2", ""},
		"a late high priority cannot pass":      {"send 1 p0; ok 1; attach; send 2 p9; ok 2; get 1; get 2; ack 1; ack 2", ""},
		"an unanswered commit may happen":       {move + "commit t1; get 2 r; get 3 r; ack 2 r; ack 3 r", ""},
		"an unanswered commit may not":          {move + "commit t1; attach; get 1 again; ack 1", ""},
		"replicas at different indexes":         {"digest 1 n1; digest 2 n2 changed; digest 1 n3", ""},
		"what fails may be a dead letter":       {"send 1; ok 1; get 1; handle 1; dead 1; dead 1", ""},
		"what was only prefetched may not":      {"send 1; send 2; get 1; get 2; handle 1; dead 1; dead 2", DeadUnseen},
		"a message stays with an idle consumer": {"send 1; get 1; ack 1; stranded", InFlightForEver},
		"two consumers share a queue":           {"send 1 g1; send 2 g2; send 3; get 3 @a; get 2 @b; get 1 @a; ack 1 @a; ack 2 @b; ack 3 @a", ""},
		"a group moves with what was held":      {"send 1 g1; send 2 g1; get 1 @a; get 1 again @b; get 2 @b; ack 1 @b; ack 2 @b", ""},
		"a group moves after an ack":            {"send 1 g1; send 2 g1; get 1 @a; ack 1 @a; get 2 @b; ack 2 @b", ""},
		"a deposed leader's copy comes late":    {"send 1; get 1 again @b; ack 1 @b; acked 1 @b; get 1 @a; ack 1 @a", ""},
		"a group is at two consumers":           {"send 1 g1; send 2 g1; get 1 @a; get 2 @b; ack 1 @a; ack 2 @b", GroupSplit},
		"a group is out of order":               {"send 1 g1; send 2 g1; get 2 @a; get 1 @a; ack 1 @a; ack 2 @a", GroupSplit},
		"two consumers get it as new":           {"send 1; get 1 @a; get 1 @b; ack 1 @b", Unflagged},
		"one of two consumers gets it twice":    {"send 1; get 1 @a; get 1 again @a; ack 1 @a", StoredTwice},
		"two consumers' acks are confirmed":     {"send 1; get 1 @a; acked 1 @a; get 1 again @b; acked 1 @b", AckUndone},
		"neither of two consumers acks":         {"send 1; get 1 @a; get 1 again @b", Lost},
		"a confirmed send never comes":          {"send 1; ok 1", Lost},
		"an unacknowledged one never returns":   {"send 1; get 1; attach", Lost},
		"nor one whose ack was undone":          {"send 1; get 1; ack 1; attach; get 1 again", Lost},
		"one subscription misses it":            {"send 1 q,r; get 1; ack 1", Lost},
		"a confirmed ack is undone":             {"send 1; get 1; ack 1; acked 1; attach; get 1 again; ack 1", AckUndone},
		"nobody sent it":                        {"get 1; ack 1", Invented},
		"nobody sent it there":                  {"send 1; get 1 r", Invented},
		"its body changes":                      {"send 1; get 1 changed; ack 1", Altered},
		"a repeat has no flag":                  {"send 1; get 1; attach; get 1; ack 1", Unflagged},
		"a resend is stored":                    {"send 1; get 1; get 1; ack 1", StoredTwice},
		"half of a transaction's sends":         {move + "commit t1; get 2 r; ack 2 r", TornTx},
		"a send without a commit":               {"send 1 t1; get 1; ack 1", TornTx},
		"a confirmed commit without its send":   {"send 1 t1; commit t1; committed t1", TornTx},
		"a transaction's sends, not its ack":    {move + "commit t1; attach; get 1 again; ack 1; get 2 r; get 3 r; ack 2 r; ack 3 r", AckUndone},
		"a transaction's ack, not its sends":    {move + "commit t1", Lost},
		"two swap places":                       {"send 1; send 2; get 2; get 1; ack 1; ack 2", OutOfOrder},
		"one is skipped until a reconnect":      {"send 1; send 2; get 2; ack 2; attach; get 1 again; ack 1", OutOfOrder},
		"one that comes back loses its place":   {"send 1; send 2; get 1; attach; get 2; get 1 again; ack 1; ack 2", OutOfOrder},
		"a low priority goes first":             {"send 1 p0; send 2 p9; ok 1; ok 2; attach; get 1; get 2; ack 1; ack 2", Overtaken},
		"replicas differ at one and the same":   {"digest 1 n1; digest 1 n2 changed", Diverged},
	} {
		t.Run(name, func(t *testing.T) {
			var got, want []Rule
			for _, violation := range Check(parse(test.script)).Violations {
				got = append(got, violation.Rule)
			}
			if test.want != "" {
				want = append(want, test.want)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s\nbreaks %q, want %q", test.script, got, want)
			}
		})
	}
}
