package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/transport/client"
)

const (
	// maxInputBody keeps a wrong file from filling memory. The broker's own limit is usually lower.
	maxInputBody = 1 << 30
	// sendWindow is how many messages may be unconfirmed.
	sendWindow = 256
)

type sendFlags struct {
	priority, count int
	ttl, delay      time.Duration
	headers         []string
	lines, bytes    bool
}

func newSendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send DESTINATION [BODY]",
		Short: "Send a message",
		Long: `Send a message, and wait until it is safely stored, through a failover if need be.
DESTINATION is /queue/NAME, /topic/NAME or a queue's bare name. Without BODY, standard input is sent.`,
		Example: `  ferry send orders "hello"
  ferry send --priority 9 --header region=eu /queue/orders < order.json
  seq 1000 | ferry send --lines orders`,
		Args: takes,
	}
	flags := cmd.Flags()
	flags.IntVar(&f.priority, "priority", 4, "from 0 to 9; higher is delivered first")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header, as `NAME=VALUE` or NAME:VALUE; repeats")
	flags.DurationVar(&f.ttl, "ttl", 0, "dead-letter the message if it is still waiting after this long")
	flags.DurationVar(&f.delay, "delay", 0, "deliver the message only after this long")
	flags.IntVar(&f.count, "count", 1, "send each message this many times")
	flags.BoolVar(&f.lines, "lines", false, "send each line as a message of its own")
	flags.BoolVar(&f.bytes, "bytes", false, "send bytes even if the body is text")
	connection := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		headers, err := f.commonHeaders(cmd.Flags().Changed("priority"))
		if err != nil {
			return err
		}
		input := cmd.InOrStdin()
		if len(args) == 2 {
			input = strings.NewReader(args[1])
		}
		return connection.withClient(cmd, "", func(c *client.Client) error {
			return f.send(cmd.Context(), c, args[0], headers, input)
		})
	}
	return cmd
}

func (f *sendFlags) commonHeaders(hasPriority bool) ([]client.Header, error) {
	switch {
	case f.count < 1:
		return nil, errors.New("--count must be at least 1")
	case f.ttl < 0 || f.delay < 0:
		return nil, errors.New("--ttl and --delay cannot be negative")
	}
	var headers []client.Header
	if hasPriority {
		headers = append(headers, client.Priority(f.priority))
	}
	if f.delay > 0 {
		headers = append(headers, client.Delay(f.delay))
	}
	for _, text := range f.headers {
		i := strings.IndexAny(text, "=:")
		if i <= 0 {
			return nil, fmt.Errorf("--header %q is not of the form NAME=VALUE", text)
		}
		headers = append(headers, client.Header{Name: text[:i], Value: text[i+1:]})
	}
	return headers, nil
}

// send stops at the first failure, without waiting for input that may never come.
func (f *sendFlags) send(ctx context.Context, c *client.Client, destination string, headers []client.Header, input io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unconfirmed := make(chan *client.Confirmation, sendWindow)
	var sender errgroup.Group
	sender.Go(func() error {
		defer close(unconfirmed)
		for body, err := range f.bodies(input) {
			if err != nil {
				return fmt.Errorf("reading standard input: %w", err)
			}
			if err := f.sendCopies(ctx, c, destination, body, headers, unconfirmed); err != nil {
				return err
			}
		}
		return nil
	})
	for confirmed := 0; ; confirmed++ {
		var err error
		select {
		case confirmation, more := <-unconfirmed:
			if !more {
				return sender.Wait()
			}
			err = confirmation.Wait(ctx)
		case <-ctx.Done():
			err = errors.New("interrupted")
		}
		if err != nil && (f.lines || f.count > 1) {
			return fmt.Errorf("the first %d messages are stored, and some later ones may be: %w", confirmed, err)
		} else if err != nil {
			return err
		}
	}
}

func (f *sendFlags) sendCopies(ctx context.Context, c *client.Client, destination string, body []byte,
	common []client.Header, unconfirmed chan<- *client.Confirmation,
) error {
	for range f.count {
		headers := common[:len(common):len(common)]
		if !f.bytes && utf8.Valid(body) {
			headers = append(headers, client.Text())
		}
		if f.ttl > 0 {
			headers = append(headers, client.Expires(time.Now().Add(f.ttl)))
		}
		confirmation, err := c.SendAsync(ctx, destination, body, headers...)
		if err != nil {
			return err
		}
		select {
		case unconfirmed <- confirmation:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (f *sendFlags) bodies(input io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if !f.lines {
			body, err := io.ReadAll(io.LimitReader(input, maxInputBody+1))
			if len(body) > maxInputBody {
				err = fmt.Errorf("it is over the limit of %d bytes", maxInputBody)
			}
			yield(body, err)
			return
		}
		lines := bufio.NewScanner(input)
		lines.Buffer(nil, maxInputBody)
		for lines.Scan() {
			if !yield(lines.Bytes(), nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, err)
		}
	}
}
