package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/cmd/ferry/internal/activemq"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/node"
)

func newConfigCommand() *cobra.Command {
	return commandGroup("config", "Check a config file, or import ActiveMQ's", newConfigCheckCommand(), newConfigImportCommand())
}

func newConfigCheckCommand() *cobra.Command {
	sources := &config.Sources{Environment: os.Environ()}
	var printAll bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the settings without starting a node",
		Long: `Check the settings as "ferry serve" would, without opening a port or the data directory.
It takes the same flags and FERRY_* variables, and names every problem with its line.`,
		Example: `  ferry config check /etc/ferry/ferry.toml
  ferry config check /etc/ferry/ferry.toml --id mq1 --print`,
		Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				sources.File = args[0]
			}
			settings, err := sources.Load()
			if err != nil {
				return err
			}
			if err := node.Check(settings, newLogger(cmd.ErrOrStderr(), settings)); err != nil {
				return err
			}
			for _, warning := range settings.Warnings {
				cmd.PrintErrln("warning:", warning)
			}
			report := summary(settings)
			if printAll {
				report = settings.String()
			}
			_, err = io.WriteString(cmd.OutOrStdout(), report)
			return err
		},
	}
	addSettingFlags(cmd, sources)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	cmd.Flags().BoolVar(&printAll, "print", false, "print every setting in force, with secrets hidden")
	return cmd
}

func summary(c *config.Config) string {
	source := "The settings are valid (no config file was given)."
	if c.File != "" {
		source = c.File + " is valid."
	}
	users := fmt.Sprint(len(c.Access.Accounts))
	if !c.HasUsers() {
		users = "none, so anybody may do anything"
	} else if c.Access.LDAP.UserBase != "" {
		users += ", and those under " + c.Access.LDAP.UserBase
	}
	return fmt.Sprintf("%s\n  clients   %s\n  nodes     %d\n  users     %s\n  policies  %d\n", source,
		strings.Join(c.ClientAddresses(), ", "), max(1, c.Cluster.Expect, len(c.Cluster.Join)), users, len(c.Broker.Policies))
}

func newConfigImportCommand() *cobra.Command {
	var output string
	var assignments []string
	var strict bool
	cmd := &cobra.Command{
		Use:   "import ACTIVEMQ_XML",
		Short: "Write the config that matches an ActiveMQ broker's",
		Long: `Write a ferry config with an ActiveMQ Classic broker's connectors, destination policies, limits,
users, permissions and JDBC adapter. Everything else in the XML is listed with its line, on
standard error and at the end of the config: either why ferry does not need it, or what will be
different. Passwords are hashed, except the database's.`,
		Example: `  ferry config import /etc/activemq/activemq.xml --output ferry.toml
  ferry config import activemq.xml --set port=61616 > ferry.toml`,
		Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			properties := map[string]string{}
			for _, assignment := range assignments {
				name, value, ok := strings.Cut(assignment, "=")
				if !ok {
					return errors.New("--set takes NAME=VALUE")
				}
				properties[name] = value
			}
			result, err := activemq.Import(args[0], properties)
			if err != nil {
				return err
			}
			if output == "" {
				_, err = io.WriteString(cmd.OutOrStdout(), result.Config)
			} else {
				err = writeNewFile(output, result.Config)
			}
			if err != nil {
				return err
			}
			cmd.PrintErr(result.Report)
			if strict && result.Differences > 0 {
				return fmt.Errorf("ferry will differ from ActiveMQ in what is listed above as not carried over (%d in all)", result.Differences)
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write this new `FILE` instead of standard output")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with status 1 if anything will be different; the config is still written")
	cmd.Flags().StringArrayVar(&assignments, "set", nil, "give a ${placeholder} its value, as `NAME=VALUE`; repeats")
	return cmd
}

func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
