package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

// readBackup gives a backup file, or standard input for -, to read.
func readBackup(cmd *cobra.Command, path string, read func(io.Reader) (cluster.BackupContents, error)) (cluster.BackupContents, error) {
	backup := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return cluster.BackupContents{}, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return cluster.BackupContents{}, fmt.Errorf("%s is a directory, and no backup file; name a data directory with --data", path)
		}
		backup = file
	}
	meter := &readMeter{ctx: cmd.Context(), from: backup, progress: display.NewProgress(cmd.ErrOrStderr())}
	defer meter.progress.Clear()
	return read(meter)
}

// readMeter shows how much was read, and fails at Ctrl-C so that a restore cleans up.
type readMeter struct {
	ctx      context.Context
	from     io.Reader
	progress *display.Progress
	size     int64
}

func (m *readMeter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.from.Read(p)
	m.size += int64(n)
	m.progress.Show("Read %s", display.Bytes(m.size))
	return n, err
}

func verifyBackup(cmd *cobra.Command, path string, asJSON bool) error {
	contents, err := readBackup(cmd, path, cluster.VerifyBackup)
	switch {
	case err != nil:
		return fmt.Errorf("the backup %s cannot be restored: %w", path, err)
	case asJSON:
		return display.JSON(cmd.OutOrStdout(), contents)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%sChecked all of it and found no damage.\n", describeBackup(contents))
	return err
}

func describeBackup(c cluster.BackupContents) string {
	var text strings.Builder
	switch {
	case !c.Taken.IsZero():
		fmt.Fprintf(&text, "A backup of cluster %s, taken at %s (%s ago).\n", display.Safe(c.ClusterID), display.Time(c.Taken), time.Since(c.Taken).Round(time.Second))
	case !c.LastMessage.IsZero():
		fmt.Fprintf(&text, "A backup with no date of its own, taken after a message was stored at %s.\n", display.Time(c.LastMessage))
	default:
		text.WriteString("A backup with no date, of a cluster that had never stored a message.\n")
	}
	fmt.Fprintf(&text, "It holds %s in %s and %s, %s, %s and %s: %s in all.\n",
		display.Count(c.Messages, "message"), display.Count(c.Queues, "queue"), display.Count(c.Subscriptions, "durable subscription"),
		display.Count(c.Scheduled, "scheduled message"), display.Count(c.Retained, "retained message"),
		display.Count(c.Branches, "prepared XA transaction"), display.Bytes(c.Bytes))
	return text.String()
}
