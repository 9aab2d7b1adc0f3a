package transport

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

const tlsHandshakeRecord = 0x16

var errSilent = errors.New("the client sent nothing")

// negotiate takes conn through TLS and WebSocket as the port and the client want, and finds its protocol.
func (t *term) negotiate(p *port, conn *serve.Conn) (service, error) {
	deadline := time.Now().Add(conn.Options.HandshakeTimeout)
	if err := conn.SetDeadline(deadline); err != nil {
		return service{}, err
	}
	if err := t.lookBehindProxy(p, conn); err != nil {
		return service{}, err
	}
	opening := lookAhead(conn)
	if opening.more() != nil {
		return service{}, errSilent
	}
	if err := refuseProxyHeader(opening.prefix); err != nil {
		return service{}, err
	}
	switch wantsTLS := opening.prefix[0] == tlsHandshakeRecord; {
	case wantsTLS && p.tls == never:
		return service{}, errors.New("the client speaks TLS, and this listener does not")
	case !wantsTLS && p.tls == always:
		return service{}, errors.New("this listener needs TLS, and the client does not speak it")
	case wantsTLS:
		if err := t.startTLS(p, conn, deadline); err != nil {
			return service{}, err
		}
		if opening = lookAhead(conn); opening.more() != nil {
			return service{}, errSilent
		}
	}
	if p.webSocket != never {
		isHTTP, err := opening.isHTTP()
		switch {
		case err != nil:
			return service{}, err
		case isHTTP:
			return t.startWebSocket(p, conn)
		case p.webSocket == always:
			return service{}, errors.New("this listener needs WebSocket, and the client does not speak it")
		}
	}
	return opening.detect(p.services)
}

func (t *term) startTLS(p *port, conn *serve.Conn, deadline time.Time) error {
	secure, err := t.certificates.handshakes.Run(conn, t.certificates.config(p.clientAuth), deadline)
	if err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
		conn.Certificates = chains[0]
	}
	conn.Conn, conn.Encrypted = secure, true
	return nil
}

// replay is a connection whose first bytes can be looked at before they are read.
type replay struct {
	net.Conn
	prefix []byte
}

// lookAhead puts a replay on top of conn's layers.
func lookAhead(conn *serve.Conn) *replay {
	r := &replay{Conn: conn.Conn, prefix: make([]byte, 0, serve.MaxPrefix)}
	conn.Conn = r
	return r
}

func (r *replay) Read(p []byte) (int, error) {
	if len(r.prefix) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.prefix)
	r.prefix = r.prefix[n:]
	return n, nil
}

// CloseWrite lets TLS and WebSocket say their goodbyes.
func (r *replay) CloseWrite() error {
	if half, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// more lengthens the prefix, which must be shorter than serve.MaxPrefix.
func (r *replay) more() error {
	n, err := r.Conn.Read(r.prefix[len(r.prefix):cap(r.prefix)])
	r.prefix = r.prefix[:len(r.prefix)+n]
	if n == 0 && err != nil {
		return fmt.Errorf("waiting to see the client's protocol, after %d bytes: %w", len(r.prefix), err)
	}
	return nil
}

func (r *replay) isHTTP() (bool, error) {
	for {
		if verdict := serve.StartsWith(r.prefix, "GET ", "HEAD ", "POST ", "PUT ", "OPTIONS "); verdict != serve.NeedMore {
			return verdict == serve.Yes, nil
		}
		if err := r.more(); err != nil {
			return false, err
		}
	}
}

func (r *replay) detect(services []service) (service, error) {
	if len(services) == 1 {
		return services[0], nil // It has its own way to refuse a stranger.
	}
	for undecided := true; undecided; {
		undecided = false
		for _, s := range services {
			switch s.Detect(r.prefix) {
			case serve.Yes:
				return s, nil
			case serve.NeedMore:
				undecided = len(r.prefix) < serve.MaxPrefix
			case serve.No:
			}
		}
		if undecided {
			if err := r.more(); err != nil {
				return service{}, err
			}
		}
	}
	for _, s := range services {
		if s.Name == "stomp" {
			return s, nil // Its refusal is text, which anybody can read.
		}
	}
	return service{}, errors.New("the client speaks no protocol that this listener serves")
}
