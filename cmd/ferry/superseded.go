package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/transport/admin"
)

func newSalvageCommand() *cobra.Command {
	return dataCommand(&cobra.Command{
		Use:   "salvage FILE",
		Short: "Save the messages that a forced promotion left behind",
		Long: `Write the messages that wait on a stopped, superseded node, and that the promoted site never got,
to FILE, in the lines that "ferry export" writes. With - they go to standard output.
Of several old nodes, take the one for which "ferry verify" shows the highest term, and then the
highest index. "ferry import" sends the file's messages to the cluster.`,
		Example: "  ferry salvage --data /var/lib/ferry stranded.jsonl",
	}, func(cmd *cobra.Command, args []string, settings *config.Config) (err error) {
		var count int
		salvage := func(w io.Writer) (err error) {
			buffered := bufio.NewWriter(w)
			count, err = admin.Salvage(settings.Cluster.Dir, buffered)
			return cmp.Or(err, buffered.Flush())
		}
		if args[0] == "-" {
			return salvage(cmd.OutOrStdout())
		}
		if err := writeWhole(args[0], salvage); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d messages to %s.\n", count, args[0])
		return err
	})
}

func newMakeStandbyCommand() *cobra.Command {
	return dataCommand(&cobra.Command{
		Use:   "make-standby",
		Short: "Turn a superseded node into a standby of the promoted site",
		Long: `Move the files of a stopped, superseded node to a folder in its data directory. When the node is next
started, with its usual settings, it joins the promoted site as a standby and copies its data.
Nothing is deleted: "ferry salvage" still works on the folder. Remove it once you are done with it.`,
		Example: "  ferry make-standby --data /var/lib/ferry",
	}, func(cmd *cobra.Command, _ []string, settings *config.Config) error {
		folder, err := cluster.MakeStandby(settings.Cluster.Dir)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The old files are in %s. Start this node, and it joins as a standby.\n", folder)
		return err
	})
}
