package openwire

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// initialDelay is how long a client may wait before it starts sending keep-alives.
	initialDelay = time.Second
	// The timer for keep-alives also passes on changes of membership, so it runs even if none are wanted.
	shortestTick = 50 * time.Millisecond
	longestTick  = 10 * time.Second
)

// handshake agrees on a format, introduces the broker, and starts the keep-alives.
func (c *connection) handshake() (stopKeepAlive func(), err error) {
	frame, err := c.readFrame()
	if err != nil {
		return nil, err
	}
	asked, err := codec.DecodeOffer(frame)
	if err != nil {
		return nil, err
	}
	offer := codec.Offer{
		Format:        codec.Format{Version: codec.MaxVersion, Tight: true},
		MaxInactivity: c.conn.Options.MaxInactivity,
		InitialDelay:  initialDelay,
		MaxFrameSize:  int64(c.conn.Options.MaxFrameSize),
	}
	if frame, err = offer.Append(nil); err != nil {
		return nil, err
	}
	c.write(frame)
	agreed := offer.Agree(asked)
	c.format, c.decoder.Format = agreed.Format, agreed.Format
	c.terms, c.terms.MaxFrameSize = agreed, asked.MaxFrameSize
	if agreed.Version < codec.MinVersion {
		return nil, c.refuseVersion()
	}
	c.post(&codec.BrokerInfo{ID: &codec.BrokerID{Value: c.broker.BrokerID()}, Name: c.broker.Name(), URL: "tcp://" + c.conn.LocalAddr().String()})

	// Logging in has no deadline of its own: pools and lazy clients connect long before they do.
	tick := longestTick
	if agreed.MaxInactivity > 0 {
		c.input.Timeout = agreed.MaxInactivity + initialDelay
		tick = min(max(agreed.MaxInactivity/3, shortestTick), longestTick)
	}
	if err := c.conn.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return every(tick, func() {
		if agreed.MaxInactivity > 0 {
			c.post(&codec.KeepAliveInfo{})
		}
		c.announceMembers()
	}), nil
}

// refuseVersion fails the client's first request, since that is what its application gets to see.
func (c *connection) refuseVersion() error {
	refusal := fmt.Errorf("OpenWire version %d is too old: ferry speaks versions %d to %d, so use a client from ActiveMQ 5.4 or later",
		c.format.Version, codec.MinVersion, codec.MaxVersion)
	for {
		frame, err := c.readFrame()
		if err != nil {
			return refusal
		}
		if request, err := c.decoder.DecodeHeader(frame); err != nil || request.ResponseRequired {
			c.post(failureOf(request, exceptionFor(refusal)))
			c.dawdle()
			return refusal
		}
	}
}

// write is for when no session's pump owns the socket's output.
func (c *connection) write(frame []byte) {
	err := c.conn.SetWriteDeadline(time.Now().Add(c.conn.Options.HandshakeTimeout))
	if err == nil {
		_, err = c.conn.Write(frame)
	}
	if err == nil {
		err = c.conn.SetWriteDeadline(time.Time{})
	}
	if err != nil {
		c.conn.Interrupt()
	}
}

// announceMembers tells a failover client where the nodes are, at login and whenever that changes.
func (c *connection) announceMembers() {
	if !c.conn.Options.UpdateClusterClients {
		return
	}
	members := memberList(c.broker.ClientURLs(), c.conn.Encrypted)
	c.loginLock.Lock()
	changed := c.login != nil && members != "" && c.members != members
	if changed {
		c.members = members
	}
	c.loginLock.Unlock()
	if changed {
		c.post(&codec.ConnectionControl{ConnectedBrokers: members})
	}
}

// memberList returns nothing rather than a list that would harm the client, which drops its own for it:
// one with no other node to turn to, or one that would move the client off TLS or onto it.
func memberList(urls []string, encrypted bool) string {
	scheme := "tcp://"
	if encrypted {
		scheme = "ssl://"
	}
	if len(urls) < 2 || slices.ContainsFunc(urls, func(url string) bool { return !strings.HasPrefix(url, scheme) }) {
		return ""
	}
	return strings.Join(urls, ",")
}

// every runs do at intervals without keeping a goroutine. Once stop returns, do is not running.
func every(interval time.Duration, do func()) (stop func()) {
	var lock sync.Mutex
	var timer *time.Timer
	lock.Lock()
	defer lock.Unlock()
	timer = time.AfterFunc(interval, func() {
		lock.Lock()
		defer lock.Unlock()
		if timer != nil {
			do()
			timer.Reset(interval)
		}
	})
	return func() {
		lock.Lock()
		defer lock.Unlock()
		timer.Stop()
		timer = nil
	}
}
