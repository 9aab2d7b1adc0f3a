package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// newRootCommand lists the commands. Each one's context ends at SIGINT or SIGTERM, and an error
// that it returns is printed once and makes the exit status 1.
func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "ferry",
		Short: "A replicated message broker for ActiveMQ clients",
		Long: `ferry is a message broker that survives the loss of a machine. Three copies of it form a
cluster, and ActiveMQ clients keep their code and their failover:(...) URL.

To try it, run "ferry dev".`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})

	addGroup(root, "Run a broker:", []*cobra.Command{
		newDevCommand(),
		newServeCommand(),
		newConfigCommand(),
		newPasswdCommand(),
		newSecretCommand(),
	})
	addGroup(root, "Send and receive:", []*cobra.Command{
		newSendCommand(),
		newReceiveCommand(),
		newBenchCommand(),
		newMigrateCommand(),
	})
	addGroup(root, "Look after messages:", []*cobra.Command{
		newListCommand(),
		newWhyCommand(),
		newBrowseCommand(),
		newMoveCommand(),
		newDeleteCommand(),
		newPurgeCommand(),
		newReplayCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newRemoveCommand(),
		newAssignCommand(),
		newDisconnectCommand(),
		newScheduledCommand(),
		newRetainedCommand(),
		newXACommand(),
	})
	addGroup(root, "Find out what happened, and undo it:", historyCommands())
	addGroup(root, "Look after a cluster:", []*cobra.Command{
		newStatusCommand(),
		newFailoverCommand(),
		newPromoteCommand(),
		newNodeCommand(),
		newBridgeCommand(),
		newBackupCommand(),
		newDrillCommand(),
		newReleaseCommand(),
	})
	addGroup(root, "Work on a stopped node's data:", []*cobra.Command{
		newVerifyCommand(),
		newRestoreCommand(),
		newRecoverCommand(),
		newSalvageCommand(),
		newMakeStandbyCommand(),
	})
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
