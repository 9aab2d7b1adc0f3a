package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/node"
)

func newReleaseCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "release",
		Short: "Let a cluster that was restored held begin to serve",
		Long: `Let a cluster from "ferry restore --hold" begin to serve. Its client ports open, and the messages
whose time has come meanwhile expire or are delivered.`,
		Example: "  ferry release --admin mq1:8161",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		released, err := r.Release(ctx)
		switch {
		case err != nil:
			return err
		case released.WasHeld:
			return r.print(released, "The cluster is released, and now serves clients.")
		}
		return r.print(released, "The cluster was not held.")
	})
}

func newDrillCommand() *cobra.Command {
	var parent string
	var port int
	cmd := &cobra.Command{
		Use:   "drill FILE",
		Short: "Try a backup on a throwaway node that cannot reach the live cluster",
		Long: `Restore a backup into a temporary directory, and run one held node on it until Ctrl-C. The node
listens on loopback, reads no config file and no FERRY_* variable, and so knows of no other node,
database or broker. It has one user, whose password is printed. With - the backup comes from
standard input.`,
		Example: "  ferry drill friday.ferry",
		Args:    takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := os.MkdirTemp(parent, "ferry-drill-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()
			contents, err := readBackup(cmd, args[0], func(backup io.Reader) (cluster.BackupContents, error) { return broker.RestoreHeld(dir, backup) })
			if err != nil {
				return err
			}
			return runDrill(cmd, dir, port, describeBackup(contents))
		},
	}
	cmd.Flags().StringVar(&parent, "in", "", "make the temporary directory in this `DIR` (default: the system's)")
	cmd.Flags().IntVar(&port, "port", 61716, "clients connect to this `PORT`, and the next is the admin port")
	return cmd
}

func runDrill(cmd *cobra.Command, dir string, port int, contents string) error {
	password := rand.Text()
	hash, err := access.HashPassword(password)
	if err != nil {
		return err
	}
	clients, admin := net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), net.JoinHostPort("127.0.0.1", strconv.Itoa(port+1))
	sources := &config.Sources{Environment: []string{
		"FERRY_ID=drill", "FERRY_DATA=" + dir, "FERRY_LISTEN=" + clients, "FERRY_ADMIN=" + admin, "FERRY_LOG_LEVEL=error",
		"FERRY_CLUSTER=127.0.0.1:0", "FERRY_CLUSTER_SECRET=" + rand.Text(),
		fmt.Sprintf(`FERRY_USERS=drill = {password_hash = %q, read = ">", write = ">", admin = ">"}`, hash),
	}}
	settings, err := sources.Load()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), `%s
The copy is held. Look at it from another shell, and run "ferry release" there to let clients in:

  export FERRY_ADMIN=http://%s FERRY_URL=tcp://%s FERRY_USER=drill FERRY_PASSWORD=%s
  ferry list destinations

Ctrl-C ends the drill and deletes the copy.
`, contents, admin, clients, password)
	if err != nil {
		return err
	}
	return node.Run(cmd.Context(), node.Options{Config: settings, Sources: sources, Logger: newLogger(cmd.ErrOrStderr(), settings), Version: version()})
}
