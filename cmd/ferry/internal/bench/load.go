// Package bench puts a STOMP broker under load and measures it.
package bench

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/transport/client"
)

const (
	// stampSize is the start of each body: the run's id, and when the message was sent.
	stampSize      = 16
	maxSize        = 1 << 30
	maxConnections = 10_000
	maxCount       = 1_000_000 // of queues, and of messages in a window
)

// Load is what to measure. Its fields are the flags of "ferry bench".
type Load struct {
	URL     string
	Options client.Options
	Name    string

	Duration time.Duration // zero for no limit
	Count    int64         // likewise
	Rate     float64       // likewise
	Size     int64

	Producers, Consumers, Subscribers int
	Window, Prefetch                  int
	Queues, Priorities                int
	Selector                          string
	CorrelationIDs                    bool
}

func (l *Load) check() error {
	for _, f := range []struct {
		flag               string
		value, least, most int64
	}{
		{"size", l.Size, stampSize, maxSize},
		{"producers", int64(l.Producers), 1, maxConnections},
		{"consumers", int64(l.Consumers), 0, maxConnections},
		{"subscribers", int64(l.Subscribers), 0, maxConnections},
		{"window", int64(l.Window), 1, maxCount},
		{"prefetch", int64(l.Prefetch), 1, maxCount},
		{"queues", int64(l.Queues), 1, maxCount},
		{"priorities", int64(l.Priorities), 1, 10},
	} {
		if f.value < f.least || f.value > f.most {
			return fmt.Errorf("--%s is %d: want %d to %d", f.flag, f.value, f.least, f.most)
		}
	}
	switch {
	case l.Duration < 0 || l.Count < 0 || l.Duration == 0 && l.Count == 0:
		return errors.New("--duration or --count must be above 0, and neither below")
	case l.Rate != 0 && !(l.Rate >= 0.001):
		return errors.New("--rate must be at least 0.001")
	case l.Subscribers > 0 && l.Queues > 1:
		return errors.New("--subscribers uses one topic, so it does not go with --queues")
	case l.Subscribers == 0 && strings.HasPrefix(l.Name, "/topic/"):
		return errors.New("a topic needs --subscribers")
	}
	return nil
}

func (l *Load) destinations() []string {
	if l.Subscribers > 0 {
		return []string{"/topic/" + strings.TrimPrefix(l.Name, "/topic/")}
	}
	queue := "/queue/" + strings.TrimPrefix(l.Name, "/queue/")
	if l.Queues == 1 {
		return []string{queue}
	}
	queues := make([]string, l.Queues)
	for i := range queues {
		queues[i] = queue + "." + strconv.Itoa(i)
	}
	return queues
}

// receivers returns how many connections consume, and how many of them get each message.
func (l *Load) receivers() (connections, copies int) {
	if l.Subscribers > 0 {
		return l.Subscribers, l.Subscribers
	}
	return l.Consumers, min(l.Consumers, 1)
}
