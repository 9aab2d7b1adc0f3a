// Package lists measures what the admin API's lists cost on a large site, and whether they hold up a sender.
//
//	go test -run '^$' -bench Lists -benchtime 1x ./test/bench/lists
package lists

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/client"
)

var (
	queues = flag.Int("queues", 10_000, "queues of the large site, which has a fifth as many consumers")
	rounds = flag.Int("rounds", 500, "requests for each list on each site")
)

const (
	small       = 100
	mostRatio   = 3
	longestWait = 100 * time.Millisecond
)

// lists are what the console asks for, with the 50 rows that it shows.
var lists = []string{
	"destinations?sort=name", "destinations?sort=messages", "destinations?sort=state", "destinations?sort=oldest",
	"destinations?sort=state&search=.q", "destinations?sort=state&search=tenant.>",
	"consumers?sort=destination", "consumers?sort=state", "consumers?sort=state&search=worker",
	"connections?sort=unacknowledged", "subscriptions?sort=messages",
}

// site is a cluster of three, with a sender that waits for each confirmation.
type site struct {
	admin   string
	stop    func()
	slowest time.Duration
}

// start gives every consumer a connection of its own, and makes every tenth of them a durable subscriber as well.
func start(b *testing.B, queues, consumers int) *site {
	c := harness.Start(b, harness.Options{Nodes: 3})
	leader, name := c.Leader(), func(i int) string { return fmt.Sprintf("/queue/tenant.t%03d.q%02d", i/100, i%100) }
	for i := range consumers {
		conn := stomptest.Dial(b, leader.Address, fmt.Sprint("client-id:worker-", i))
		if conn.Post("SUBSCRIBE", "", "id:q", "ack:client", "activemq.prefetchSize:1", "destination:"+name(i)); i < small || i%10 == 0 {
			conn.Post("SUBSCRIBE", "", "id:t", "activemq.subscriptionName:news", "destination:/topic/news")
		}
	}
	filler := stomptest.Dial(b, leader.Address)
	for i := range queues {
		for range 1 + i*7%5 {
			filler.Post("SEND", "waiting", "destination:"+name(i))
		}
	}
	filler.Send(name(0), "last")

	sender, err := client.Dial(b.Context(), c.FailoverURL(), client.Options{Timeout: harness.Patience})
	if err != nil {
		b.Fatal(err)
	}
	done := make(chan struct{})
	var sending sync.WaitGroup
	s := &site{admin: leader.AdminAddress, stop: func() { close(done); sending.Wait(); _ = sender.Close(b.Context()) }}
	sending.Go(func() {
		for {
			began := time.Now()
			if err := sender.Send(b.Context(), "load", []byte("m")); err != nil {
				b.Error(err)
				return
			}
			s.slowest = max(s.slowest, time.Since(began))
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	return s
}

func (s *site) time(b *testing.B, list string) time.Duration {
	began := time.Now()
	response, err := http.Get("http://" + s.admin + "/api/v1/" + list + "&limit=50")
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if size, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK || size < 50*100 {
		b.Fatalf("%s gave %s with %d bytes, which is no full page: %v", list, response.Status, size, err)
	}
	return time.Since(began)
}

func verdict(passes bool) string { return map[bool]string{true: "PASS", false: "MISS"}[passes] }

func BenchmarkLists(b *testing.B) {
	sites := [2]*site{start(b, small, small), start(b, *queues, max(*queues/5, small))}
	fmt.Printf("%-42s %10d %10d  ratio (target: at most %d)\n", "median time for 50 rows, by queues", small, *queues, mostRatio)
	for _, list := range lists {
		var times [2][]time.Duration
		for range *rounds {
			for i, s := range sites {
				times[i] = append(times[i], s.time(b, list))
			}
		}
		base, large := slices.Sorted(slices.Values(times[0]))[*rounds/2], slices.Sorted(slices.Values(times[1]))[*rounds/2]
		ratio := float64(large) / float64(base)
		fmt.Printf("%-42s %10v %10v  %5.2f %s\n", list, base.Round(time.Microsecond), large.Round(time.Microsecond), ratio, verdict(ratio <= mostRatio))
	}
	for _, s := range sites {
		s.stop()
	}
	slowest := sites[1].slowest
	fmt.Printf("the slowest send meanwhile took %v, and %v on the small site (target: at most %v) %s\n",
		slowest.Round(time.Microsecond), sites[0].slowest.Round(time.Microsecond), longestWait, verdict(slowest <= longestWait))
}
