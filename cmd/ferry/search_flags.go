package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/cmd/ferry/internal/moment"
)

// momentFlag is --since or --until.
type momentFlag struct {
	target *time.Time
	parse  func(text string, now time.Time) (time.Time, error)
}

func (f momentFlag) String() string { return display.Time(*f.target) }
func (f momentFlag) Type() string   { return "TIME" }

func (f momentFlag) Set(text string) (err error) {
	*f.target, err = f.parse(text, time.Now())
	return err
}

func addSpanFlags(cmd *cobra.Command, since, until *time.Time) {
	cmd.Flags().Var(momentFlag{since, moment.Start}, "since", "from this time on: 90m, 2d, 14:30, 2025-03-14, \"2025-03-14 09:30\" or RFC 3339")
	cmd.Flags().Var(momentFlag{until, moment.End}, "until", "up to this time, written in the same way; a date includes that day")
}

// filledFlag is a text that must not be blank: an unset shell variable must not turn "some" into "all".
type filledFlag struct {
	target *string
	kind   string
}

func (f filledFlag) String() string { return *f.target }
func (f filledFlag) Type() string   { return f.kind }

func (f filledFlag) Set(text string) error {
	if *f.target = text; strings.TrimSpace(text) == "" {
		return fmt.Errorf("the %s is empty", strings.ToLower(f.kind))
	}
	return nil
}

func addSelectorFlag(cmd *cobra.Command, s *report.Search) {
	cmd.Flags().Var(filledFlag{&s.Selector, "SELECTOR"}, "selector", "only messages that match this JMS selector")
}

func addSearchFlags(cmd *cobra.Command, s *report.Search) {
	cmd.Flags().Var(filledFlag{&s.MessageID, "ID"}, "id", "only the message with this id, as its producer and consumers see it")
	cmd.Flags().Var(filledFlag{&s.CorrelationID, "ID"}, "correlation-id", "only messages with this correlation id")
	addSelectorFlag(cmd, s)
	addSpanFlags(cmd, &s.Since, &s.Until)
}

// optional returns the argument at a place, if it was given.
func (r *adminRun) optional(place int) string {
	if place < len(r.args) {
		return r.args[place]
	}
	return ""
}

const preciseTime = "2006-01-02 15:04:05.000 MST"

func precisely(t time.Time) string { return t.Local().Format(preciseTime) }

// coverageLines says what an answer from the history is complete for.
func coverageLines(c *report.Coverage) (lines []string) {
	if c.From.IsZero() {
		lines = append(lines, "Nothing is recorded for that time.")
	} else {
		lines = append(lines, fmt.Sprintf("This covers %s to %s.", precisely(c.From), precisely(c.To)))
	}
	for _, gap := range c.Gaps {
		lines = append(lines, fmt.Sprintf("The record has a gap from %s to %s.", precisely(gap.From), precisely(gap.To)))
	}
	if c.Note != "" {
		lines = append(lines, c.Note)
	}
	return lines
}
