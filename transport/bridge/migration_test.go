package bridge_test

import (
	"errors"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
	"github.com/ferrymq/ferry/transport/migrate"
)

func TestASubscriptionThatMovesGetsWhatWasStillInTheBridge(t *testing.T) {
	t.Parallel()
	target, source := newSite(t), newSite(t, func(c *broker.Config) {
		c.Policies = []broker.Policy{{Match: destinations("topic://t")[0], MaxMessages: 5}}
	})
	target.dial(source.address)
	subscriber := source.client("billing")
	_, err := subscriber.Subscribe(t.Context(), "topic://t", client.Durable("all"))
	must(t, err)
	must(t, subscriber.Close(t.Context()))
	target.awaitWanted("topic://t")
	target.send("topic://t", 0, 10)
	source.awaitDepth("subscription://billing/all", 5)

	done := make(chan error)
	go func() {
		report, err := migrate.Run(t.Context(), migrate.Config{From: migrate.Broker{URL: source.address}, To: migrate.Broker{URL: target.address}})
		if len(report.Left) > 0 {
			err = errors.Join(err, errors.New(report.Left[0]))
		}
		done <- err
	}()
	harness.Eventually(t, func() error {
		_, err := target.Broker.Admin(nil).Why("subscription://billing/all")
		return err
	})
	source.Broker.Reconfigure(broker.DefaultConfig())
	must(t, <-done)
	moved, err := target.client("billing").Subscribe(t.Context(), "topic://t", client.Durable("all"))
	must(t, err)
	expect(t, moved, 0, 10)
}
