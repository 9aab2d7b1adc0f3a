package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/fsm/message"
)

// TestMain seeds the random tests, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// machine drives a leader's state, a follower's and the model with the same random records.
type machine struct {
	*testLog
	follower *State
	model    *model
	frozen   *View
	frozenAs []byte
	sends    int
	uploads  StageID
}

func TestStateAgreesWithItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := &machine{testLog: newTestLog(t), follower: New(), model: newModel(), uploads: 100}
		x.replicas = append(x.replicas, &x.follower)
		x.newLeader()
		for id := range QueueID(3) {
			x.declareQueue(Declaration{ID: id + 1, Role: Role(id), Destination: testDestinations[id]})
		}
		t.Repeat(map[string]func(*rapid.T){
			"": x.check, "send": x.send, "send again": x.send, "burst": x.burst, "remove": x.remove, "drain": x.drain,
			"mark": x.mark, "fail": x.fail, "move": x.move, "declare": x.declare, "stage": x.endStage,
			"note": x.note, "retained": x.retained, "tick": x.tick, "leader": x.changeLeader, "snapshot": x.snapshot,
		})
	})
}

var (
	testDestinations = []message.Destination{{Kind: message.Queue, Name: "a"}, {Kind: message.Topic, Name: "b"}, {Kind: message.Topic, Name: "c"}}
	anyDestination   = rapid.SampledFrom(testDestinations)
	anyQueue         = rapid.SampledFrom([]QueueID{1, 1, 2, 3, 4})
	anyStage         = rapid.SampledFrom([]StageID{0, 0, 0, 1, 2})
	anyProducer      = rapid.SampledFrom([]string{"", "p", "q"})
	anyTime          = rapid.SampledFrom([]int64{0, 0, 5, 10, 1 << 50})
	anyTargets       = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Target {
		return Target{anyQueue.Draw(t, "queue"), rapid.Bool().Draw(t, "marked")}
	}), 0, 3)
)

func (x *machine) declareQueue(d Declaration) {
	x.apply(func(b *Batch) { b.Declare(d) })
	x.model.declared[d.ID] = d
}

func (x *machine) declare(t *rapid.T) {
	id := anyQueue.Draw(t, "queue")
	if rapid.IntRange(0, 3).Draw(t, "drop") == 0 {
		x.apply(func(b *Batch) { b.Drop(id) })
		x.model.drop(id)
		return
	}
	x.declareQueue(Declaration{
		ID: id, Role: Role(id % 3), Destination: anyDestination.Draw(t, "name"), Paused: rapid.Bool().Draw(t, "paused"),
		Owner: "o", User: "u", Name: "n", Selector: "a = 1", Shared: id == 2, Transient: id == 3,
		Filters: []Filter{{Pattern: rapid.String().Draw(t, "pattern"), NoLocal: true, Extra: "x"}},
	})
}

func (x *machine) send(t *rapid.T) {
	x.sends++
	x.now = anyTime.Draw(t, "clock") % (1 << 40) // the leaders' clocks jump both ways
	stage, head, rest := anyStage.Draw(t, "stage"), fmt.Sprint("message ", x.sends), rapid.SliceOfN(rapid.StringN(1, 3, -1), 0, 2).Draw(t, "parts")
	s := &Send{
		Priority: rapid.Uint8Range(0, 9).Draw(t, "priority"), Group: rapid.Uint32Range(0, 2).Draw(t, "group"),
		EndsGroup: rapid.Bool().Draw(t, "ends"), Deadline: anyTime.Draw(t, "deadline"), KeepDuplicateIDs: 2,
		Identity: Identity{Producer: anyProducer.Draw(t, "producer"), Duplicate: DuplicateID{byte(max(rapid.IntRange(-6, 3).Draw(t, "id"), 0))}},
	}
	if s.Identity.Producer != "" {
		s.Identity.Sequence = rapid.Uint64Range(0, 6).Draw(t, "sequence")
	}
	for range rapid.IntRange(1, 2).Draw(t, "routes") {
		s.Routes = append(s.Routes, Route{anyDestination.Draw(t, "to"), anyTargets.Draw(t, "targets"), rapid.Bool().Draw(t, "retain")})
	}
	if len(rest) > 0 {
		x.uploads++
		s.Upload = x.uploads
	}
	for _, part := range rest {
		x.apply(func(b *Batch) { b.Part(s.Upload, []byte(part)) })
		x.restoreFollower()
	}
	x.apply(func(b *Batch) { b.In(stage).Send(s, []byte(head[:3]), []byte(head[3:])) })
	x.model.in(stage, func() { x.model.send(s, head+strings.Join(rest, "")) })
}

// burst and drain reach the growing, packing and merging of chunks.
func (x *machine) burst(t *rapid.T) {
	n := rapid.SampledFrom([]int{20, 20, 100, chunkCapacity + 50}).Draw(t, "count")
	lanes := rapid.SampledFrom([]int{1, 1, 3}).Draw(t, "lanes")
	x.apply(func(b *Batch) {
		for i := range n {
			s := &Send{Priority: uint8(4 + i%lanes), Deadline: int64(i % 7 * (n % 3)), Routes: []Route{{Targets: []Target{{Queue: 1}}}}}
			b.Send(s, nil, []byte(fmt.Sprint(i)))
			x.model.send(s, fmt.Sprint(i))
		}
	})
}

func (x *machine) drain(t *rapid.T) {
	spare := rapid.SampledFrom([]int{2, 9, 200, 1 << 30}).Draw(t, "spare")
	var kept []modelMessage
	x.apply(func(b *Batch) {
		for i, m := range x.model.queues[1] {
			if (i+1)%spare == 0 {
				kept = append(kept, m)
			} else {
				b.Remove(1, m.id)
			}
		}
	})
	x.model.queues[1] = kept
}

// pick names a message that usually exists.
func (x *machine) pick(t *rapid.T) (QueueID, MessageID) {
	queue := anyQueue.Draw(t, "queue")
	if messages := x.model.queues[queue]; len(messages) > 0 {
		return queue, messages[rapid.IntRange(0, len(messages)-1).Draw(t, "message")].id
	}
	return queue, MessageID(rapid.Uint64Range(1, 15).Draw(t, "unknown"))
}

func (x *machine) remove(t *rapid.T) {
	stage := anyStage.Draw(t, "stage")
	queue, id := x.pick(t)
	x.apply(func(b *Batch) { b.In(stage).Remove(queue, id) })
	x.model.in(stage, func() { x.model.remove(queue, id) })
}

func (x *machine) mark(t *rapid.T) {
	queue, first := x.pick(t)
	last := first + MessageID(rapid.IntRange(0, 40).Draw(t, "span"))<<priorityBits
	x.apply(func(b *Batch) { b.Mark(queue, first, last) })
	for _, m := range x.model.inDeliveryOrder(queue) {
		m.marked = m.marked || m.priority == first.Priority() && m.id >= first && m.id <= last
	}
}

func (x *machine) fail(t *rapid.T) {
	stage, notBefore := anyStage.Draw(t, "stage"), anyTime.Draw(t, "not before")
	queue, id := x.pick(t)
	x.apply(func(b *Batch) { b.In(stage).Fail(queue, id, notBefore) })
	x.model.in(stage, func() {
		x.model.change(queue, id, func(m *modelMessage) { m.deliveries, m.notBefore = m.deliveries+1, notBefore })
	})
}

func (x *machine) move(t *rapid.T) {
	stage := anyStage.Draw(t, "stage")
	move := &Move{Targets: anyTargets.Draw(t, "targets"), Deadline: anyTime.Draw(t, "deadline"), Again: anyTime.Draw(t, "again")}
	move.Queue, move.ID = x.pick(t)
	if rapid.Bool().Draw(t, "dead") {
		move.Death = Death{anyDestination.Draw(t, "origin"), move.Queue, anyProducer.Draw(t, "reason")}
	}
	x.apply(func(b *Batch) { b.In(stage).Move(move) })
	x.model.in(stage, func() { x.model.move(move) })
}

func (x *machine) endStage(t *rapid.T) {
	stage := StageID(rapid.IntRange(1, 2).Draw(t, "stage"))
	switch how := rapid.SampledFrom([]string{"commit", "commit", "abort", "prepare"}).Draw(t, "how"); how {
	case "prepare":
		x.apply(func(b *Batch) { b.Prepare(stage, fmt.Sprint("xid", stage), "user") })
		x.model.prepared[stage] = true
	case "commit":
		x.apply(func(b *Batch) { b.Commit(stage) })
		x.model.finish(stage, true)
	default:
		x.apply(func(b *Batch) { b.Abort(stage) })
		x.model.finish(stage, false)
	}
}

func (x *machine) note(t *rapid.T) {
	stage, space, key, value := anyStage.Draw(t, "stage"), anyProducer.Draw(t, "space"), anyProducer.Draw(t, "key"), anyProducer.Draw(t, "value")
	if key == "" {
		x.apply(func(b *Batch) { b.DropNotes(space) })
		maps.DeleteFunc(x.model.notes, func(k [2]string, _ string) bool { return k[0] == space })
		return
	}
	x.apply(func(b *Batch) { b.In(stage).SetNote(space, key, value) })
	x.model.in(stage, func() { x.model.notes[[2]string{space, key}] = value })
}

func (x *machine) retained(t *rapid.T) {
	topic, queue := anyDestination.Draw(t, "topic").Name, anyQueue.Draw(t, "queue")
	if queue == 2 {
		x.apply(func(b *Batch) { b.ClearRetained(topic) })
		delete(x.model.retained, topic)
		return
	}
	x.apply(func(b *Batch) { b.CopyRetained(topic, queue) })
	if m, ok := x.model.retained[topic]; ok {
		m.retained = true
		x.model.store(m, []Target{{Queue: queue}})
	}
}

func (x *machine) tick(t *rapid.T) {
	if producer := anyProducer.Draw(t, "closing"); x.model.sent[producer] != nil {
		x.apply(func(b *Batch) { b.CloseProducer(producer) })
		x.model.closed[producer], x.model.silence[producer] = true, 0
	}
	for range rapid.IntRange(1, 8).Draw(t, "ticks") {
		x.apply(func(b *Batch) { b.Tick(10) })
		x.model.tick(10)
	}
}

func (x *machine) changeLeader(*rapid.T) {
	x.newLeader()
	x.model.newLeader()
}

func (x *machine) restoreFollower() {
	restored, err := Restore(bytes.NewReader(encodeState(x.t, x.follower)))
	if err != nil {
		x.t.Fatal(err)
	}
	x.follower = restored
}

// snapshot checks that the last view did not change with the state, and takes another.
func (x *machine) snapshot(t *rapid.T) {
	if x.frozen != nil {
		if !bytes.Equal(encodeView(t, x.frozen), x.frozenAs) {
			t.Fatal("a view changed after it was taken")
		}
		x.frozen.Release()
	}
	x.frozen = x.state.View()
	x.frozenAs = encodeView(t, x.frozen)
	x.restoreFollower()

	scanned, viewed := map[Blob]bool{}, map[Blob]bool{}
	if err := ScanBlobs(bytes.NewReader(x.frozenAs), func(b Blob) { scanned[b] = true }); err != nil {
		t.Fatal(err)
	}
	for blob := range x.frozen.Blobs {
		viewed[blob] = true
	}
	if !maps.Equal(scanned, viewed) {
		t.Fatalf("the snapshot has blobs %v, but its view has %v", scanned, viewed)
	}
	x.collect(viewed)
}

func (x *machine) describe(ref *Ref) modelMessage {
	death, _ := ref.Death()
	return modelMessage{
		content: x.content(ref), priority: ref.ID.Priority(), marked: ref.Is(Marked), suspect: ref.Is(Suspect),
		fired: ref.Is(Fired), retained: ref.Is(Retained), endsGroup: ref.Is(EndsGroup), deliveries: int(ref.Deliveries),
		repeats: ref.Repeats, group: ref.Group, deadline: ref.Deadline, notBefore: ref.NotBefore, death: death, id: ref.ID,
	}
}

func (x *machine) check(t *rapid.T) {
	if len(x.state.Queues()) != len(x.model.declared) {
		t.Fatalf("%d queues, want %d", len(x.state.Queues()), len(x.model.declared))
	}
	var messages, size int64
	for _, q := range x.state.Queues() {
		x.checkQueue(t, q)
		messages, size = messages+int64(q.Len()), size+q.Bytes()
	}
	for topic, want := range x.model.retained {
		ref, ok := x.state.RetainedOn(topic)
		if !ok || x.content(&ref) != want.content {
			t.Fatalf("topic %s has lost its retained message %q", topic, want.content)
		}
		messages, size = messages+1, size+x.state.Size(&ref)
	}
	if x.state.Messages() != messages || x.state.LiveBytes() != size {
		t.Fatalf("the totals are %d messages of %d bytes, want %d of %d", x.state.Messages(), x.state.LiveBytes(), messages, size)
	}
	for _, space := range []string{"", "p", "q"} {
		for _, key := range []string{"p", "q"} {
			if got, want := x.state.Notes(space)[key], x.model.notes[[2]string{space, key}]; got != want {
				t.Fatalf("note %s/%s is %q, want %q", space, key, got, want)
			}
		}
	}
	if got := x.state.Branches(); len(got) != len(x.model.prepared) {
		t.Fatalf("prepared branches are %v, want %v", got, x.model.prepared)
	}
	if !bytes.Equal(encodeState(t, x.state), encodeState(t, x.follower)) {
		t.Fatal("the replicas differ")
	}
}

func (x *machine) checkQueue(t *rapid.T, q *Queue) {
	if got, want := fmt.Sprint(q.Declaration), fmt.Sprint(x.model.declared[q.ID]); got != want {
		t.Fatalf("declared as %s, want %s", got, want)
	}
	refs, want := slices.Collect(q.From(0)), x.model.inDeliveryOrder(q.ID)
	if len(refs) != len(want) || q.Len() != len(want) {
		t.Fatalf("queue %d holds %d messages and counts %d, want %d", q.ID, len(refs), q.Len(), len(want))
	}
	var (
		size int64
		due  []Ref
	)
	for i, ref := range refs {
		if want[i].id == 0 {
			want[i].id = ref.ID
		}
		if got := x.describe(&ref); got != *want[i] {
			t.Fatalf("message %d of queue %d is\n%+v, want\n%+v", i, q.ID, got, *want[i])
		}
		if size += x.state.Size(&ref); ref.Deadline != 0 && ref.Deadline <= 5 {
			due = append(due, ref)
		}
	}
	if q.Bytes() != size {
		t.Fatalf("queue %d counts %d bytes, want %d", q.ID, q.Bytes(), size)
	}
	slices.SortFunc(due, func(a, b Ref) int { return dueKey{a.Deadline, a.ID}.compare(dueKey{b.Deadline, b.ID}) })
	if got, _ := q.Due(5, 30, func(MessageID) bool { return false }); !slices.Equal(got, due[:min(len(due), 30)]) {
		t.Fatalf("queue %d has %v due, want the first of %v", q.ID, got, due)
	}
}
