//go:build linux

// Command delay holds every byte back for a while in each direction, so that nodes on one machine see the round trip
// of a real network. It forwards each port of 127.0.0.2 to the same port of 127.0.0.1.
//
//	delay PORT...
//
// Each line of its input is a new delay, such as 10ms. It ends with its input.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var delay atomic.Int64

func main() {
	for _, port := range os.Args[1:] {
		listener, err := net.Listen("tcp", "127.0.0.2:"+port)
		if err != nil {
			log.Fatal(err)
		}
		go forward(listener, "127.0.0.1:"+port)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		d, err := time.ParseDuration(lines.Text())
		if err != nil {
			log.Fatal(err)
		}
		delay.Store(int64(d))
	}
}

func forward(listener net.Listener, target string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			_ = near.Close()
			continue
		}
		go copyLate(far, near)
		go copyLate(near, far)
	}
}

type chunk struct {
	data []byte
	due  time.Time
}

func copyLate(to, from net.Conn) {
	chunks := make(chan chunk, 1<<12)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(delay.Load()))}
		}
	}()
	clock := newAlarm()
	for c := range chunks {
		clock.sleepUntil(c.due)
		if _, err := to.Write(c.data); err != nil {
			_ = from.Close() // This ends the chunks.
		}
	}
	_ = errors.Join(to.Close(), from.Close(), clock.file.Close())
}

// alarm is a timer of the kernel's. Go's own wake an idle process in whole milliseconds, which would stretch 1 ms to as much as 2.
type alarm struct {
	fd   int
	file *os.File
}

func newAlarm() alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK)
	if err != nil {
		log.Fatal(err)
	}
	return alarm{fd, os.NewFile(uintptr(fd), "alarm")}
}

func (a alarm) sleepUntil(due time.Time) {
	left := time.Until(due)
	if left <= 0 {
		return
	}
	err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil)
	if err == nil {
		_, err = a.file.Read(make([]byte, 8))
	}
	if err != nil {
		log.Fatal(err)
	}
}
