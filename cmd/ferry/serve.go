package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/cmd/ferry/internal/node"
	"github.com/ferrymq/ferry/cmd/ferry/internal/pace"
)

const helpWidth = 120

func init() {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		pace.RelaxTimers()
	}
}

func newServeCommand() *cobra.Command {
	sources := &config.Sources{Environment: os.Environ()}
	var exitWithStdin, killable bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: `Run one node. With no flags it is a cluster of one, on loopback.

Each flag is also a FERRY_* variable and a key of the config file, in that order of precedence:
--tls-cert is FERRY_TLS_CERT, and cert under [tls]. Any address beyond loopback needs users
(or --allow-anonymous) and a cluster secret.

Users, policies, limits and certificates are read again when their files change, or at SIGHUP.
At SIGTERM a leader hands over before it exits.`,
		Example: `  ferry serve

  # One of three machines. Only --id differs between them.
  ferry serve --config /etc/ferry/ferry.toml --id mq1 --data /var/lib/ferry \
    --listen 0.0.0.0:61616 --cluster 0.0.0.0:7616 --admin 0.0.0.0:8161 \
    --join mq1:7616,mq2:7616,mq3:7616 --cluster-secret-file /etc/ferry/secret

  ferry serve --max-message-size 8MiB --policies '"orders.>" = {max_messages = 100000}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := sources.Load()
			if err != nil {
				return err
			}
			pace.Start()
			ctx := cmd.Context()
			if exitWithStdin {
				ctx = untilEnd(ctx, cmd.InOrStdin())
			}
			level := new(slog.LevelVar)
			return node.Run(ctx, node.Options{
				Config: settings, Sources: sources, Logger: loggerAt(level, cmd.ErrOrStderr(), settings), LogLevel: level,
				Version: version(), Killable: killable,
			})
		},
	}
	addSettingFlags(cmd, sources)
	// These two are for the processes that "ferry dev" and the tests start.
	cmd.Flags().BoolVar(&exitWithStdin, "exit-with-stdin", false, "stop when standard input ends")
	cmd.Flags().BoolVar(&killable, "killable", false, `obey "ferry failover --kill"`)
	cmd.Flag("exit-with-stdin").Hidden, cmd.Flag("killable").Hidden = true, true
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n%s", cmd.UseLine(), cmd.Example, config.FlagHelp(helpWidth))
		return err
	})
	return cmd
}

// addSettingFlags adds the flags of all settings, and has a mistyped one answered with the right one.
func addSettingFlags(cmd *cobra.Command, sources *config.Sources) {
	sources.AddFlags(cmd.Flags())
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return cmd.Root().FlagErrorFunc()(cmd, config.SuggestFlag(err))
	})
}

// untilEnd returns a context that also ends with r.
func untilEnd(ctx context.Context, r io.Reader) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, r)
	}()
	return ctx
}

func newLogger(w io.Writer, settings *config.Config) *slog.Logger {
	return loggerAt(new(slog.LevelVar), w, settings)
}

// loggerAt returns a logger that follows level, which starts as the settings say.
func loggerAt(level *slog.LevelVar, w io.Writer, settings *config.Config) *slog.Logger {
	_ = level.UnmarshalText([]byte(settings.LogLevel)) // Its choices are slog's names.
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(display.SafeJSON{To: w}, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
