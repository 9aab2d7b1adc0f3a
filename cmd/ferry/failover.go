package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const successorWait = 30 * time.Second

func newFailoverCommand() *cobra.Command {
	var kill bool
	var to string
	cmd := adminCommand(&cobra.Command{
		Use:   "failover",
		Short: "Hand leadership to another node",
		Long: `Hand leadership to another node. Clients are dropped, and find the new leader through their
failover URL. Nothing that was confirmed is lost.

With --kill, the leader of a "ferry dev" cluster dies as if its machine had, and "ferry dev"
starts it again. Any other cluster refuses that.`,
		Example: `  ferry failover
  ferry failover --to n2
  ferry failover --kill`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if kill {
			return killLeader(ctx, r)
		}
		leader, err := r.Failover(ctx, to)
		if err != nil {
			return err
		}
		return r.print(map[string]string{"leader": leader}, leader+" now leads.")
	})
	cmd.Flags().StringVar(&to, "to", "", "the `NAME` of the next leader (default: the best caught-up node)")
	cmd.Flags().BoolVar(&kill, "kill", false, `kill the leader of a "ferry dev" cluster`)
	cmd.MarkFlagsMutuallyExclusive("to", "kill")
	return cmd
}

// killLeader waits for the successor, so that the next command meets a working cluster.
func killLeader(ctx context.Context, r *adminRun) error {
	before, err := r.Status(ctx)
	if err != nil {
		return err
	}
	killed, err := r.KillLeader(ctx)
	if err != nil {
		return err
	}
	var addresses []string // The node that was asked may be the one that died.
	for _, member := range before.Members {
		addresses = append(addresses, member.AdminAddress)
	}
	survivors, leader := r.At(addresses...), ""
	err = pollCluster(ctx, r, successorWait, func() (obstacle string, _ error) {
		if status, err := survivors.Status(ctx); err == nil && status.Serving && status.Term > before.Term {
			leader = status.Leader
			return "", nil
		}
		return fmt.Sprintf("%s was killed, and no other node leads yet", killed), nil
	})
	if err != nil {
		return err
	}
	return r.print(map[string]string{"killed": killed, "leader": leader}, fmt.Sprintf("Killed %s. %s now leads.", killed, leader))
}
