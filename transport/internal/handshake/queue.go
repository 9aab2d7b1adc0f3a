// Package handshake keeps a wave of TLS clients, such as follows a failover, from harming the node:
// it queues their handshakes for the processors, and lets their sessions resume on any node.
package handshake

import (
	"runtime"
	"sync"
)

// Queue hands out turns at the processors. Without it every handshake would be runnable at once,
// and Raft's heartbeats would wait behind all of them.
type Queue struct {
	mu   sync.Mutex
	free int
	// Handshakes that have begun go first, so that the work already spent on them is not wasted.
	begun, arrived []chan struct{}
}

// NewQueue returns a Queue that leaves a quarter of the processors to other work.
func NewQueue() *Queue {
	processors := runtime.GOMAXPROCS(0)
	return &Queue{free: processors - processors/4}
}

func (q *Queue) enter(begun bool) {
	q.mu.Lock()
	if q.free > 0 {
		q.free--
		q.mu.Unlock()
		return
	}
	turn := make(chan struct{})
	if begun {
		q.begun = append(q.begun, turn)
	} else {
		q.arrived = append(q.arrived, turn)
	}
	q.mu.Unlock()
	<-turn
	runtime.Gosched() // A goroutine that is woken runs next, so a chain of handshakes would keep the processor.
}

func (q *Queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, line := range [...]*[]chan struct{}{&q.begun, &q.arrived} {
		if len(*line) > 0 {
			close((*line)[0])
			*line = (*line)[1:]
			return
		}
	}
	q.free++
}
