package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/fsm"
)

// benchTerm starts three nodes on real disks and plain sockets, and returns the leader's term.
func benchTerm(b *testing.B, secret string) *Term {
	var ports sync.Map
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		if port, up := ports.Load(address); up {
			return link.DialTCP(ctx, fmt.Sprint(port))
		}
		return nil, syscall.ECONNREFUSED
	}
	join, terms := []string{"n1:1", "n2:1", "n3:1"}, make(chan *Term, 3)
	for _, address := range join {
		n, err := Open(Config{
			Name: address[:2], Dir: b.TempDir(), Listen: "127.0.0.1:0", Advertise: address, Join: join, Secret: secret,
			Logger: slog.New(slog.DiscardHandler), world: world{network: link.DialFunc(dial)},
		})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = n.Close() })
		ports.Store(address, n.endpoint.Addr())
		go func() {
			term, _ := n.AwaitTerm(b.Context())
			terms <- term
		}()
	}
	return <-terms
}

// BenchmarkCommit commits one batch at a time, and so measures the latency of a lone sender.
func BenchmarkCommit(b *testing.B) {
	for name, secret := range map[string]string{"plain": "", "encrypted": "secret"} {
		for _, size := range []int{1 << 10, 512 << 10} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				term, payload := benchTerm(b, secret), make([]byte, size)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					term.Lock()
					batch := term.Batch(size + 100)
					batch.Send(&fsm.Send{}, nil, payload)
					term.Unlock()
					if err := term.term.Await(b.Context(), batch.Number()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
