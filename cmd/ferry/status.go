package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newStatusCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "status",
		Short: "Show what is wrong, each node's role and lag, and the URL for clients",
		Long: `Show each node's role and how many log entries it lags behind the leader, the URL for clients, and
the problems that the console and the alerts have, gravest first. Any node can be asked. The exit status is 1 if the cluster has no leader.`,
		Example: "  ferry status --admin mq1:8161,mq2:8161,mq3:8161",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		status, err := r.Status(ctx)
		if err != nil {
			return err
		}
		if err := printStatus(r, status); err != nil {
			return err
		}
		if !status.Serving {
			return fmt.Errorf("the cluster has no leader: %s", status.Waiting)
		}
		return nil
	})
}

func printStatus(r *adminRun, status api.Status) error {
	if r.json {
		return r.print(status)
	}
	err := printTable(r, status.Members, []any{"NODE", "ROLE", "VOTES", "LAG", "CLIENTS", "ADMIN", "VERSION"}, func(m cluster.Member) []any {
		return []any{m.Name, roleOf(m), yesOrNo(m.Voter), m.Lag, strings.Join(m.ClientURLs, ","), m.AdminAddress, m.Version}
	})
	if err != nil {
		return err
	}
	if !status.Serving {
		return printFindings(r, &status)
	}
	lines := []string{
		"",
		fmt.Sprintf("Cluster  %s, term %d, index %d", status.ClusterID, status.Term, status.CommitIndex),
		fmt.Sprintf("Disk     %s of messages, %s used, %s free on %s",
			display.Bytes(status.Disk.Live), display.Bytes(status.Disk.Used), display.Bytes(status.Disk.Free), status.Name),
	}
	if status.SQL != nil {
		lines = append(lines, describeSQL(status.SQL)...)
	}
	if err := r.print(nil, append(lines, "URL      "+status.FailoverURL)...); err != nil {
		return err
	}
	return printFindings(r, &status)
}

func roleOf(m cluster.Member) string { return cmp.Or(string(m.Role), "unreachable") }

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
