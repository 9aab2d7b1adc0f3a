package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

func newRestoreCommand() *cobra.Command {
	var hold bool
	cmd := dataCommand(&cobra.Command{
		Use:   "restore [FILE]",
		Short: "Prepare a new cluster's first node from a backup or from SQL tables",
		Long: `Write what "ferry backup" saved into an empty data directory, as the seed of a new cluster.
Restore on one node only. A damaged or incomplete backup is refused. With - the backup comes
from standard input.

With --hold the new cluster takes no clients, and nothing in it expires or falls due, until
"ferry release". Meanwhile you can browse, move and delete its messages.

Without FILE, read the tables at --sql instead, whether ferry or ActiveMQ wrote them. They are
not changed. Stop the broker that uses them first, or what it does from then on is missing.`,
		Example: `  ferry restore --data /var/lib/ferry friday.ferry
  zstd -dc friday.ferry.zst | ferry restore --data /var/lib/ferry -
  ferry restore --data /var/lib/ferry --sql postgres://activemq@db/activemq`,
	}, func(cmd *cobra.Command, args []string, settings *config.Config) error {
		dir := settings.Cluster.Dir
		switch {
		case len(args) == 0 && hold:
			return errors.New("--hold needs a backup FILE")
		case len(args) == 0 && settings.SQL.URL != "":
			return restoreTables(cmd, settings)
		case len(args) == 0:
			return fmt.Errorf("FILE is missing, or else --sql (usage: %s)", cmd.UseLine())
		case cmd.Flags().Changed("sql"):
			return errors.New("restore from FILE or from --sql, not from both")
		}
		contents, err := readBackup(cmd, args[0], func(backup io.Reader) (cluster.BackupContents, error) {
			if hold {
				return broker.RestoreHeld(dir, backup)
			}
			return cluster.RestoreWith(dir, backup, nil)
		})
		if err != nil {
			return err
		}
		advice := seedAdvice
		if hold {
			advice += "It is held, and takes clients only after \"ferry release\".\n"
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%sRestored into %s.\n%s", describeBackup(contents), dir, advice)
		return err
	}, "sql.url", "sql.table_prefix", "sql.messages_table", "sql.acks_table", "sql.lock_table", "sql.max_rows")
	cmd.Flags().BoolVar(&hold, "hold", false, `start the cluster held, until "ferry release"`)
	return cmd
}
