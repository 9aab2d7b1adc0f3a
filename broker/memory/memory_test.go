package memory_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
)

func TestSharesFitTheBudget(t *testing.T) {
	for limit := int64(memory.MinLimit); limit < 1<<40; limit *= 2 {
		s := memory.SharesOf(limit)
		if s.Input+s.Output+s.Work+s.Kept > limit || s.State <= limit/4 || s.State >= s.Kept {
			t.Errorf("%d is divided as %+v", limit, s)
		}
	}
}

func TestAPoolServesItsWaitersInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.New(memory.MinLimit, "").Input()
		all := memory.SharesOf(memory.MinLimit).Input
		if !pool.TryReserve(all-1) || pool.TryReserve(2) || pool.Reserve(2, time.After(time.Hour)) {
			t.Fatal("the pool does not keep to its limit")
		}
		var granted atomic.Bool
		go func() { granted.Store(pool.Reserve(2*all, nil)) }()
		if synctest.Wait(); granted.Load() || pool.TryReserve(1) {
			t.Fatal("a newcomer overtook the waiter, or that did not wait")
		}
		pool.Release(all - 1)
		if synctest.Wait(); !granted.Load() || !pool.Overdrawn() {
			t.Fatal("a request over the limit was not granted an unused pool")
		}
	})
}

func TestWorkThatCouldNeverFitIsRefused(t *testing.T) {
	err := memory.New(memory.MinLimit, "").Work(memory.MinLimit, func() error { return nil })
	if err == nil || !strings.Contains(err.Error(), "max_memory") {
		t.Fatalf("got %v", err)
	}
}

func TestASpoolLastsUntilItsLastRelease(t *testing.T) {
	dir := t.TempDir()
	budget := memory.New(memory.MinLimit, dir)
	want := bytes.Repeat([]byte("0123456789"), 20_000)
	spool := budget.NewSpool()
	spool.Add([]byte("head"))
	spool.Add(want)
	whole := spool.Body()
	body := whole.From(len("head")).Retain()
	whole.Release()
	var got []byte
	err := body.Each(budget.Output(), func(piece []byte) error { got = append(got, piece...); return nil })
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes: %v", len(got), err)
	}
	body.Release()
	if files, _ := os.ReadDir(dir); len(files) > 0 || budget.Usage() != (memory.Usage{}) {
		t.Fatalf("%v and %+v are left", files, budget.Usage())
	}
}

func TestASpoolThatCannotBeWrittenSaysSoWhenRead(t *testing.T) {
	spool := memory.New(0, filepath.Join(t.TempDir(), "missing")).NewSpool()
	spool.Add([]byte("x"))
	defer spool.Body().Release()
	if _, err := spool.Body().Bytes(); !errors.Is(err, memory.ErrUnreadable) || !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
}

func TestProducersStopBeforeConnections(t *testing.T) {
	budget := memory.New(memory.MinLimit, "")
	budget.Measured(memory.SharesOf(memory.MinLimit).Kept + 1)
	if budget.ShortSince().IsZero() || budget.Exhausted() {
		t.Fatal("just past its share the node should be short, and no more")
	}
	if budget.Measured(memory.MinLimit); !budget.Exhausted() {
		t.Fatal("a full node takes connections")
	}
	if budget.Measured(0); !budget.ShortSince().IsZero() {
		t.Fatal("an empty node is short")
	}
}
