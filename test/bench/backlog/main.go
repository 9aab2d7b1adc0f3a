//go:build linux

// Backlog measures what a deep backlog costs three ferry nodes, and prints a Markdown table.
//
//	go run ./test/bench/backlog [-scale 0.1] [SCENARIO...]
//
// Each scenario gets a cluster of its own, on loopback and with default settings. At full scale
// the largest needs about 8 GB of disk. The targets apply at full scale only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

type scenario struct {
	name, about string
	run         func(*run) error
}

var scenarios = []scenario{
	{"depth", "memory, rates, pauses and disk with 1,000,000 messages of 1 KiB", depth},
	{"evicted", "a drain with the journal evicted from the page cache", evicted},
	{"small", "memory with 10,000,000 messages of 128 B", small},
	{"stragglers", "disk after 5 GB with every ten-thousandth message left", stragglers},
	{"restart", "failover and restart with 1,000,000 waiting", restart},
	{"catchup", "a node that missed 1,000,000 messages, with both ends killed", catchUp},
	{"idle", "10,000 queues and 10,000 connections", idle},
}

type settings struct {
	ferry, dir string
	port       int
	scale      float64
	timeout    time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.ferry, "ferry", "", "the ferry binary (default: built from this tree)")
	flag.StringVar(&s.dir, "dir", os.TempDir(), "where the nodes keep their data; a real disk, not a tmpfs")
	flag.IntVar(&s.port, "port", 32000, "the first of 23 loopback ports")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies every count")
	flag.DurationVar(&s.timeout, "timeout", 15*time.Minute, "for each scenario")
	flag.Usage = usage
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := runAll(s, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: backlog [flags] [SCENARIO...]\n\nScenarios (default: all):")
	for _, s := range scenarios {
		fmt.Fprintf(os.Stderr, "  %-11s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "\nFlags:")
	flag.PrintDefaults()
}

func choose(names []string) (chosen []scenario, err error) {
	if len(names) == 0 {
		return scenarios, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; -help lists them", name)
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

func runAll(s settings, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if s.dir, err = os.MkdirTemp(s.dir, "ferry-backlog-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.dir) }()
	if s.ferry == "" {
		s.ferry = filepath.Join(s.dir, "ferry")
		build := exec.CommandContext(ctx, "go", "build", "-o", s.ferry, "github.com/ferrymq/ferry/cmd/ferry")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building ferry: %w\n%s", err, output)
		}
	}
	fmt.Println("| Scenario | Measure | Result | Target |\n|---|---|---|---|")
	for _, scenario := range chosen {
		if failure := runOne(ctx, s, scenario); failure != nil {
			fmt.Printf("| %s | | **failed** | |\n", scenario.name)
			err = errors.Join(err, fmt.Errorf("%s: %w", scenario.name, failure))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

// run is one scenario under way.
type run struct {
	*cluster
	name  string
	scale float64
}

func runOne(ctx context.Context, s settings, scenario scenario) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	c := newCluster(ctx, s.ferry, filepath.Join(s.dir, scenario.name), s.port)
	defer c.remove()
	err := c.start(c.nodes...)
	if err == nil {
		err = c.awaitReady(c.nodes...)
	}
	if err == nil {
		err = scenario.run(&run{cluster: c, name: scenario.name, scale: s.scale})
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", errors.Join(err, ctx.Err()), c.logs())
	}
	return nil
}

func (r *run) scaled(count int) int { return max(int(float64(count)*r.scale), 1) }

func (r *run) report(measure, result, target string) {
	fmt.Printf("| %s | %s | %s | %s |\n", r.name, measure, result, target)
}

// check reports a result that has a target, and marks a miss.
func (r *run) check(measure, result, target string, met bool) {
	if !met && r.scale >= 1 {
		result = "**" + result + " (missed)**"
	}
	r.report(measure, result, target)
}
