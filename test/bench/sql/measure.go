package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/bench/internal/devcluster"
	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	checkpointInterval = 5 * time.Second // the default
	loadTime           = 11 * time.Second
	catchUpTime        = 5 * time.Minute
)

// flow adds up the runs of one setting.
type flow struct{ messages, rows, seconds float64 }

func (f flow) rate() float64 { return f.messages / f.seconds }

// withCluster runs a cluster on a new database of the server, or without one if that is nil.
func (b *bench) withCluster(ctx context.Context, server *databases.Server, interval time.Duration, work func(address, url string) error) error {
	var config, url string
	if server != nil {
		db, err := server.NewDatabase()
		if err != nil {
			return err
		}
		defer db.Close()
		config, url = fmt.Sprintf("[sql]\nurl = %q\ncheckpoint_interval = %q\n", db.URL, interval), db.URL
	}
	return b.ferry.Run(ctx, b.port, config, func(address string) error { return work(address, url) })
}

func (b *bench) throughput(ctx context.Context) error {
	settings := append([]*databases.Server{nil}, b.servers...)
	flows := make([]flow, len(settings))
	for range b.rounds {
		for i, server := range settings {
			err := b.withCluster(ctx, server, b.scaled(checkpointInterval), func(address, url string) error {
				return b.load(ctx, address, url != "", &flows[i])
			})
			if err != nil {
				return err
			}
		}
	}
	fmt.Printf("Messages of 1 KiB with consumers keeping up, %d runs of %v, a checkpoint every %v:\n\n", b.rounds, b.scaled(loadTime), b.scaled(checkpointInterval))
	fmt.Println("| SQL store | Messages a second | Against none | Reach the database |\n|---|---|---|---|")
	fmt.Printf("| none | %.0f | | |\n", flows[0].rate())
	for i, f := range flows[1:] {
		fmt.Printf("| %s | %.0f | %.2f | %.2f%% |\n", names[b.servers[i].Kind], f.rate(), f.rate()/flows[0].rate(), 100*f.rows/f.messages)
	}
	fmt.Println()
	return nil
}

func (b *bench) load(ctx context.Context, address string, stored bool, sum *flow) error {
	output, err := b.command(ctx, "bench", "--url", address, "--json", "--duration", b.scaled(loadTime).String())
	if err != nil {
		return err
	}
	var result struct {
		Received   struct{ Messages, Seconds float64 }
		Unreceived int
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return err
	}
	if result.Unreceived > 0 {
		return fmt.Errorf("%d messages never reached a consumer", result.Unreceived)
	}
	sum.messages += result.Received.Messages
	sum.seconds += result.Received.Seconds
	if !stored {
		return nil
	}
	status, err := b.awaitStatus(ctx, func(s *report.SQL) bool { return s.Checkpoints > 1 })
	sum.rows += float64(status.Inserted)
	return err
}

// awaitStatus fails if any checkpoint has, since a store that writes nothing costs nothing.
func (b *bench) awaitStatus(ctx context.Context, good func(*report.SQL) bool) (report.SQL, error) {
	for deadline := time.Now().Add(catchUpTime); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		var status api.Status
		output, err := b.command(ctx, "status", "--json", "--admin", devcluster.AdminAddress(b.port))
		if err == nil {
			err = json.Unmarshal(output, &status)
		}
		switch {
		case err != nil:
			return report.SQL{}, err
		case status.SQL == nil || status.SQL.Failures > 0:
			return report.SQL{}, fmt.Errorf("the SQL store has failed: %+v", status.SQL)
		case good(status.SQL):
			return *status.SQL, nil
		}
	}
	return report.SQL{}, errors.New("the SQL store did not catch up")
}

func (b *bench) restore(ctx context.Context) error {
	few := int(100_000 * b.scale)
	fmt.Printf("Restoring rows with bodies of 128 bytes, median of three:\n\n| Database | %d rows | %d rows | Ratio |\n|---|---|---|---|\n", few, 10*few)
	for _, server := range b.servers {
		err := b.withCluster(ctx, server, b.scaled(time.Second), func(address, url string) error {
			short, err := b.fillAndRestore(ctx, address, url, few, few)
			if err != nil {
				return err
			}
			long, err := b.fillAndRestore(ctx, address, url, 9*few, 10*few)
			if err == nil {
				fmt.Printf("| %s | %.2f s | %.2f s | %.1f |\n", names[server.Kind], short, long, long/short)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fillAndRestore has the cluster write more rows, and returns the median seconds that restoring all of them takes.
func (b *bench) fillAndRestore(ctx context.Context, address, url string, more, all int) (float64, error) {
	if _, err := b.command(ctx, "bench", "--url", address, "--consumers=0", "--size=128", "--priorities=10", "--count", strconv.Itoa(more)); err != nil {
		return 0, err
	}
	if _, err := b.awaitStatus(ctx, func(s *report.SQL) bool { return s.Inserted >= uint64(all) }); err != nil {
		return 0, err
	}
	var seconds [3]float64
	for i := range seconds {
		var err error
		if seconds[i], err = b.timeRestore(ctx, url, all); err != nil {
			return 0, err
		}
	}
	slices.Sort(seconds[:])
	return seconds[1], nil
}

func (b *bench) timeRestore(ctx context.Context, url string, all int) (float64, error) {
	dir, start := b.ferry.Scratch("restored"), time.Now()
	output, err := b.command(ctx, "restore", "--data", dir, "--sql", url)
	seconds := time.Since(start).Seconds()
	if err == nil && !strings.Contains(strings.ReplaceAll(string(output), ",", ""), fmt.Sprintf("Restored %d messages", all)) {
		err = fmt.Errorf("want %d messages: %s", all, output)
	}
	return seconds, errors.Join(err, os.RemoveAll(dir))
}
