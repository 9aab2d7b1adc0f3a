package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/transport/client"
)

const (
	// defaultURL finds both "ferry serve" and "ferry dev" when they were given no flags.
	defaultURL = "failover:(tcp://127.0.0.1:61616,tcp://127.0.0.1:61617,tcp://127.0.0.1:61618)?randomize=false"
	// quietWait is how long a command looks for a broker before it says so.
	quietWait = 2 * time.Second
	// goodbyeTimeout bounds the wait for the last confirmations, also after Ctrl-C.
	goodbyeTimeout = 5 * time.Second
)

// clientFlags are what every command that speaks STOMP takes.
type clientFlags struct {
	loginFlags
	url            string
	connectTimeout time.Duration
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f, flags := &clientFlags{}, cmd.Flags()
	flags.StringVar(&f.url, "url", "", "failover:(tcp://a:61616,...) `URL`, or a comma list of addresses; ssl:// for TLS ($FERRY_URL; default this machine)")
	flags.DurationVar(&f.connectTimeout, "connect-timeout", 20*time.Second, "give up after this long without a broker, unless the URL has a timeout; 0 never does")
	f.addTo(cmd)
	return f
}

func (f *clientFlags) target(cmd *cobra.Command) (url string, options client.Options, err error) {
	options.User, options.Password = f.credentials()
	options.Timeout = f.connectTimeout
	options.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	options.TLS, err = f.tlsConfig()
	return cmp.Or(f.url, os.Getenv("FERRY_URL"), defaultURL), options, err
}

// withClient runs use with a connected client, and closes that afterwards.
func (f *clientFlags) withClient(cmd *cobra.Command, clientID string, use func(*client.Client) error) error {
	url, options, err := f.target(cmd)
	if err != nil {
		return err
	}
	options.ClientID = clientID
	notice := time.AfterFunc(quietWait, func() { cmd.PrintErrln("Waiting for a broker at", url) })
	c, err := client.Dial(cmd.Context(), url, options)
	notice.Stop()
	if errors.Is(err, client.ErrUnavailable) {
		return fmt.Errorf("%w\nName the brokers with --url, or start some with \"ferry dev\"", err)
	} else if err != nil {
		return err
	}
	err = use(c)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), goodbyeTimeout)
	defer cancel()
	return cmp.Or(err, c.Close(ctx))
}
