package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	defaultAdmin = "127.0.0.1:8161"
	// devAdmins lets "ferry status" show a "ferry dev" cluster whose first node is down.
	// Other commands guess no further, since the next port may be another cluster's.
	devAdmins = defaultAdmin + ",127.0.0.1:8162,127.0.0.1:8163"
)

// adminFlags are what every client of the admin API takes.
type adminFlags struct {
	loginFlags
	addresses, fallback string
	json                bool
}

func addAdminFlags(cmd *cobra.Command) *adminFlags {
	f, flags := &adminFlags{fallback: defaultAdmin}, cmd.Flags()
	if cmd.Name() == "status" {
		f.fallback = devAdmins
	}
	flags.StringVar(&f.addresses, "admin", "", "`HOST:PORT` or URL of any node's admin port, or a comma list ($FERRY_ADMIN; default 127.0.0.1:8161)")
	f.addTo(cmd)
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return f
}

func (f *adminFlags) client() (*api.Client, error) {
	secure, err := f.tlsConfig()
	if err != nil {
		return nil, err
	}
	addresses := cmp.Or(f.addresses, os.Getenv("FERRY_ADMIN"), f.fallback)
	user, password := f.credentials()
	return api.NewClient(api.Options{
		Addresses: strings.Fields(strings.ReplaceAll(addresses, ",", " ")),
		User:      user,
		Password:  password,
		TLS:       secure,
	}), nil
}

// adminRun is one run of a command that uses the admin API.
type adminRun struct {
	*api.Client
	args     []string
	out      io.Writer
	progress *display.Progress
	json     bool
}

// adminCommand completes cmd with the admin flags and with run.
func adminCommand(cmd *cobra.Command, run func(context.Context, *adminRun) error) *cobra.Command {
	flags := addAdminFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := flags.client()
		if err != nil {
			return err
		}
		r := &adminRun{client, args, cmd.OutOrStdout(), display.NewProgress(cmd.ErrOrStderr()), flags.json}
		defer r.progress.Clear()
		return explainAdminError(run(cmd.Context(), r))
	}
	return cmd
}

// explainAdminError makes an error safe to print, since it may quote names that clients chose.
func explainAdminError(err error) error {
	if err == nil {
		return nil
	}
	text := display.Safe(strings.ReplaceAll(err.Error(), "\n", "; "))
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusUnauthorized {
		text += " (use --user and --password, or FERRY_USER and FERRY_PASSWORD)"
	}
	return errors.New(text)
}

// print writes value if JSON was asked for, and else lines of text.
func (r *adminRun) print(value any, lines ...string) error {
	r.progress.Clear()
	if r.json {
		return display.JSON(r.out, value)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(r.out, display.Safe(line)); err != nil {
			return err
		}
	}
	return nil
}

// printTable writes items as JSON, or as a table with the cells that row gives for each.
func printTable[T any](r *adminRun, items []T, headings []any, row func(T) []any) error {
	r.progress.Clear()
	if r.json {
		return display.JSON(r.out, append([]T{}, items...))
	}
	table := display.NewTable(r.out, headings...)
	for _, item := range items {
		table.Row(row(item)...)
	}
	return table.Flush()
}

// takes requires the arguments that a command's Use line names, and names the first that is missing.
// One in brackets is optional, and one that ends in dots may repeat.
func takes(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing (usage: %s)", names[len(args)], cmd.UseLine())
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("%q is one argument too many (usage: %s)", args[len(names)], cmd.UseLine())
	}
	return nil
}

// commandGroup returns a command that only holds others, and fails on a mistyped one.
func commandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}
