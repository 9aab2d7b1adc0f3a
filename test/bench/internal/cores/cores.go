//go:build linux

package cores

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// allowed are the processors that the benchmark was started on.
var allowed = func() (processors []int) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // With none, Pin says so.
	for i := 0; len(processors) < set.Count(); i++ {
		if set.IsSet(i) {
			processors = append(processors, i)
		}
	}
	return processors
}()

// Pin keeps a process's threads, and those that they start, on the first processor, the second, or both.
func Pin(b *testing.B, pid int, which ...int) {
	if len(allowed) < 2 {
		b.Fatal("the benchmark needs two processors")
	}
	var set unix.CPUSet
	for _, i := range which {
		set.Set(allowed[i])
	}
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		b.Fatal(err)
	}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.SchedSetaffinity(id, &set) // It may have ended.
	}
}
