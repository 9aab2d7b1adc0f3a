package broker_test

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
)

var rewriteFixture = flag.Bool("update", false, "write the newest format's fixture anew; never once that has been released")

const farFuture = 1 << 44

var largeBody = strings.Repeat("large", 250_000)

func TestEveryKindOfStateInFormat1StaysReadable(t *testing.T) {
	openFixture(t, "testdata/format-1.zip", checkEveryKindOfState)
}

func TestEveryKindOfStateInFormat2StaysReadable(t *testing.T) {
	const fixture = "testdata/format-2.zip"
	if *rewriteFixture {
		writeFixture(t, fixture, func(t *testing.T, n *solo.Node) {
			storeStateOfVersion2(t, &node{Broker: n.Broker})
			storeEveryKindOfState(t, &node{Broker: n.Broker})
		})
	}
	openFixture(t, fixture, func(t *testing.T, n *node) {
		checkStateOfVersion2(t, n)
		checkEveryKindOfState(t, n)
	})
}

// A fixture has its state twice: as records in a data directory's log, and as a snapshot in a backup.
func openFixture(t *testing.T, fixture string, check func(*testing.T, *node), adjust ...func(*broker.Config)) {
	files, err := zip.OpenReader(fixture)
	must(t, err)
	defer files.Close()

	t.Run("log", func(t *testing.T) {
		dir := t.TempDir()
		data, err := fs.Sub(files, "data")
		must(t, err)
		must(t, os.CopyFS(dir, data))
		check(t, &node{Broker: solo.StartOn(t, dir, adjust...).Broker})
	})
	t.Run("snapshot", func(t *testing.T) {
		dir := t.TempDir()
		backup, err := files.Open("backup")
		must(t, err)
		must(t, cluster.Restore(dir, backup))
		check(t, &node{Broker: solo.StartOn(t, dir, adjust...).Broker})
	})
}

func storeEveryKindOfState(t *testing.T, n *node) {
	c := connect(t, n, alice)
	c.send("q", "refused failed", priority(9))
	c.send("q", "full", sentBy("p", 7), group("g"), expiresAt(farFuture), property(message.DuplicateID, "once"))
	c.send("q", largeBody, priority(0))
	c.send("later", "scheduled", property(message.ScheduledDelay, "9000000000000"))
	consumer := c.consume("q", 2)
	must(t, consumer.Return(broker.One(c.expect("refused failed")[0].Tag), broker.Refused, "bad data", nil))
	consumer.Close(2)

	c.consume("/topic/t.>", 0, broker.Subscription{Durable: "d", Selector: "colour = 'red'"})
	must(t, c.Send(compose("/topic/t.a", "kept", property("colour", "red")), broker.SendOptions{Retain: true}))
	c.SetNote("space", "key", "value")

	c.send("in", "job")
	c.available(c.consume("nothing", 1)) // takes what the closed consumer may still have been given
	tx, err := c.BeginBranch("1:aa:bb")
	must(t, err)
	forward(c, tx)
	_, err = tx.Prepare()
	must(t, err)
	c.hangUp()
}

func checkEveryKindOfState(t *testing.T, n *node) {
	c := connect(t, n, alice)
	c.send("q", "resent", sentBy("p", 7))
	c.send("q", "resent", property(message.DuplicateID, "once"))
	got := holds(t, n, "q", "failed full "+largeBody)
	if full := got[1].Message; got[0].Deliveries == 0 || full.GroupID != "g" || full.Expiration != farFuture || full.MessageID() != "p:7" {
		t.Errorf("got %d earlier deliveries, and %+v", got[0].Deliveries, full)
	}
	if dead := holds(t, n, "ActiveMQ.DLQ", "refused")[0]; propertyOf(dead, message.FailureCause) != "bad data" {
		t.Errorf("the dead letter is %+v", dead.Message)
	}
	holds(t, n, "later,in,out", "")

	durable := c.consume("/topic/t.>", 10, broker.Subscription{Durable: "d", Selector: "colour = 'red'"})
	must(t, durable.DeliverRetained("t.a"))
	c.expectOnly(durable, "kept kept")
	if notes, branches := c.Notes("space"), c.PreparedBranches(); notes["key"] != "value" || !slices.Equal(branches, []string{"1:aa:bb"}) {
		t.Fatalf("got notes %v and branches %v", notes, branches)
	}
	tx, err := c.Branch("1:aa:bb")
	must(t, err)
	must(t, tx.Commit())
	c.sync()
	holds(t, n, "in,out", "result")
	if later, err := n.Broker.Admin(nil).Destinations("later"); err != nil || len(later) != 1 || later[0].Scheduled != 1 {
		t.Errorf("the queue with a schedule is %+v, %v", later, err)
	}
}

const longReason = "a reason that is too long to be kept in memory"

func storeStateOfVersion2(t *testing.T, n *node) {
	c := connect(t, n, broker.Client{ClientID: "second"})
	consumer := c.consume("/topic/old", 1, broker.Subscription{Durable: "changed"})
	must(t, consumer.ChangeFilters([]broker.Filter{{Pattern: "new", Extra: "1"}}, []string{"old"}))
	c.send("/topic/new", "rejected")
	must(t, consumer.Return(broker.One(c.expect("rejected")[0].Tag), broker.Rejected, longReason, nil))
	c.hangUp()
}

// checkStateOfVersion2 takes its dead letter away again.
func checkStateOfVersion2(t *testing.T, n *node) {
	c := connect(t, n, broker.Client{ClientID: "second"})
	if filters, _, _ := c.Durable("changed", false); !slices.Equal(filters, []broker.Filter{{Pattern: "new", Extra: "1"}}) {
		t.Errorf("the filters are %v", filters)
	}
	ack(t, c.expectOnly(c.consume("ActiveMQ.DLQ", 1, wanting("%s = '%s'", message.FailureCause, longReason)), "rejected")[0])
	c.hangUp()
}

func writeFixture(t *testing.T, fixture string, store func(*testing.T, *solo.Node), adjust ...func(*broker.Config)) {
	root := t.TempDir()
	t.Run("write", func(t *testing.T) {
		n := solo.StartOn(t, filepath.Join(root, "data"), adjust...)
		store(t, n)
		var backup bytes.Buffer
		must(t, n.Cluster.Backup(t.Context(), &backup))
		must(t, os.WriteFile(filepath.Join(root, "backup"), backup.Bytes(), 0o600))
	})
	must(t, os.RemoveAll(filepath.Join(root, "data", "journal", "ballast")))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(t, archive.AddFS(os.DirFS(root)))
	must(t, archive.Close())
	must(t, os.MkdirAll(filepath.Dir(fixture), 0o750))
	must(t, os.WriteFile(fixture, packed.Bytes(), 0o600))
}
