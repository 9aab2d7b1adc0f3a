package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const tailRetry = 250 * time.Millisecond

var errTailDone = errors.New("the tail has shown enough")

func newTailCommand() *cobra.Command {
	var search report.Search
	var count int
	cmd := adminCommand(&cobra.Command{
		Use:   "tail DESTINATION",
		Short: "Watch messages as they pass, without taking them",
		Long: `Show each message that arrives in a queue or durable subscription, or is published to a topic, until
Ctrl-C. DESTINATION may be a pattern. It never slows a producer: what comes too fast is counted as missed.
It needs no history, and goes on after a failover.`,
		Example: `  ferry tail 'orders.>' --selector "region = 'eu'"
  ferry tail topic://prices --json`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		search.Destination = r.args[0]
		return (&tailing{adminRun: r, left: count}).run(ctx, search)
	})
	addSelectorFlag(cmd, &search)
	cmd.Flags().IntVar(&count, "count", 0, "stop after `N` messages")
	return cmd
}

type tailing struct {
	*adminRun
	left            int // messages to show, if positive
	begun, watching bool
}

func (t *tailing) run(ctx context.Context, search report.Search) error {
	for {
		var shown error
		err := t.Tail(ctx, search, func(p api.Passing) error {
			shown = t.show(p, search.Destination)
			return shown
		})
		refusal, refused := errors.AsType[*api.Error](err)
		switch {
		case ctx.Err() != nil || errors.Is(err, errTailDone):
			return nil
		case !t.begun || shown != nil || refused && refusal.Status < http.StatusInternalServerError:
			return err
		case t.watching:
			t.watching = false
			fmt.Fprintln(os.Stderr, "The leader was lost. What passes until the next one answers is not shown.")
		}
		select {
		case <-time.After(tailRetry):
		case <-ctx.Done():
		}
	}
}

func (t *tailing) show(p api.Passing, destination string) (err error) {
	if !t.watching {
		t.begun, t.watching = true, true
		fmt.Fprintln(os.Stderr, display.Safe("Watching "+destination+"."))
	}
	switch m := p.Message; {
	case m == nil && p.Missed == 0:
		return nil
	case t.json:
		encoder := json.NewEncoder(display.SafeJSON{To: t.out})
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(p)
	case m == nil:
		err = t.print(nil, fmt.Sprintf("(missed %s that came too fast)", display.Count(p.Missed, "message")))
	default:
		err = t.print(nil, fmt.Sprintf("%s  %s  %s  %s  %s", precisely(p.Time), p.Destination, m.MessageID, display.Bytes(m.BodySize), glance(m)))
	}
	if p.Message != nil && err == nil {
		if t.left--; t.left == 0 {
			return errTailDone
		}
	}
	return err
}

// glance returns the start of a body, or else its kind.
func glance(m *api.Message) string {
	if len(m.Binary) > 0 {
		return "(" + m.BodyKind + ")"
	}
	return display.Shorten(m.Body, shownBodyLength)
}
