package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/dev"
)

func newDevCommand() *cobra.Command {
	var options dev.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a three-node cluster on this machine",
		Long: `Run three real node processes on loopback, and print their failover URL.

A node that is killed, by "ferry failover --kill" or otherwise, is started again. All three stop
when this command does. Each node's log and process id lie beside its data, as n1.log and n1.pid.

For an application's tests, --port 0 picks free ports, and --json prints the addresses as one line
once the cluster is ready. All else then goes to standard error.`,
		Example: `  ferry dev
  ferry dev --data ./cluster --port 62000
  ferry dev --port 0 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Out = cmd.OutOrStdout()
			if asJSON {
				options.JSON, options.Out = options.Out, cmd.ErrOrStderr()
			}
			ctx := cmd.Context()
			if !signal.Ignored(syscall.SIGHUP) { // Tidy up when the terminal closes, except under nohup.
				var stop context.CancelFunc
				ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
				defer stop()
			}
			return dev.Run(ctx, options)
		},
	}
	cmd.Flags().StringVar(&options.Dir, "data", "", "keep the messages in this `DIR` (default: a temporary one)")
	cmd.Flags().IntVar(&options.Port, "port", dev.DefaultPort, "clients connect to this `PORT` and the next two; 0 picks free ports")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the addresses as one line of JSON once the cluster is ready")
	cmd.Flags().StringVarP(&options.Config, "config", "c", "", "give the nodes this `FILE` of users, policies and limits")
	cmd.Flags().StringVar(&options.History, "history", cmp.Or(os.Getenv("FERRY_HISTORY"), "24h"), `keep what happens to messages for this `+"`TIME`"+`, or "off"`)
	return cmd
}
