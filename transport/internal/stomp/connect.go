package stomp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// minHeartBeat is the shortest interval that ferry agrees to, in either direction.
	minHeartBeat = 100 * time.Millisecond
	// maxHeartBeat keeps the arithmetic on intervals from overflowing.
	maxHeartBeat = 30 * 24 * time.Hour
	// heartBeatSlack is the least lateness that is forgiven, however short the interval.
	heartBeatSlack = 500 * time.Millisecond
)

// retryHeader marks the refusal of a login that may succeed later.
const retryHeader = "ferry-retry"

var errNoCommonVersion = refuse("no version in accept-version is supported: ferry speaks STOMP 1.0, 1.1 and 1.2")

// connect handles a connection's first frame.
func (c *connection) connect(f *frame) error {
	if f.command != "CONNECT" && f.command != "STOMP" {
		return refuse("the first frame must be CONNECT or STOMP, not %q", f.command)
	}
	if f.flaw != nil {
		return f.flaw
	}
	agreed, err := agreeVersion(f)
	if err != nil {
		return err
	}
	if agreed == v10 {
		f.trimValues()
	}
	options := &c.conn.Options
	inbound, outbound, err := agreeHeartBeats(f, options.DefaultHeartBeat)
	if err != nil {
		return err
	}
	if c.session, err = c.login(f); err != nil {
		return err
	}
	_ = c.conn.SetDeadline(time.Time{}) // On a closed connection the next read fails too.

	maxMessageSize := c.broker.Limits().MaxMessageSize
	c.version, c.decoder.version, c.decoder.connected = agreed, agreed, true
	c.decoder.limits = limits{head: options.MaxHeaderSize, body: maxMessageSize, frame: options.MaxFrameSize}
	if inbound > 0 {
		c.decoder.input.Timeout = max(time.Duration(float64(inbound)*options.HeartBeatGrace), inbound+heartBeatSlack)
	}
	c.destinations.session, c.destinations.owner = c.session, "ID:"+c.session.ID()
	if id := f.get(connectionHeader); id != "" {
		// The id can evict its connection, so consumers must not learn it from a reply address.
		digest := sha256.Sum256([]byte(id))
		c.destinations.owner = "ID:" + hex.EncodeToString(digest[:12])
	}
	c.sink = newSink(c, outbound, maxMessageSize)
	c.session.Confirm(c.connected(f, inbound, outbound))
	return nil
}

func agreeVersion(f *frame) (version, error) {
	offer := strings.TrimSpace(f.get("accept-version"))
	if offer == "" {
		return v10, nil
	}
	best := -1
	for name := range strings.SplitSeq(offer, ",") {
		best = max(best, slices.Index(versionNames[:], strings.TrimSpace(name)))
	}
	if best < 0 {
		return v10, errNoCommonVersion
	}
	return version(best), nil
}

// agreeHeartBeats returns how often the client and ferry will each show life. Zero is never.
func agreeHeartBeats(f *frame, intervals [2]time.Duration) (inbound, outbound time.Duration, err error) {
	if offer, ok := f.lookup("heart-beat"); ok {
		first, second, _ := strings.Cut(offer, ",")
		for i, text := range [...]string{first, second} {
			millis, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
			if err != nil {
				return 0, 0, refuse("the header heart-beat is %.100q: want two numbers of milliseconds, such as 10000,10000", offer)
			}
			intervals[i] = time.Duration(min(int64(millis), maxHeartBeat.Milliseconds())) * time.Millisecond
		}
	}
	for i, interval := range intervals {
		if interval > 0 {
			intervals[i] = max(interval, minHeartBeat)
		}
	}
	return intervals[0], intervals[1], nil
}

func (c *connection) login(f *frame) (*broker.Session, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.conn.Options.HandshakeTimeout)
	defer cancel()
	user, password := strings.Clone(f.get("login")), strings.Clone(f.get("passcode"))
	client := broker.Client{
		Protocol:      message.STOMP,
		RemoteAddress: c.conn.RemoteAddr().String(),
		Credentials:   c.conn.Credentials(user, password),
		ClientID:      f.get("client-id"),
		ConnectionID:  f.get(connectionHeader),
		Streams:       true,
		Interrupt:     c.conn.Interrupt,
	}
	session, err := c.conn.Connect(ctx, c.broker, client)
	// The specification can be read both ways on whether a STOMP frame is escaped, and clients differ.
	if f.command == "STOMP" && broker.CodeOf(err) == broker.Unauthenticated && strings.Contains(user+password, `\`) {
		plainUser := unescape([]byte(user), v12)
		plainPassword := unescape([]byte(password), v12)
		client.Credentials = c.conn.Credentials(string(plainUser), string(plainPassword))
		return c.conn.Connect(ctx, c.broker, client)
	}
	return session, err
}

// connected returns the CONNECTED frame, which no version escapes.
func (c *connection) connected(f *frame, inbound, outbound time.Duration) []byte {
	dst := v10.appendHeader([]byte("CONNECTED\nserver:ferry\n"), "version", versionNames[c.version])
	dst = v10.appendHeader(dst, "session", cmp.Or(f.get("client-id"), c.session.ID()))
	dst = v10.appendHeader(dst, "heart-beat",
		strconv.FormatInt(outbound.Milliseconds(), 10)+","+strconv.FormatInt(inbound.Milliseconds(), 10))
	request := cmp.Or(f.get("request-id"), f.get("receipt"))
	dst = v10.appendOptional(dst, "response-id", request)
	dst = v10.appendOptional(dst, "receipt-id", request)
	return append(dst, "\n"+frameEnd...)
}
