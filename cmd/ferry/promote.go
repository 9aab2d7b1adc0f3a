package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newPromoteCommand() *cobra.Command {
	var force, dryRun bool
	var wait time.Duration
	cmd := adminCommand(&cobra.Command{
		Use:   "promote",
		Short: "Make the standby site the main one",
		Long: `Make the site of the standby that --admin names the main one. The standbys become the voters and
the voters become standbys, while clients carry on, and nothing is lost. Once begun, the switch
finishes by itself. If this command is interrupted, run it again. Run it the other way to go back.

--force is for a main site that is lost. The standbys that answer go on alone, and what they lack
is lost with that site. It refuses while the main site answers, but a site that is only cut off
goes on serving its own clients, so fence it off first. See docs/disaster-recovery.md.`,
		Example: `  ferry promote --admin dr1:8161
  ferry promote --admin dr1:8161 --force --dry-run
  ferry promote --admin dr1:8161 --force`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		switch {
		case force:
			return promoteByForce(ctx, r, dryRun, wait)
		case dryRun:
			return errors.New("--dry-run goes with --force; a planned switch loses nothing")
		}
		promotion, err := awaitPromotion(ctx, r, wait)
		if err != nil {
			return err
		}
		return r.print(promotion, describeSites(promotion)...)
	})
	cmd.Flags().BoolVar(&force, "force", false, "go on without the main site, which is lost")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "with --force, only say how old the standbys' data is")
	cmd.Flags().DurationVar(&wait, "wait", 10*time.Minute, "how long to wait for the switch to finish")
	return cmd
}

func awaitPromotion(ctx context.Context, r *adminRun, wait time.Duration) (promotion api.Promotion, err error) {
	r.progress.Show("Switching")
	err = pollCluster(ctx, r, wait, func() (_ string, err error) {
		promotion, err = r.Promote(ctx, api.Promote{})
		return "", err
	})
	return promotion, err
}

func promoteByForce(ctx context.Context, r *adminRun, dryRun bool, wait time.Duration) error {
	promotion, err := r.Promote(ctx, api.Promote{Force: true, DryRun: dryRun})
	if err != nil {
		return err
	}
	lines := describeTakeover(promotion.Takeover)
	if dryRun {
		return r.print(promotion, append(lines, "Nothing was changed.")...)
	}
	lines = append(append(lines, describeSites(promotion)...), "Every waiting message is flagged as redelivered.")
	var branches []report.Branch
	err = pollCluster(ctx, r, wait, func() (string, error) {
		branches = nil
		for query := (api.Query{}); ; {
			page, err := r.Branches(ctx, query)
			if branches, query.After = append(branches, page.Items...), page.Next; err != nil || page.Next == "" {
				return "", err
			}
		}
	})
	if len(branches) > 0 {
		lines = append(lines, `These XA branches are prepared, and the lost site may have committed them (see "ferry xa"):`)
	}
	for _, branch := range branches {
		lines = append(lines, "  "+branch.XID)
	}
	if err != nil {
		err = fmt.Errorf("the site is promoted, but its prepared XA branches could not be listed: %w", err)
	}
	return errors.Join(r.print(struct {
		api.Promotion
		Branches []report.Branch `json:"branches"`
	}{promotion, branches}, lines...), err)
}

func describeTakeover(t *cluster.Takeover) []string {
	ago := func(at time.Time) string {
		return fmt.Sprintf("%s (%v ago)", at.UTC().Format(time.RFC3339), time.Since(at).Round(time.Second))
	}
	lines := []string{fmt.Sprintf("The newest data, on %s, is from %s. What the main site confirmed later is not here.", t.Best, ago(t.Newest))}
	if t.Newest.IsZero() {
		lines[0] = t.Best + " has the most data, and has never stored a message."
	}
	if !t.LastContact.IsZero() {
		lines = append(lines, fmt.Sprintf("%s last heard from the main site at %s.", t.Best, ago(t.LastContact)))
	}
	return append(lines, fmt.Sprintf("Going on: %s. Left behind: %s.", strings.Join(t.Nodes, ", "), strings.Join(t.Left, ", ")))
}

func describeSites(p api.Promotion) []string {
	lines := []string{fmt.Sprintf("%s leads. Voters: %s.", p.Leader, strings.Join(p.Voters, ", "))}
	if len(p.Standbys) > 0 {
		lines[0] += fmt.Sprintf(" Standbys: %s.", strings.Join(p.Standbys, ", "))
	}
	if len(p.Voters) < 3 {
		lines = append(lines, "With fewer than three voters the cluster stops when one of them does. Add nodes at this site.")
	}
	return lines
}
