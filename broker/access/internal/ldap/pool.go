package ldap

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
)

// retryPause is how long requests fail at once after no server has answered.
const retryPause = time.Second

// Directory is a pool of connections to the servers of one directory. It connects when it is first asked.
type Directory struct {
	Settings
	servers []*url.URL
	tls     *tls.Config
	idle    chan *goldap.Conn

	mu        sync.Mutex
	preferred int // the server that answered last
	failure   error
	failedAt  time.Time
}

// New checks the settings.
func New(settings Settings) (d *Directory, err error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	d = &Directory{Settings: settings, idle: make(chan *goldap.Conn, settings.PoolSize)}
	for _, text := range settings.URLs {
		server, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		d.servers = append(d.servers, server)
	}
	d.tls, err = settings.tlsConfig()
	return d, err
}

// Close closes the idle connections.
func (d *Directory) Close() {
	for {
		select {
		case conn := <-d.idle:
			_ = conn.Close()
		default:
			return
		}
	}
}

// with runs work on a connection that is bound as the searching account. If a connection that has
// been idle fails, or a server does, it runs work again on the next.
func (d *Directory) with(work func(*goldap.Conn) error) (err error) {
	d.mu.Lock()
	first, failure, failedAt := d.preferred, d.failure, d.failedAt
	d.mu.Unlock()
	if time.Since(failedAt) < retryPause {
		return failure
	}
	select {
	case conn := <-d.idle:
		if err = d.use(conn, work); !isOutage(err) {
			return err
		}
		d.Close()
	default:
	}
	for i := range d.servers {
		at := (first + i) % len(d.servers)
		var conn *goldap.Conn
		if conn, err = d.dial(d.servers[at]); err == nil {
			if err = d.use(conn, work); !isOutage(err) {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.preferred = at
				return err
			}
		}
		err = fmt.Errorf("%s: %w", d.servers[at].Host, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure, d.failedAt = err, time.Now()
	return err
}

// isOutage tells a server that cannot serve from one that has given its answer.
func isOutage(err error) bool {
	if err == nil || errors.Is(err, ErrRefused) {
		return false
	}
	answer, ok := errors.AsType[*goldap.Error](err)
	return !ok || answer.ResultCode >= goldap.ErrorNetwork || goldap.IsErrorAnyOf(answer, goldap.LDAPResultBusy, goldap.LDAPResultUnavailable)
}

func (d *Directory) use(conn *goldap.Conn, work func(*goldap.Conn) error) error {
	err := d.bindSearcher(conn)
	if err == nil {
		err = work(conn)
	}
	if !isOutage(err) {
		select {
		case d.idle <- conn:
			return err
		default:
		}
	}
	_ = conn.Close()
	return err
}

func (d *Directory) bindSearcher(conn *goldap.Conn) error {
	_, err := conn.SimpleBind(&goldap.SimpleBindRequest{Username: d.BindDN, Password: d.BindPassword, AllowEmptyPassword: d.BindDN == ""})
	if err != nil {
		return fmt.Errorf("logging in as bind_dn %q: %w", d.BindDN, err)
	}
	return nil
}

func (d *Directory) dial(server *url.URL) (*goldap.Conn, error) {
	isTLS, port := server.Scheme == "ldaps", goldap.DefaultLdapPort
	if isTLS {
		port = goldap.DefaultLdapsPort
	}
	socket, err := net.DialTimeout("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)), d.Timeout)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(d.Timeout, func() { _ = socket.Close() }).Stop() // The library puts no limit on a TLS handshake.
	secure, stream := d.tls.Clone(), socket
	secure.ServerName = server.Hostname()
	if isTLS {
		session := tls.Client(socket, secure)
		if err := session.Handshake(); err != nil {
			_ = socket.Close()
			return nil, err
		}
		stream = session
	}
	conn := goldap.NewConn(stream, isTLS)
	conn.SetTimeout(d.Timeout)
	conn.Start()
	if d.StartTLS && !isTLS {
		if err := conn.StartTLS(secure); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("StartTLS: %w", err)
		}
	}
	return conn, nil
}
