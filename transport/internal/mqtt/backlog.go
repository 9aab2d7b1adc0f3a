package mqtt

import (
	"bytes"
	"sync"

	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

const (
	// maxBacklog is how many bytes may wait behind a held PUBLISH before the reader waits too.
	maxBacklog     = 4 << 20
	packetOverhead = 64
)

// backlog carries out a client's requests in order, on a goroutine of its own, while a limit holds
// one of its messages back. The reader stays free for pings and acknowledgements, which may be the
// very thing that makes room.
type backlog struct {
	perform func(codec.Header, []byte) error
	failed  func()

	mu      sync.Mutex
	changed sync.Cond
	packets []heldPacket // the first is being carried out
	bytes   int
	err     error
}

type heldPacket struct {
	header codec.Header
	body   []byte
}

func newBacklog(perform func(codec.Header, []byte) error, failed func()) *backlog {
	b := &backlog{perform: perform, failed: failed}
	b.changed.L = &b.mu
	return b
}

// follow queues a packet if earlier ones wait, and says whether it did.
func (b *backlog) follow(header codec.Header, body []byte) (queued bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.packets) > 0 && b.bytes+len(body) > maxBacklog {
		b.changed.Wait()
	}
	if len(b.packets) == 0 {
		return false, b.err
	}
	b.push(header, body)
	return true, nil
}

// start begins a backlog with the packet that was held.
func (b *backlog) start(header codec.Header, body []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.push(header, body)
	go b.run()
}

func (b *backlog) push(header codec.Header, body []byte) {
	b.packets = append(b.packets, heldPacket{header, bytes.Clone(body)})
	b.bytes += len(body) + packetOverhead
}

func (b *backlog) run() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.packets) > 0 && b.err == nil {
		p := b.packets[0]
		b.mu.Unlock()
		err := b.perform(p.header, p.body)
		b.mu.Lock()
		b.packets[0] = heldPacket{}
		b.packets, b.bytes, b.err = b.packets[1:], b.bytes-len(p.body)-packetOverhead, err
		b.changed.Broadcast()
	}
	if b.packets = nil; b.err != nil {
		b.failed()
	}
}

// wait returns once nothing is left to do, with the error that ended the backlog, if any.
func (b *backlog) wait() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.packets) > 0 {
		b.changed.Wait()
	}
	return b.err
}

func (b *backlog) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
