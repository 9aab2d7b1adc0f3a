package pace

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	linuxSlack = 50 * time.Microsecond
	ourSlack   = 500 * time.Microsecond

	// relaxed marks the second start, so that there is no third where a sandbox forgets the slack.
	relaxed = "_FERRY_TIMERS_RELAXED"
)

// RelaxTimers lets the kernel wake this process's sleeping threads a little late. While a thread waits for
// the disk, Go's monitor thread otherwise wakes every 70 µs, and each time takes a core from the work.
//
// A thread gets its slack from the one that made it, and the monitor is made before any Go code runs. So
// RelaxTimers starts the program again in this process. Call it from init, which runs on the main thread.
// It leaves alone a slack that the operator has set, and a single core, where all work waits for the monitor.
func RelaxTimers() {
	if os.Getenv(relaxed) != "" {
		_ = os.Unsetenv(relaxed) // The name is valid.
		return
	}
	slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	program, err := os.Executable()
	if err != nil || time.Duration(slack) != linuxSlack || runtime.GOMAXPROCS(0) == 1 {
		return
	}
	if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(ourSlack), 0, 0, 0) == nil {
		_ = syscall.Exec(program, os.Args, append(os.Environ(), relaxed+"=1")) // Failing costs only speed.
	}
}
