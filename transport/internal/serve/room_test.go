package serve

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
)

func TestAFrameThatStopsArrivingEndsAndAnIdleConnectionDoesNot(t *testing.T) {
	for name, finish := range map[string]func(*Reader) error{
		"in memory": func(r *Reader) error { r.Fits(1 << 20); _, err := r.Next(1 << 20); return err },
		"spooled":   func(r *Reader) error { _, err := r.Spool(2, 8<<20); return err },
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer near.Close()
			budget := memory.New(memory.MinLimit, t.TempDir())
			conn := &Conn{Conn: near, Memory: budget}
			_ = conn.SetDeadline(time.Time{})
			r := NewReader(conn)
			go func() {
				time.Sleep(time.Hour)
				_, _ = far.Write(make([]byte, 300_000))
			}()
			if _, err := r.Peek(4); err != nil {
				t.Fatalf("an idle connection ended: %v", err)
			}
			began := time.Now()
			if err := finish(r); err == nil || !strings.Contains(err.Error(), "stopped arriving") || time.Since(began) != defaultFrameTimeout {
				t.Errorf("%s: got %v after %s", name, err, time.Since(began))
			}
			if r.Release(); budget.Usage() != (memory.Usage{}) {
				t.Errorf("%s: %+v is still held", name, budget.Usage())
			}
		})
	}
}
