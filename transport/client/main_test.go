package client_test

import (
	"context"
	"log"
	"log/slog"
	"os"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport"
)

// brokerURL is where the examples find a broker. "ferry dev" prints one like it.
var brokerURL string

func TestMain(m *testing.M) {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "ferry-examples")
	must(err)
	defer os.RemoveAll(dir)
	quiet := slog.New(slog.DiscardHandler)
	node, err := cluster.Open(cluster.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: quiet})
	must(err)
	defer node.Close()
	server, err := transport.New(transport.Config{Listen: []string{"127.0.0.1:0"}, Logger: quiet})
	must(err)
	must(server.Check())
	brokerURL = "failover:(" + server.ClientURLs("")[0] + ")"
	term, err := node.AwaitTerm(context.Background())
	must(err)
	go func() { must(server.Serve(broker.New(term, broker.DefaultConfig()))) }()
	m.Run()
}
