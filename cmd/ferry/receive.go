package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/client"
)

// receivePrefetch is modest, since whatever is fetched and not printed comes back flagged as redelivered.
const receivePrefetch = 100

type receiveFlags struct {
	count                       int
	timeout                     time.Duration
	selector, durable, clientID string
	json                        bool
}

func newReceiveCommand() *cobra.Command {
	var f receiveFlags
	cmd := &cobra.Command{
		Use:   "receive DESTINATION",
		Short: "Take messages and print one body a line",
		Long: `Take messages and print one body a line, until --count, --timeout or Ctrl-C. A message is
acknowledged only after it is printed, so a failover may print it twice but never loses it.
On a terminal, control characters are escaped.
DESTINATION is /queue/NAME, /topic/NAME or a queue's bare name.`,
		Example: `  ferry receive orders
  ferry receive --count 10 --selector "region = 'eu'" --json orders
  ferry receive --durable audit --timeout 2s /topic/prices`,
		Args: takes,
	}
	flags := cmd.Flags()
	flags.IntVar(&f.count, "count", 0, "stop after `N` messages")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop once no message has come for this long; a failure if --count is not reached")
	flags.StringVar(&f.selector, "selector", "", "take only the messages that match this JMS `CONDITION`")
	flags.StringVar(&f.durable, "durable", "", "use the topic's durable subscription with this `NAME`, and make it if need be")
	flags.StringVar(&f.clientID, "client-id", "", "the client `ID` that owns the durable subscription (default its name)")
	flags.BoolVar(&f.json, "json", false, "print each message as one line of JSON, with its headers")
	connection := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.count < 0 || f.timeout < 0 {
			return errors.New("--count and --timeout cannot be negative")
		}
		if f.clientID == "" {
			f.clientID = f.durable
		}
		return connection.withClient(cmd, f.clientID, func(c *client.Client) error {
			return f.receive(cmd.Context(), c, args[0], display.Guard(cmd.OutOrStdout()))
		})
	}
	return cmd
}

func (f *receiveFlags) headers() []client.Header {
	headers := []client.Header{client.Prefetch(receivePrefetch)}
	if f.count > 0 {
		// The broker then keeps its hands off the messages that are to stay.
		headers = []client.Header{client.Prefetch(min(f.count, receivePrefetch)), {Name: "ferry-limit", Value: strconv.Itoa(f.count)}}
	}
	if f.selector != "" {
		headers = append(headers, client.Selector(f.selector))
	}
	if f.durable != "" {
		headers = append(headers, client.Durable(f.durable))
	}
	return headers
}

func (f *receiveFlags) receive(ctx context.Context, c *client.Client, destination string, out io.Writer) error {
	subscription, err := c.Subscribe(ctx, destination, f.headers()...)
	if err != nil {
		return err
	}
	for n := 0; f.count == 0 || n < f.count; n++ {
		m, err := f.next(ctx, subscription)
		switch stopped := ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded); {
		case err == nil:
		case stopped && f.count > 0:
			return fmt.Errorf("only %d of %d messages came", n, f.count)
		case stopped:
			return nil
		default:
			return err
		}
		if err := f.print(out, m); err != nil {
			return err
		}
		m.AckNoWait()
	}
	return nil
}

func (f *receiveFlags) next(ctx context.Context, subscription *client.Subscription) (*client.Message, error) {
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	return subscription.Receive(ctx)
}

func (f *receiveFlags) print(out io.Writer, m *client.Message) error {
	if !f.json {
		_, err := out.Write(append(m.Body, '\n'))
		return err
	}
	headers := m.Headers()
	delete(headers, "ack")
	delete(headers, "subscription")
	line := map[string]any{"headers": headers}
	if utf8.Valid(m.Body) {
		line["body"] = string(m.Body)
	} else {
		line["body_base64"] = m.Body
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}
