// Sql measures the SQL store on three nodes, with real PostgreSQL and MariaDB servers, and prints Markdown.
//
//	go run ./test/bench/sql
//
// It compares throughput with and without the store while consumers keep up, and counts the messages that
// reach the database. Then it lets a backlog be written, and times restoring a tenth of it and all of it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/ferrymq/ferry/test/bench/internal/devcluster"
	"github.com/ferrymq/ferry/test/databases"
)

var names = map[databases.Kind]string{databases.Postgres: "PostgreSQL", databases.MariaDB: "MariaDB"}

type bench struct {
	ferry        devcluster.Ferry
	servers      []*databases.Server
	scale        float64
	port, rounds int
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sql:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the times and the numbers of rows")
	flag.IntVar(&b.rounds, "rounds", 2, "runs of each throughput, of which the mean counts")
	flag.IntVar(&b.port, "port", 61816, "the first of 32 ports")
	only := flag.String("only", "", "measure just `throughput` or restore")
	flag.Parse()
	if b.scale < 0.001 || b.rounds < 1 || *only != "" && *only != "throughput" && *only != "restore" {
		return errors.New("want a scale of at least 0.001, at least 1 round, and -only as throughput or restore")
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	defer cancel()
	defer func() {
		for _, server := range b.servers {
			err = errors.Join(err, server.Close())
		}
	}()
	for i, kind := range []databases.Kind{databases.Postgres, databases.MariaDB} {
		server, err := databases.New(kind, b.port+30+i)
		if err != nil {
			return err
		}
		b.servers = append(b.servers, server)
	}
	return devcluster.Build(ctx, func(ferry devcluster.Ferry) (err error) {
		if b.ferry = ferry; *only != "restore" {
			err = b.throughput(ctx)
		}
		if err == nil && *only != "throughput" {
			err = b.restore(ctx)
		}
		return err
	})
}

func (b *bench) scaled(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }

// command runs ferry and returns its output.
func (b *bench) command(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, string(b.ferry), args...)
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("ferry %s: %w\n%s", args[0], err, &problems)
	}
	return output, nil
}
