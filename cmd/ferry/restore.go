package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

func newRestoreCommand() *cobra.Command {
	return dataCommand(&cobra.Command{
		Use:   "restore [FILE]",
		Short: "Prepare a new cluster's first node from a backup or from SQL tables",
		Long: `Write what "ferry backup" saved into an empty data directory, as the seed of a new cluster.
Restore on one node only. A damaged or incomplete backup is refused. With - the backup comes
from standard input.

Without FILE, read the tables at --sql instead, whether ferry or ActiveMQ wrote them. They are
not changed. Stop the broker that uses them first, or what it does from then on is missing.`,
		Example: `  ferry restore --data /var/lib/ferry friday.ferry
  zstd -dc friday.ferry.zst | ferry restore --data /var/lib/ferry -
  ferry restore --data /var/lib/ferry --sql postgres://activemq@db/activemq`,
	}, func(cmd *cobra.Command, args []string, settings *config.Config) error {
		dir := settings.Cluster.Dir
		switch {
		case len(args) == 0 && settings.SQL.URL != "":
			return restoreTables(cmd, settings)
		case len(args) == 0:
			return fmt.Errorf("FILE is missing, or else --sql (usage: %s)", cmd.UseLine())
		case cmd.Flags().Changed("sql"):
			return errors.New("restore from FILE or from --sql, not from both")
		}
		if err := restoreBackup(cmd, dir, args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Restored into %s.\n%s", dir, seedAdvice)
		return err
	}, "sql.url", "sql.table_prefix", "sql.messages_table", "sql.acks_table", "sql.lock_table", "sql.max_rows")
}

func restoreBackup(cmd *cobra.Command, dir, path string) error {
	backup := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		backup = file
	}
	meter := &restoreMeter{ctx: cmd.Context(), from: backup, progress: display.NewProgress(cmd.ErrOrStderr())}
	defer meter.progress.Clear()
	return cluster.Restore(dir, meter)
}

// restoreMeter shows how much was read, and fails at Ctrl-C so that the restore cleans up.
type restoreMeter struct {
	ctx      context.Context
	from     io.Reader
	progress *display.Progress
	size     int64
}

func (m *restoreMeter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.from.Read(p)
	m.size += int64(n)
	m.progress.Show("Read %s", display.Bytes(m.size))
	return n, err
}
