package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const nodePollInterval = 200 * time.Millisecond

func newNodeCommand() *cobra.Command {
	return commandGroup("node", "Add, remove, replace and check nodes",
		newNodeAddCommand(), newNodeRemoveCommand(), newNodeReplaceCommand(), newNodeCheckCommand(), newNodeDigestCommand())
}

func newNodeAddCommand() *cobra.Command {
	var wait time.Duration
	cmd := adminCommand(&cobra.Command{
		Use:   "add NAME",
		Short: "Follow a new node until it votes",
		Long: `A node joins by itself when it is started with an empty data directory, the cluster's secret and
--join naming the members. It copies the data first, and votes only once it has caught up.
This command waits for all that, and shows how far the node has come.`,
		Example: `  ferry serve --id n4 --data /var/lib/ferry --join mq1:7616,mq2:7616,mq3:7616 ...
  ferry node add n4`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		member, err := awaitVoter(ctx, r, r.args[0], wait)
		if err != nil {
			return err
		}
		return r.print(member, caughtUp(member))
	})
	cmd.Flags().DurationVar(&wait, "wait", time.Hour, "how long to wait")
	return cmd
}

func newNodeRemoveCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "remove NAME",
		Short: "Take a node out of the cluster",
		Long: `Take a node out of the cluster, whether it is running or lost. A leader hands over first.
The node can come back only with an empty data directory.`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if err := r.RemoveNode(ctx, r.args[0]); err != nil {
			return err
		}
		return r.print(map[string]string{"removed": r.args[0]}, "Removed "+r.args[0]+".")
	})
}

func newNodeReplaceCommand() *cobra.Command {
	var wait time.Duration
	cmd := adminCommand(&cobra.Command{
		Use:   "replace OLD [NEW]",
		Short: "Put a new node in the place of another",
		Long: `Wait until NEW has joined and votes, as "ferry node add" does, and only then remove OLD.

A node that is started empty under the name of a lost one takes its place by itself.
With one name, this command waits for that.`,
		Example: "  ferry node replace n2 n4",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		old, successor := r.args[0], r.args[len(r.args)-1]
		if _, err := r.Check(ctx, old); err != nil && old != successor {
			return err // A mistyped name is better found before the wait.
		}
		member, err := awaitVoter(ctx, r, successor, wait)
		if err != nil {
			return err
		}
		if old == successor {
			return r.print(member, caughtUp(member))
		}
		if err := r.RemoveNode(ctx, old); err != nil {
			return err
		}
		return r.print(member, fmt.Sprintf("%s has replaced %s.", successor, old))
	})
	cmd.Flags().DurationVar(&wait, "wait", time.Hour, "how long to wait for the new node")
	return cmd
}

func newNodeCheckCommand() *cobra.Command {
	var wait time.Duration
	cmd := adminCommand(&cobra.Command{
		Use:   "check NAME",
		Short: "Say whether a node is safe to restart",
		Long: `Say whether the cluster would keep a majority of caught-up voters without this node.
The exit status is 0 only if it would.`,
		Example: "  ferry node check n2 --wait 5m && ssh mq2 systemctl restart ferry",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		var check api.Check
		name := r.args[0]
		err := pollCluster(ctx, r, wait, func() (obstacle string, err error) {
			if check, err = r.Check(ctx, name); err != nil || check.Safe {
				return "", err
			}
			return fmt.Sprintf("%s is not safe to restart: %s", name, check.Reason), nil
		})
		if err != nil && (!r.json || check.Reason == "") {
			return err
		}
		return errors.Join(err, r.print(check, name+" is safe to restart."))
	})
	cmd.Flags().DurationVar(&wait, "wait", 0, "how long to wait for it to become safe")
	return cmd
}

func newNodeDigestCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "digest",
		Short: "Compare the nodes' copies of the state",
		Long: `Print a checksum of each reachable node's state. Nodes at the same index must have the same sum,
and the exit status is 1 if two do not. Under load the indexes differ, so ask in a quiet moment.`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		status, err := r.Status(ctx)
		if err != nil {
			return err
		}
		var digests []api.Digest
		var problems []error
		for _, m := range slices.DeleteFunc(status.Members, func(m cluster.Member) bool { return !m.Reachable }) {
			digest, err := r.Digest(ctx, m.Name)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(digests, func(d api.Digest) bool { return d.Index == digest.Index && d.Sum != digest.Sum }); i >= 0 {
				problems = append(problems, fmt.Errorf("%s and %s differ at index %d", digests[i].Name, digest.Name, digest.Index))
			}
			digests = append(digests, digest)
		}
		err = printTable(r, digests, []any{"NODE", "INDEX", "SUM"}, func(d api.Digest) []any { return []any{d.Name, d.Index, d.Sum} })
		return errors.Join(append(problems, err)...)
	})
}

func caughtUp(m cluster.Member) string {
	if m.Standby {
		return m.Name + " has caught up, and is a standby."
	}
	return m.Name + " has caught up and votes."
}

func awaitVoter(ctx context.Context, r *adminRun, name string, wait time.Duration) (voter cluster.Member, err error) {
	err = pollCluster(ctx, r, wait, func() (string, error) {
		status, err := r.Status(ctx)
		if err != nil || !status.Serving {
			return "the cluster has no leader: " + status.Waiting, err
		}
		var links []string
		for _, m := range status.Members {
			switch {
			case !m.Reachable:
			case m.Name != name:
				links = append(links, m.Address)
			case m.Ready && m.History == cluster.HistoryCopying:
				return name + " is copying the history", nil
			case m.Ready:
				voter = m
				return "", nil
			default:
				return fmt.Sprintf("%s is catching up, %d entries behind", name, m.Lag), nil
			}
		}
		return fmt.Sprintf("%s has not joined: start it empty, with --id %[1]s --join %s", name, strings.Join(links, ",")), nil
	})
	return voter, err
}

// pollCluster asks until there is no obstacle, showing the present one, which becomes the error when
// the wait is over. A lost node or leader is an obstacle too.
func pollCluster(ctx context.Context, r *adminRun, wait time.Duration, ask func() (obstacle string, err error)) error {
	deadline := time.Now().Add(wait)
	for answered := false; ; answered = true {
		obstacle, err := ask()
		refusal, refused := errors.AsType[*api.Error](err)
		switch {
		case refused && refusal.Status < http.StatusInternalServerError, err != nil && !refused && !answered:
			return err
		case err != nil:
			obstacle = err.Error()
		case obstacle == "":
			return nil
		}
		if time.Now().After(deadline) {
			return errors.New(obstacle)
		}
		r.progress.Show("%s", obstacle)
		select {
		case <-time.After(nodePollInterval):
		case <-ctx.Done():
			return fmt.Errorf("interrupted: %s", obstacle)
		}
	}
}
