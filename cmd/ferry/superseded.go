package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newSalvageCommand() *cobra.Command {
	return dataCommand(&cobra.Command{
		Use:   "salvage FILE",
		Short: "Save the messages that a forced promotion left behind",
		Long: `Write the messages that wait on a stopped, superseded node, and that the promoted site never got,
to FILE: one JSON object on each line, with the whole body. With - they go to standard output.
Of several old nodes, take the one for which "ferry verify" shows the highest term, and then the
highest index. "ferry resend" sends the file's messages to the cluster.`,
		Example: "  ferry salvage --data /var/lib/ferry stranded.jsonl",
	}, func(cmd *cobra.Command, args []string, settings *config.Config) (err error) {
		var count int
		export := func(w io.Writer) (err error) {
			buffered := bufio.NewWriter(w)
			count, err = admin.Export(settings.Cluster.Dir, buffered)
			return cmp.Or(err, buffered.Flush())
		}
		if args[0] == "-" {
			return export(cmd.OutOrStdout())
		}
		if err := writeWhole(args[0], export); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d messages to %s.\n", count, args[0])
		return err
	})
}

func newMakeStandbyCommand() *cobra.Command {
	return dataCommand(&cobra.Command{
		Use:   "make-standby",
		Short: "Turn a superseded node into a standby of the promoted site",
		Long: `Move the files of a stopped, superseded node to a folder in its data directory. When the node is next
started, with its usual settings, it joins the promoted site as a standby and copies its data.
Nothing is deleted: "ferry salvage" still works on the folder. Remove it once you are done with it.`,
		Example: "  ferry make-standby --data /var/lib/ferry",
	}, func(cmd *cobra.Command, _ []string, settings *config.Config) error {
		folder, err := cluster.MakeStandby(settings.Cluster.Dir)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The old files are in %s. Start this node, and it joins as a standby.\n", folder)
		return err
	})
}

func newResendCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "resend FILE",
		Short: `Send the messages in a file from "ferry salvage"`,
		Long: `Send each message in FILE to its destination, as a new message. Each carries a duplicate id, so
running this again doubles nothing. Delete the lines that you do not want first.`,
		Example: "  ferry resend --admin dr1:8161 stranded.jsonl",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		file, err := os.Open(r.args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		lines := json.NewDecoder(file)
		lines.UseNumber()
		var sent int
		var refusals []error
		for number := 1; ; number++ {
			var line api.Exported
			if err := lines.Decode(&line); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return fmt.Errorf("%d messages were sent, but message %d of %s cannot be read: %w", sent, number, r.args[0], err)
			}
			_, err := r.Send(ctx, resending(&line))
			if refusal, refused := errors.AsType[*api.Error](err); refused && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusUnauthorized {
				refusals = append(refusals, fmt.Errorf("message %d, for %s, was not sent: %w", number, line.Destination, err))
				continue
			} else if err != nil {
				return fmt.Errorf("%d messages were sent, and then: %w", sent, err)
			}
			sent++
			r.progress.Show("Sent %d", sent)
		}
		return errors.Join(append(refusals, r.print(map[string]int{"sent": sent}, fmt.Sprintf("Sent %d messages.", sent)))...)
	})
}

func resending(line *api.Exported) api.Send {
	send := api.Send{Content: line.Content, Priority: new(int64(line.Priority))}
	send.Properties = map[string]any{message.DuplicateID: "export-" + line.ID} // unless it has one
	maps.Copy(send.Properties, line.Properties)
	if line.BodyKind == message.BytesBody.String() && send.Binary == nil {
		send.Body, send.Binary = "", []byte(line.Body)
	}
	if !line.Due.IsZero() {
		send.Properties[message.ScheduledDelay] = max(time.Until(line.Due).Milliseconds(), 0)
	}
	return send
}
