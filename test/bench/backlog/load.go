//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	window     = 2000 // unconfirmed sends
	prefetch   = 1000
	priorities = 10
)

// load is numbered messages, whose priorities take turns.
type load struct {
	queue       string
	first, size int
	count       int
	// route may send a message to another queue.
	route func(number int) string
}

// pace is how a fill or a drain went.
type pace struct {
	perSecond    float64
	longestPause time.Duration // between confirmations
}

// fill sends a load, and waits until every message is confirmed.
func (c *cluster) fill(l load) (pace, error) {
	conn, _, err := c.connect()
	if err != nil {
		return pace{}, err
	}
	defer conn.close()
	conn.enlarge()
	slots, stop := make(chan struct{}, window), make(chan struct{})
	defer close(stop)
	go conn.sendAll(l, slots, stop)

	var result pace
	start := time.Now()
	for i, last := 0, start; i < l.count; i++ {
		if _, err := conn.expect("RECEIPT"); err != nil {
			return pace{}, fmt.Errorf("after %d confirmations: %w", i, err)
		}
		<-slots
		now := time.Now()
		result.longestPause, last = max(result.longestPause, now.Sub(last)), now
	}
	result.perSecond = float64(l.count) / time.Since(start).Seconds()
	return result, nil
}

// sendAll leaves errors to the reader, which meets them too.
func (c *connection) sendAll(l load, slots chan<- struct{}, stop <-chan struct{}) {
	body := make([]byte, l.size+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body[:l.size])
	fixed := fmt.Sprintf("SEND\npersistent:true\nreceipt:r\ncontent-length:%d\ndestination:", l.size)
	var head []byte
	for number := l.first; number < l.first+l.count; number++ {
		if len(slots) == cap(slots) && c.out.Flush() != nil {
			return
		}
		select {
		case slots <- struct{}{}:
		case <-stop:
			return
		}
		queue := l.queue
		if l.route != nil {
			queue = cmp.Or(l.route(number), queue)
		}
		head = append(append(append(head[:0], fixed...), queue...), "\npriority:"...)
		head = append(strconv.AppendInt(head, int64(number%priorities), 10), "\n\n"...)
		binary.BigEndian.PutUint64(body, uint64(number))
		_, _ = c.out.Write(head)
		_, _ = c.out.Write(body)
	}
	_ = c.out.Flush()
}

// drain consumes count messages, and waits until their acknowledgements are confirmed. Each
// priority must come in the order sent. If all were waiting, the priorities must come in order too.
func (c *cluster) drain(queue string, count int, allWaiting bool) (pace, error) {
	conn, _, err := c.connect()
	if err != nil {
		return pace{}, err
	}
	defer conn.close()
	conn.enlarge()
	start := time.Now()
	err = conn.write("SUBSCRIBE\nid:1\ndestination:%s\nack:client\nactivemq.prefetchSize:%d\n\n\x00", queue, prefetch)
	seen := order{strict: allWaiting, priority: priorities - 1}
	for i := 1; err == nil && i <= count; i++ {
		var f *frame
		if f, err = conn.expect("MESSAGE"); err == nil {
			err = seen.add(f.body)
		}
		switch {
		case err != nil:
			err = fmt.Errorf("message %d of %d: %w", i, count, err)
		case i == count:
			err = conn.call("RECEIPT", "ACK\nid:%s\nreceipt:last\n\n\x00", f.header("ack"))
		case i%(prefetch/4) == 0:
			err = conn.write("ACK\nid:%s\n\n\x00", f.header("ack"))
		}
	}
	return pace{perSecond: float64(count) / time.Since(start).Seconds()}, err
}

// order rules out repeats, so that the right count means that nothing was lost.
type order struct {
	strict   bool
	priority uint64
	next     [priorities]uint64
}

func (o *order) add(body []byte) error {
	if len(body) < 8 {
		return fmt.Errorf("its body has %d bytes", len(body))
	}
	number := binary.BigEndian.Uint64(body)
	priority := number % priorities
	if number < o.next[priority] || o.strict && priority > o.priority {
		return fmt.Errorf("number %d came out of order", number)
	}
	o.priority, o.next[priority] = priority, number+1
	return nil
}
