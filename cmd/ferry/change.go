package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const sharedDeadLetterQueue = "ActiveMQ.DLQ"

// changeCommand carries out an action on the messages that change, once the flags are read, selects.
func changeCommand(cmd *cobra.Command, action api.Action, past string, change *api.Change) *cobra.Command {
	if action != api.Purge {
		cmd.Flags().StringSliceVar(&change.IDs, "id", nil, "only the message with this `ID`, as listed; may repeat")
		cmd.Flags().StringVar(&change.Selector, "selector", "", "only messages that match this JMS `SELECTOR`")
		cmd.Flags().Int64Var(&change.Limit, "limit", 0, "stop after `N` messages")
	}
	if action != api.Purge && action != api.Cancel {
		addGroupFlags(cmd, &change.Group)
	}
	cmd.Flags().BoolVar(&change.DryRun, "dry-run", false, "count the messages, and change nothing")
	cmd.Args = takes
	return adminCommand(cmd, func(ctx context.Context, r *adminRun) error {
		// An unset shell variable must not turn "some" into "all".
		for name, empty := range map[string]bool{
			"id": len(change.IDs) == 0, "selector": change.Selector == "", "limit": change.Limit == 0, "origin": change.Origin == "", "reason": change.Reason == "",
		} {
			if empty && cmd.Flags().Changed(name) {
				return fmt.Errorf("--%s is given but empty or zero, so nothing was done", name)
			}
		}
		if len(r.args) > 0 {
			change.Destination = r.args[0]
		}
		if len(r.args) > 1 {
			change.To = r.args[1]
		}
		past := pastOrWould(change.DryRun, past, cmd.Name())
		result, err := r.Change(ctx, action, *change, func(p report.Progress) {
			r.progress.Show("%s %d, looked at %d of %d", past, p.Changed, p.Examined, p.Total)
		})
		if err != nil && result.Changed > 0 {
			return fmt.Errorf("stopped after at least %s: %w", display.Count(result.Changed, "message"), err)
		}
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("%s %s.", past, display.Count(result.Changed, "message"))}
		for _, reason := range slices.Sorted(maps.Keys(result.Skipped)) {
			lines = append(lines, fmt.Sprintf("Left %d: %s.", result.Skipped[reason], reason))
		}
		if result.Scheduled > 0 {
			lines = append(lines, fmt.Sprintf(`Left %d: scheduled for later, which "ferry scheduled cancel" deletes.`, result.Scheduled))
		}
		if result.Created != "" {
			lines = append(lines, result.Created+" is a new queue.")
		}
		if err := r.print(result, lines...); err != nil || action != api.Replay || len(result.Skipped) == 0 {
			return err
		}
		return errors.New("not every message was replayed")
	})
}

func addGroupFlags(cmd *cobra.Command, group *report.Group) {
	cmd.Flags().StringVar(&group.Origin, "origin", "", `only the dead letters that failed in this `+"`DESTINATION`"+`, as "ferry list dead-letters" shows it`)
	cmd.Flags().StringVar(&group.Reason, "reason", "", "only the dead letters with this `TEXT` as their reason, whatever its numbers")
}

func newMoveCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "move FROM TO",
		Short: "Move messages to another queue",
		Long: `Move messages to the end of another queue, keeping their order, priority and ids. Each is always in
exactly one of the two, even across a failover. Those that a consumer holds stay where they are.`,
		Example: `  ferry move orders orders.parked --selector "customer = 'acme'"`,
	}, api.Move, "Moved", &api.Change{})
}

func newDeleteCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:     "delete DESTINATION",
		Short:   "Delete the messages that --id or --selector picks",
		Example: "  ferry delete orders --id 1885512345678901234",
	}, api.Delete, "Deleted", &api.Change{})
}

func newPurgeCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "purge DESTINATION",
		Short: "Delete all waiting messages",
		Long: `Delete all messages that wait in a queue or durable subscription. Those that a consumer holds,
those that are scheduled and those that arrive meanwhile stay. It works on a full disk.
DESTINATION may be a pattern. Where there is a history, "ferry rewind" undoes a purge.`,
	}, api.Purge, "Deleted", &api.Change{})
}

func newReplayCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "replay [QUEUE]",
		Short: "Send dead letters back to where they failed",
		Long: `Send dead letters back to the queue or durable subscription where each failed, with its delivery
count and expiry cleared. QUEUE is ` + sharedDeadLetterQueue + ` unless it is given.`,
		Example: "  ferry replay --limit 100",
	}, api.Replay, "Replayed", &api.Change{Selection: report.Selection{Destination: sharedDeadLetterQueue}})
}

func newCancelCommand() *cobra.Command {
	change := &api.Change{}
	cmd := changeCommand(&cobra.Command{
		Use:     "cancel DESTINATION",
		Short:   "Cancel the scheduled messages that --id, --selector or --all picks",
		Example: `  ferry scheduled cancel reminders --selector "customer = 'acme'"`,
	}, api.Cancel, "Cancelled", change)
	cmd.Flags().BoolVar(&change.All, "all", false, "cancel them all")
	return cmd
}

// simpleCommand calls act with its one argument.
func simpleCommand(cmd *cobra.Command, past string, act func(*api.Client, context.Context, string) error) *cobra.Command {
	cmd.Args = takes
	return adminCommand(cmd, func(ctx context.Context, r *adminRun) error {
		if err := act(r.Client, ctx, r.args[0]); err != nil {
			return err
		}
		return r.print(map[string]string{"action": cmd.Name(), "target": r.args[0]}, fmt.Sprintf("%s %s.", past, r.args[0]))
	})
}

func newPauseCommand() *cobra.Command {
	return simpleCommand(&cobra.Command{
		Use:   "pause DESTINATION",
		Short: "Stop deliveries from a queue or durable subscription",
		Long: `Stop deliveries until "ferry resume", also across failovers and restarts. Producers can still send.
A pattern pauses the queues and durable subscriptions that now lie within it.`,
	}, "Paused", (*api.Client).Pause)
}

func newResumeCommand() *cobra.Command {
	return simpleCommand(&cobra.Command{Use: "resume DESTINATION", Short: "Let deliveries go on after a pause"}, "Resumed", (*api.Client).Resume)
}

func newDisconnectCommand() *cobra.Command {
	return simpleCommand(&cobra.Command{
		Use:   "disconnect CONNECTION",
		Short: "Close a client's connection, freeing the messages it holds",
		Long:  `Close a connection that "ferry list connections" shows. Its unacknowledged messages go back to their queues.`,
	}, "Disconnected", (*api.Client).Disconnect)
}
