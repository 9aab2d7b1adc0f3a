package relay

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const (
	// A buffer grows while reads fill it, so that an idle client costs little.
	minBuffer = 1 << 10
	maxBuffer = 64 << 10
	// lingerTime is how long a client has to read the last bytes, once the leader has closed.
	lingerTime = time.Second
)

// pipe copies both ways until the leader closes or ctx ends. It closes both.
func pipe(ctx context.Context, client *net.TCPConn, leader cluster.Stream) {
	closeBoth := func() { _, _ = client.Close(), leader.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	serve.LimitRelayBuffers(leader.Socket, client)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if copyAll(leader, client); leader.Socket != nil {
			_ = leader.Socket.CloseWrite() // The leader may still have receipts to send.
		}
		_, _ = io.Copy(io.Discard, client) // Closing with unread input would reset the connection.
	}()
	copyAll(client, leader)
	_ = client.CloseWrite()
	select {
	case <-sent:
	case <-time.After(lingerTime):
	}
}

func copyAll(to io.Writer, from io.Reader) {
	for buffer, short := make([]byte, minBuffer), 0; ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		switch {
		case err != nil:
			return
		case n == len(buffer) && n < maxBuffer:
			buffer, short = make([]byte, 4*n), 0
		case n >= minBuffer:
			short = 0
		case len(buffer) > minBuffer:
			if short++; short == 16 {
				buffer = make([]byte, minBuffer)
			}
		}
	}
}
