// Package importer checks a file of messages, and then sends what the cluster does not have of it yet.
package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	// One request holds at most so many messages, and about so many bytes.
	partLength = 1000
	partBytes  = 4 << 20
	// maxLine leaves room for the request around it.
	maxLine = 90 << 20
)

// Options says how a file is sent.
type Options struct {
	// To replaces each message's destination, and Label tells this import from others of the same messages.
	To, Label       string
	KeepIDs, DryRun bool
	Progress        func(sent, total int64)
}

// Result counts a file's messages.
type Result struct {
	Sent int64 `json:"sent"`
	// Earlier counts those that an earlier run sent, and Expired those whose time has run out.
	Earlier int64 `json:"earlier"`
	Expired int64 `json:"expired"`
}

// Run imports the file at path, or standard input for "-".
func Run(ctx context.Context, client *api.Client, path string, options Options) (result Result, err error) {
	// The checked lines are set aside, so that what is sent is what was checked, also from a pipe.
	checked, err := os.CreateTemp("", "ferry-import-*")
	if err != nil {
		return result, err
	}
	defer func() { _, _ = checked.Close(), os.Remove(checked.Name()) }()
	file, err := check(path, options, checked)
	if err != nil {
		return result, fmt.Errorf("nothing was sent: %w", err)
	}
	state, err := client.Import(ctx, file.Import)
	if err != nil {
		return result, fmt.Errorf("nothing was sent: %w", err)
	}
	result = Result{Sent: file.total - state.Sent, Earlier: state.Sent, Expired: file.expired}
	if options.DryRun {
		return result, nil
	}
	if _, err := checked.Seek(0, io.SeekStart); err != nil {
		return result, err
	}
	return result, send(ctx, client, json.NewDecoder(checked), &file, state.Sent, options)
}

// summary is what checking a file has found. Its Import asks the cluster whether it would take all that.
type summary struct {
	api.Import
	total, expired int64
}

// check writes each message to checked in one way, so that its key does not depend on how the file was saved.
func check(path string, options Options, checked io.Writer) (file summary, err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return file, err
		}
		defer func() { _ = in.Close() }()
	}
	hash, out, destinations := sha256.New(), bufio.NewWriter(checked), map[string]bool{}
	encoder := json.NewEncoder(io.MultiWriter(hash, out))
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		line, m, err := parse(lines.Bytes(), options.To)
		if err != nil {
			return file, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
		if err := encoder.Encode(line); err != nil {
			return file, err
		}
		file.total, file.Largest, destinations[line.Destination] = file.total+1, max(file.Largest, len(m.Body)), true
		if m.Expiration != 0 && m.Expiration <= time.Now().UnixMilli() {
			file.expired++
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return file, fmt.Errorf("%s, line %d: it is over the limit of %d MiB", path, number, maxLine>>20)
	} else if err != nil {
		return file, err
	}
	_, _ = hash.Write([]byte(options.Label)) // A hash takes all.
	file.Key, file.Destinations = hex.EncodeToString(hash.Sum(nil)), slices.Sorted(maps.Keys(destinations))
	return file, out.Flush()
}

func parse(text []byte, to string) (api.Line, *message.Message, error) {
	line, err := api.ParseLine(text)
	if err != nil {
		return line, nil, err
	}
	line.Destination = cmp.Or(to, line.Destination)
	m, err := line.Message()
	if err == nil {
		line.Destination = m.Destination.String()
	}
	return line, m, err
}

// send leaves out the messages up to sent.
func send(ctx context.Context, client *api.Client, checked *json.Decoder, file *summary, sent int64, options Options) error {
	part, size := api.Import{Key: file.Key, KeepIDs: options.KeepIDs}, int64(0)
	flush := func() error {
		part.First = sent
		state, err := client.Import(ctx, part)
		if err == nil && state.Sent != sent+int64(len(part.Lines)) {
			err = errors.New("another run is importing the same file")
		}
		if err != nil {
			return fmt.Errorf("stopped after at least %d of the %d messages, and running it again goes on from there: %w", sent, file.total, err)
		}
		sent, part.Lines, size = state.Sent, nil, 0
		options.Progress(sent, file.total)
		return nil
	}
	for read := int64(1); read <= file.total; read++ {
		var line api.Line
		before := checked.InputOffset()
		if err := checked.Decode(&line); err != nil {
			return err
		}
		if read <= sent {
			continue
		}
		part.Lines, size = append(part.Lines, line), size+checked.InputOffset()-before
		if len(part.Lines) == partLength || size >= partBytes || read == file.total {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return nil
}
