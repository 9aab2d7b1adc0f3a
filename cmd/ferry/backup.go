package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

func newBackupCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "backup FILE",
		Short: "Take a consistent backup of a running cluster",
		Long: `Take a backup of all messages, subscriptions and schedules as they are at one moment, while
clients carry on. FILE appears, or is replaced, only when its checksums show the backup to be whole.
With - it goes to standard output. "ferry verify" checks it again, and "ferry restore" makes a new
cluster from it. It needs the backup right, or the admin right to everything.`,
		Example: `  ferry backup --admin mq1:8161 friday.ferry
  ferry backup - | zstd > friday.ferry.zst`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		path, meter, begun := r.args[0], &backupMeter{progress: r.progress}, time.Now()
		take := func(w io.Writer) error {
			if err := r.BackupUnconfirmed(ctx, io.MultiWriter(w, meter)); err != nil {
				return fmt.Errorf("no backup was taken: %w", err)
			}
			return nil
		}
		if path == "-" {
			if err := take(r.out); err != nil {
				return err
			}
		} else if err := writeWhole(path, take); err != nil {
			return err
		}
		if err := r.ConfirmBackup(ctx, begun); err != nil {
			fmt.Fprintln(os.Stderr, "warning: the backup is whole, but the cluster has not recorded its date:", explainAdminError(err))
		}
		if path == "-" {
			return nil
		}
		return r.print(map[string]any{"file": path, "bytes": meter.size}, fmt.Sprintf("Wrote %s to %s.", display.Bytes(meter.size), path))
	})
}

type backupMeter struct {
	progress *display.Progress
	size     int64
}

func (m *backupMeter) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	m.progress.Show("Copied %s", display.Bytes(m.size))
	return len(p), nil
}

// writeWhole leaves at path either all that write gives, synced and readable only by its owner, or what was there.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; use - to write to standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It is gone if all went well.
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Not every system can sync a directory.
	}
	return nil
}
