package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

// dataCommand completes a command that works on the data directory. It finds that, and any
// further settings under keys, as "ferry serve" does.
func dataCommand(cmd *cobra.Command, run func(cmd *cobra.Command, args []string, settings *config.Config) error, keys ...string) *cobra.Command {
	sources := &config.Sources{Environment: os.Environ()}
	sources.AddFlags(cmd.Flags(), append(keys, "data")...)
	cmd.Args = takes
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := sources.Read()
		if err != nil {
			return err
		}
		return run(cmd, args, settings)
	}
	return cmd
}

func newVerifyCommand() *cobra.Command {
	var asJSON bool
	cmd := dataCommand(&cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check a backup or a data directory for damage",
		Long: `Check that a backup FILE can be restored, and print its date and what it holds. With - it comes
from standard input.

Without FILE, check every checksum in a stopped node's data directory, and change nothing. The exit
status is 1 if anything is damaged. A damaged member of a cluster heals from the others when it starts.`,
		Example: "  ferry verify friday.ferry\n  ferry verify --data /var/lib/ferry",
	}, func(cmd *cobra.Command, args []string, settings *config.Config) error {
		if len(args) > 0 && cmd.Flags().Changed("data") {
			return errors.New("verify FILE or --data, not both")
		} else if len(args) > 0 {
			return verifyBackup(cmd, args[0], asJSON)
		}
		dir := settings.Cluster.Dir
		report, err := verifyData(cmd, dir)
		if err != nil {
			return err
		}
		if asJSON {
			err = display.JSON(cmd.OutOrStdout(), report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), describeData(report))
		}
		if len(report.Damage) > 0 {
			return fmt.Errorf("%s is damaged", dir)
		}
		return err
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func verifyData(cmd *cobra.Command, dir string) (cluster.Report, error) {
	progress := display.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	progress.Show("Checking %s", dir)
	return interruptible(cmd.Context(), func() (cluster.Report, error) { return cluster.Verify(dir) })
}

func describeData(r cluster.Report) string {
	var text strings.Builder
	if r.Seed {
		text.WriteString("A seed for a new cluster.\n")
	} else {
		fmt.Fprintf(&text, "Node %s of cluster %s.\n", r.Name, r.ClusterID)
	}
	fmt.Fprintf(&text, "Last entry: term %d, index %d. Snapshot: index %d.\n", r.LastTerm, r.LastIndex, r.SnapshotIndex)
	for _, note := range r.Notes {
		fmt.Fprintf(&text, "Note: %s\n", note)
	}
	for _, damage := range r.Damage {
		fmt.Fprintf(&text, "Damage: %s\n", damage)
	}
	if len(r.Damage) == 0 {
		fmt.Fprintf(&text, "Checked %s and found no damage.\n", display.Bytes(r.Bytes))
	}
	return text.String()
}

const seedAdvice = `Start this node with "ferry serve", alone or with --join. Start the other nodes with empty data
directories: the cluster serves once they have copied the data.
`

func newRecoverCommand() *cobra.Command {
	var yes bool
	cmd := dataCommand(&cobra.Command{
		Use:   "recover",
		Short: "Start a new cluster from one survivor",
		Long: `Turn a stopped node's data into the first node of a new cluster, after a majority of the nodes
has been lost for good. If their disks still exist, start them instead: that loses nothing.

Whatever the lost majority confirmed without this node is gone: such messages are missing, and
such acknowledgements are undone. Of several survivors, take the one for which "ferry verify"
shows the highest term, and then the highest index. Never start the others with their old data.`,
		Example: "  ferry recover --data /var/lib/ferry",
	}, func(cmd *cobra.Command, _ []string, settings *config.Config) error {
		dir := settings.Cluster.Dir
		report, err := verifyData(cmd, dir)
		if err != nil {
			return err
		}
		cmd.PrintErr(describeData(report))
		if !yes {
			if err := confirm(cmd, "This node will leave its cluster for good, and what it lacks will be lost."); err != nil {
				return err
			}
		}
		if err := cluster.MakeSeed(dir); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is now the seed of a new cluster.\n%s", dir, seedAdvice)
		return err
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func confirm(cmd *cobra.Command, warning string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("nothing was changed. %s Pass --yes to go ahead", warning)
	}
	cmd.PrintErrf("%s Go ahead? [y/N] ", warning)
	answer, _ := interruptible(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// interruptible lets Ctrl-C end the wait for work that changes nothing. The command must then return.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errors.New("interrupted")
	}
}
