package matrix

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/fsm/message"
)

type stompClient struct {
	t     *testing.T
	in    *frame.Reader
	out   *frame.Writer
	inbox []*frame.Frame
}

func connectSTOMP(t *testing.T, conn net.Conn) client {
	c := &stompClient{t: t, in: frame.NewReader(conn), out: frame.NewWriter(conn)}
	c.request(frame.New(frame.CONNECT, "accept-version", "1.2", "host", "ferry"), frame.CONNECTED)
	return c
}

func (c *stompClient) request(f *frame.Frame, answer string) {
	check(c.t, c.out.Write(f))
	for {
		switch got := must(c.in.Read())(c.t); {
		case got == nil:
		case got.Command == answer:
			return
		case got.Command == frame.MESSAGE:
			c.inbox = append(c.inbox, got)
		default:
			c.t.Fatalf("got %s: %s", got.Command, got.Body)
		}
	}
}

func stompName(d message.Destination) string {
	switch {
	case d.IsZero():
		return ""
	case d.Kind.IsTemporary():
		return "/remote-" + d.Kind.String() + "/" + d.Name
	}
	return "/" + d.Kind.String() + "/" + d.Name
}

func (c *stompClient) send(to message.Destination, l letter) {
	f := frame.New(frame.SEND, "destination", stompName(to), "receipt", "r",
		"priority", strconv.Itoa(int(l.priority)), "expires", strconv.FormatInt(l.expiry, 10))
	for name, value := range map[string]string{
		"content-type": l.contentType, "correlation-id": l.correlation, "reply-to": stompName(l.replyTo), "type": l.kind, "JMSXGroupID": l.group,
	} {
		if value != "" {
			f.Header.Add(name, value)
		}
	}
	for name, value := range l.properties {
		f.Header.Add(name, value)
	}
	if f.Body = []byte(l.body); !l.text {
		f.Header.Add("content-length", strconv.Itoa(len(l.body)))
	}
	c.request(f, frame.RECEIPT)
}

func (c *stompClient) subscribe(d message.Destination) {
	c.request(frame.New(frame.SUBSCRIBE, "destination", stompName(d), "id", d.Name, "receipt", "r"), frame.RECEIPT)
}

func (c *stompClient) receive() letter {
	for len(c.inbox) == 0 {
		if f := must(c.in.Read())(c.t); f != nil {
			c.inbox = append(c.inbox, f)
		}
	}
	f := c.inbox[0]
	c.inbox = c.inbox[1:]
	headers := map[string]string{}
	for i := range f.Header.Len() {
		name, value := f.Header.GetAt(i)
		headers[name] = value
	}
	take := func(name string) string {
		defer delete(headers, name)
		return headers[name]
	}
	l := letter{
		body: string(f.Body), text: take("content-length") == "", contentType: take("content-type"),
		priority:    uint8(must(strconv.Atoi(take("priority")))(c.t)),
		expiry:      must(strconv.ParseInt(cmp.Or(take("expires"), "0"), 10, 64))(c.t),
		correlation: take("correlation-id"), kind: take("type"), group: take("JMSXGroupID"), properties: headers,
	}
	if name := take("reply-to"); name != "" {
		l.replyTo = message.ParseDestination(strings.Replace(name, "/remote-", "/", 1))
	}
	for _, name := range []string{"destination", "subscription", "message-id", "timestamp", "persistent", "JMSXDeliveryCount", "JMSXGroupSeq"} {
		take(name)
	}
	return l
}
