package pace

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const childArgument = "report-slack"

func init() {
	if len(os.Args) == 2 && os.Args[1] == childArgument {
		RelaxTimers()
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		fmt.Print(time.Duration(slack), " ", os.Getpid(), os.Getenv(relaxed))
		os.Exit(0)
	}
}

func TestTimersAreRelaxedInTheSameProcess(t *testing.T) {
	runtime.LockOSThread() // A child gets this thread's slack, and the thread ends with the test.
	for _, c := range []struct {
		cores       int
		given, want time.Duration
	}{{2, linuxSlack, ourSlack}, {1, linuxSlack, linuxSlack}, {2, time.Microsecond, time.Microsecond}} {
		if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(c.given), 0, 0, 0); err != nil {
			t.Fatal(err)
		}
		child := exec.Command(os.Args[0], childArgument)
		child.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", c.cores))
		got, err := child.Output()
		if err != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprint(c.want, " ", child.Process.Pid); string(got) != want {
			t.Errorf("%+v: got %q, want %q", c, got, want)
		}
	}
}
