package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

const (
	loginTimeout = 10 * time.Second
	bufferSize   = 64 << 10
	// missedBeats is how many of the broker's heart-beats may fail to come.
	missedBeats = 3
	// promisedBeats stretches the interval that the client promises, so that a pause of its
	// process is not taken for its death.
	promisedBeats = 5
)

// retryHeader marks the refusal of a login that may succeed later.
const retryHeader = "ferry-retry"

// link is one connection to one broker.
type link struct {
	index   int // of its address
	socket  net.Conn
	conn    net.Conn // the socket, or TLS over it
	frames  frameReader
	silence time.Duration // that means the broker is gone; zero if it promised no heart-beats
	beat    time.Duration // between the client's heart-beats
}

func (c *Client) dial(ctx context.Context, index int) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	address := c.failover.addresses[index]
	socket, err := c.options.Host.Dial(ctx, address.HostPort)
	if err != nil {
		return nil, err
	}
	l := &link{index: index, socket: socket, conn: socket}
	if address.TLS {
		l.conn = tls.Client(socket, tlsConfig(c.options.TLS, address.HostPort))
	}
	l.frames.input = bufio.NewReaderSize(l, bufferSize)
	keep := context.AfterFunc(ctx, l.close)
	err = c.login(l)
	if !keep() {
		err = errors.New("no answer to the login")
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func tlsConfig(given *tls.Config, hostPort string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if given != nil {
		config = given.Clone()
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(hostPort)
	}
	return config
}

func (c *Client) login(l *link) error {
	// The frame package would escape this frame, which STOMP forbids.
	l.beat = c.options.HeartBeat
	hello := fmt.Sprintf("CONNECT\naccept-version:1.2\nhost:/\nheart-beat:%d,%d\n%s:%s\n",
		promisedBeats*l.beat.Milliseconds(), l.beat.Milliseconds(), connectionHeader, c.connectionID)
	for _, h := range []Header{{frame.Login, c.options.User}, {frame.Passcode, c.options.Password}, {"client-id", c.options.ClientID}} {
		if h.Value != "" {
			hello += h.Name + ":" + h.Value + "\n"
		}
	}
	if _, err := io.WriteString(l.conn, hello+"\n\x00"); err != nil {
		return err
	}
	f, err := l.frames.next()
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the connection was closed with no answer: is this the right port, and does it need ssl://?")
	case err != nil:
		return err
	case f.command == frame.ERROR && f.headers.get(retryHeader) == "true":
		return errors.New(refusal(f).Reason) // The search goes on, as after a refused connection.
	case f.command == frame.ERROR:
		return refusal(f)
	case f.command != frame.CONNECTED || f.headers.get(frame.Version) != "1.2":
		return &RefusedError{"it does not speak STOMP 1.2"}
	}
	if promised, _, err := frame.ParseHeartBeat(f.headers.get(frame.HeartBeat)); err == nil && promised > 0 {
		l.silence = missedBeats * max(promised, l.beat)
	}
	return nil
}

func refusal(f incoming) *RefusedError {
	if reason := f.headers.get(frame.Message); reason != "" {
		return &RefusedError{reason}
	}
	return &RefusedError{string(f.body)}
}

func (l *link) close() { _ = l.socket.Close() }

func (l *link) Read(p []byte) (int, error) {
	if l.silence > 0 {
		if err := l.conn.SetReadDeadline(time.Now().Add(l.silence)); err != nil {
			return 0, err
		}
	}
	return l.conn.Read(p)
}

// write sends the outbox as it fills, and heart-beats, until stop is closed or a write fails.
// It leaves a failure for the reader to find, which may have the broker's reason still to read.
func (c *Client) write(l *link, stop <-chan struct{}) {
	output := bufio.NewWriterSize(l.conn, bufferSize)
	beats := time.NewTicker(l.beat)
	defer beats.Stop()
	var frames [][]byte
	for {
		c.mu.Lock()
		frames, c.outbox = c.outbox, frames[:0]
		c.mu.Unlock()
		for _, data := range frames {
			_, _ = output.Write(data) // Flush returns the first error.
		}
		clear(frames)
		if output.Flush() != nil {
			return
		}
		select {
		case <-stop:
			return
		case <-c.wake:
		case <-beats.C:
			_ = output.WriteByte('\n')
		}
	}
}
