package link

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
)

// A connection starts with a preamble from each side, in the clear: the magic, the newest and the
// oldest version that the side speaks, and whether it has a secret. Then come TLS, a hello and its answer.
const (
	magic         = "ferry"
	version       = 1
	oldestVersion = 1
	maxHelloSize  = 4 << 10
)

// ErrMismatch marks a failure that only a change of settings or of version will end.
var ErrMismatch = errors.New("cannot talk to this node")

// ErrOtherGeneration means that a forced promotion has parted two members.
var ErrOtherGeneration = errors.New("a forced promotion has parted it from this node")

type hello struct {
	From identity `json:"from"`
	To   string   `json:"to"`
	Kind Kind     `json:"kind"`
	Held uint64   `json:"held,omitempty"` // see Witness
}

type answer struct {
	From    identity `json:"from"`
	Refusal string   `json:"refusal,omitempty"`
	Held    uint64   `json:"held,omitempty"`
}

func (e *Endpoint) greet(conn *Conn, to string, kind Kind) error {
	if err := e.exchangePreambles(conn); err != nil {
		return err
	}
	if e.tls != nil {
		if err := conn.secure(tls.Client(conn.socket, e.tls)); err != nil {
			return err
		}
	}
	e.mu.Lock()
	self := e.self
	e.mu.Unlock()
	var reply answer
	if err := conn.Call(hello{self, to, kind, e.testify(to)}, &reply); err != nil {
		return err
	}
	if reply.Refusal != "" {
		return errors.New(reply.Refusal)
	}
	e.hear(reply.From, reply.Held)
	e.mu.Lock()
	defer e.mu.Unlock()
	conn.peer = reply.From.ID
	return nil
}

func (e *Endpoint) welcome(conn *Conn) (*handler, error) {
	defer conn.dropAfter(handshakeTimeout)()
	if err := e.exchangePreambles(conn); err != nil {
		return nil, err
	}
	if e.tls != nil {
		if err := conn.secure(tls.Server(conn.socket, e.tls)); err != nil {
			return nil, err
		}
	}
	var greeting hello
	if err := conn.receive(&greeting, maxHelloSize); err != nil {
		return nil, err
	}
	e.mu.Lock()
	reply, handler := answer{From: e.self, Refusal: greeting.refusalBy(e.self)}, e.handlers[greeting.Kind]
	conn.peer, conn.kind = greeting.From.ID, greeting.Kind
	e.mu.Unlock()
	if reply.Refusal == "" && handler == nil {
		reply.Refusal = fmt.Sprintf("it takes no %s connections now", greeting.Kind)
	}
	if reply.Refusal == "" {
		e.hear(greeting.From, greeting.Held)
		reply.Held = e.testify(greeting.From.ID)
	}
	if err := conn.Send(reply); err != nil {
		return nil, err
	}
	if reply.Refusal != "" {
		return nil, errors.New(reply.Refusal)
	}
	return handler, nil
}

// refusalBy keeps an emptied node from being taken for its former self, and clusters apart.
func (h hello) refusalBy(self identity) string {
	beforeMembership := h.Kind == Join || h.Kind == GossipPacket || h.Kind == GossipStream
	switch {
	case h.Kind == Profile:
		return ""
	case h.To != self.ID:
		return fmt.Sprintf("it is node %s, not %s", self.ID, h.To)
	case beforeMembership && (self.Cluster == "" || h.From.Cluster == ""):
		return ""
	case self.Cluster == "":
		return "it is not a member yet"
	case self.Cluster != h.From.Cluster:
		return "it belongs to another cluster"
	case self.Generation != h.From.Generation && !beforeMembership:
		return ErrOtherGeneration.Error()
	}
	return ""
}

func (e *Endpoint) exchangePreambles(conn *Conn) error {
	var secret byte
	if e.tls != nil {
		secret = 1
	}
	if _, err := conn.Write(append([]byte(magic), version, oldestVersion, secret)); err != nil {
		return err
	}
	var theirs [len(magic) + 3]byte
	if _, err := io.ReadFull(conn, theirs[:]); err != nil {
		return err
	}
	newest, oldest, theirSecret := theirs[len(magic)], theirs[len(magic)+1], theirs[len(magic)+2]
	switch {
	case string(theirs[:len(magic)]) != magic:
		return fmt.Errorf("%w: this is not the cluster port of a ferry", ErrMismatch)
	case oldest > version:
		return fmt.Errorf("%w: it is a newer ferry, with link version %d where this one has %d", ErrMismatch, oldest, version)
	case newest < oldestVersion:
		return fmt.Errorf("%w: it is an older ferry, with link version %d where this one needs %d", ErrMismatch, newest, oldestVersion)
	case theirSecret != secret:
		return fmt.Errorf("%w: only one of the two has a cluster secret", ErrMismatch)
	}
	return nil
}
