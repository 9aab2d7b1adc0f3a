package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

func newPasswdCommand() *cobra.Command {
	keys := []string{"groups", "read", "write", "admin", "monitor"}
	lists := map[string]*[]string{}
	var backup bool
	cmd := &cobra.Command{
		Use:   "passwd [USER]",
		Short: "Hash a password for the config file",
		Long: `Ask for a password, or read it from standard input, and print its hash. With USER, print that
user's whole table, to add to the config file of every node. Running nodes notice the change.

A pattern is queue://NAME or topic://NAME, in which * stands for one segment and > for the rest.
A bare name is a queue, and ">" alone is every queue and topic.`,
		Example: `  ferry passwd ops --read '>' --write '>' --admin '>' >> ferry.toml
  ferry passwd shop --write 'queue://orders.>' --read topic://prices >> ferry.toml
  ferry passwd < password.txt`,
		Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			before, after, err := userTable(args, keys, lists)
			if err != nil {
				return err
			}
			if backup && len(args) == 0 {
				return errors.New("--backup needs a USER")
			} else if backup {
				after += "\nbackup = true"
			}
			password, err := readNewPassword(cmd)
			if err != nil {
				return err
			}
			hash, err := access.HashPassword(password)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), before+hash+after)
			return err
		},
	}
	cmd.Flags().SortFlags = false
	lists["read"] = cmd.Flags().StringSlice("read", nil, "let USER consume from and browse these `PATTERNS`")
	lists["write"] = cmd.Flags().StringSlice("write", nil, "let USER send to these `PATTERNS`")
	lists["admin"] = cmd.Flags().StringSlice("admin", nil, "let USER purge, move and pause these `PATTERNS`; '>' also runs the cluster")
	lists["monitor"] = cmd.Flags().StringSlice("monitor", nil, "let USER see the figures of these `PATTERNS`, and no message")
	cmd.Flags().BoolVar(&backup, "backup", false, "let USER take backups")
	lists["groups"] = cmd.Flags().StringSlice("groups", nil, "give USER the rights of these `GROUPS`")
	return cmd
}

// userTable returns the TOML that goes around the hash, which is none without a user.
func userTable(args, keys []string, lists map[string]*[]string) (before, after string, err error) {
	for _, key := range keys {
		items := *lists[key]
		if len(items) == 0 {
			continue
		}
		if len(args) == 0 {
			return "", "", fmt.Errorf("--%s needs a USER", key)
		}
		for _, item := range items {
			if err := config.CheckPattern(item); err != nil && key != "groups" {
				return "", "", fmt.Errorf("--%s: %w", key, err)
			}
		}
		after += "\n" + key + " = " + config.QuoteList(items)
	}
	if len(args) == 0 {
		return "", "", nil
	}
	return "\n[users." + config.QuoteKey(args[0]) + "]\npassword_hash = \"", `"` + after, config.CheckUserName(args[0])
}

func readNewPassword(cmd *cobra.Command) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		data, err := interruptible(cmd.Context(), func() ([]byte, error) { return io.ReadAll(io.LimitReader(cmd.InOrStdin(), 4096)) })
		password := strings.TrimRight(textfile.Decode(data), "\n")
		if strings.Contains(password, "\n") {
			return "", errors.New("standard input must hold one line, the password")
		}
		return password, err
	}
	password, err := askHidden(cmd, "Password: ")
	if err != nil {
		return "", err
	}
	again, err := askHidden(cmd, "Again: ")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func askHidden(cmd *cobra.Command, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	cmd.PrintErr(prompt)
	answer, err := interruptible(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(terminal) })
	cmd.PrintErrln()
	return string(answer), errors.Join(err, term.Restore(terminal, state))
}

func newSecretCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "secret",
		Short: "Print a new cluster secret",
		Long: `Print a random secret. It authenticates and encrypts all traffic between nodes, so every node
of a cluster needs the same one, and nobody else may have it.`,
		Example: `  (umask 077; ferry secret > /etc/ferry/secret)`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), rand.Text()+rand.Text())
			return err
		},
	}
}
