//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

func mib(bytes int64) string           { return fmt.Sprintf("%.0f MiB", float64(bytes)/mebibyte) }
func millis(span time.Duration) string { return fmt.Sprintf("%d ms", span.Milliseconds()) }
func rate(p pace) string               { return grouped(int(p.perSecond)) + " msg/s" }

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// memory returns the process's RssAnon, or 0 if it has ended.
func (n *node) memory() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// processorTime returns what the process has used, which the kernel counts in hundredths of a second.
func (n *node) processorTime() time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.process.Process.Pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// eachFile skips the files that the node deletes meanwhile.
func (n *node) eachFile(visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(n.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			err = visit(path, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// disk returns the larger of the files' sizes and of the blocks that they take.
func (n *node) disk() (bytes int64) {
	_ = n.eachFile(func(_ string, info fs.FileInfo) error {
		bytes += max(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512)
		return nil
	})
	return bytes
}

func (n *node) evict() error {
	return n.eachFile(func(path string, _ fs.FileInfo) error {
		file, err := os.Open(path) //nolint:gosec // The node's own directory.
		if err != nil {
			return err
		}
		return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

// largest returns the most that a running node has of something.
func (c *cluster) largest(measure func(*node) int64) (most int64) {
	for _, n := range c.nodes {
		if n.process != nil {
			most = max(most, measure(n))
		}
	}
	return most
}

// peakMemory samples the nodes during work, which must not start or stop any, and for two seconds after.
func (c *cluster) peakMemory(work func() error) (peak int64, err error) {
	done := make(chan error, 1)
	go func() {
		err := work()
		time.Sleep(2 * time.Second)
		done <- err
	}()
	for {
		peak = max(peak, c.largest((*node).memory))
		select {
		case err := <-done:
			return peak, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// checkDisk gives the nodes a minute to shrink.
func (r *run) checkDisk(after string) {
	const target = 256 * mebibyte
	start := time.Now()
	for r.largest((*node).disk) > target && time.Since(start) < time.Minute && r.ctx.Err() == nil {
		time.Sleep(250 * time.Millisecond)
	}
	used := r.largest((*node).disk)
	r.check("Disk "+after, fmt.Sprintf("%s within %.0f s", mib(used), time.Since(start).Seconds()),
		"256 MiB within 60 s", used <= target)
}
