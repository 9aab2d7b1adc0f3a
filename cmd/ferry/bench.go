package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/bench"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/cmd/ferry/internal/pace"
)

func newBenchCommand() *cobra.Command {
	var load bench.Load
	var size string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a broker's throughput and latency",
		Long: `Send persistent messages with receipts, consume them with acknowledgements, and report the
rates and latencies. It works against any broker that speaks STOMP 1.2, so you can compare.
Whatever is already in the destinations is consumed too, but not counted.`,
		Example: `  ferry bench --duration 30s
  ferry bench --producers 32 --window 1 --size 128
  ferry bench --rate 20000 --json
  ferry bench --subscribers 100
  ferry bench --url stomp://old-broker:61613`,
		Args: takes,
	}
	flags := cmd.Flags()
	flags.DurationVar(&load.Duration, "duration", 10*time.Second, "how long to send")
	flags.Int64Var(&load.Count, "count", 0, "send `N` messages, however long it takes unless --duration is given too")
	flags.StringVar(&size, "size", "1KiB", "`SIZE` of each body, at least 16 bytes")
	flags.IntVar(&load.Producers, "producers", 2, "connections that send")
	flags.IntVar(&load.Consumers, "consumers", 2, "connections that consume from the queues; 0 leaves a backlog")
	flags.IntVar(&load.Window, "window", 256, "unconfirmed sends on each connection; 1 waits for every receipt")
	flags.IntVar(&load.Prefetch, "prefetch", 1000, "unacknowledged messages on each subscription")
	flags.IntVar(&load.Queues, "queues", 1, "queues to spread the messages over")
	flags.IntVar(&load.Subscribers, "subscribers", 0, "use a topic with `N` durable subscribers instead of queues")
	flags.IntVar(&load.Priorities, "priorities", 1, "spread the messages over this many priorities, up to 10")
	flags.StringVar(&load.Selector, "selector", "", "consume with this JMS `CONDITION`; each message then has a header shard, from 0 to 9")
	flags.BoolVar(&load.CorrelationIDs, "correlation-ids", false, "give each message a correlation id of its own, such as ferry.bench-7")
	flags.Float64Var(&load.Rate, "rate", 0, "send `N` messages a second in all, and time each from when it was due (default flat out)")
	flags.StringVar(&load.Name, "destination", "ferry.bench", "`NAME` of the queue or topic; several queues get .0, .1 and so on after it")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	connection := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		pace.Start() // With Go's default, a heap this small is collected hundreds of times a second.
		if load.Size, err = config.ParseSize(size); err != nil {
			return fmt.Errorf("--size: %w", err)
		}
		if load.Count > 0 && !flags.Changed("duration") {
			load.Duration = 0
		}
		if load.URL, load.Options, err = connection.target(cmd); err != nil {
			return err
		}
		progress := display.NewProgress(cmd.ErrOrStderr())
		result, err := bench.Run(cmd.Context(), load, func(line string) { progress.Show("%s", line) })
		progress.Clear()
		switch {
		case err != nil:
			return err
		case asJSON:
			return display.JSON(cmd.OutOrStdout(), result)
		default:
			_, err = fmt.Fprint(cmd.OutOrStdout(), result)
			return err
		}
	}
	return cmd
}
