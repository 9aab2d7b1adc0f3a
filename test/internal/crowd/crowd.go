// Package crowd is many clients that connect at once and keep trying, as after a failover.
package crowd

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	patience   = 3 * time.Minute
	retryPause = 100 * time.Millisecond
)

// Crowd is a number of clients. Each remembers its TLS session.
type Crowd struct {
	Size int
	TLS  *tls.Config // nil for none
	// LogIn speaks for the ith client.
	LogIn func(i int, conn net.Conn) error

	sessions []tls.ClientSessionCache
	conns    []net.Conn
}

// Arrival says how a Crowd got in.
type Arrival struct {
	Took             time.Duration
	Dropped, Resumed int64
}

// Arrive returns once every client is logged in at one of the addresses. They stay until Leave, or the next Arrive.
func (c *Crowd) Arrive(t testing.TB, addresses ...string) Arrival {
	t.Helper()
	c.Leave()
	t.Cleanup(c.Leave)
	for len(c.sessions) < c.Size {
		c.sessions = append(c.sessions, tls.NewLRUClientSessionCache(1))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var dropped, resumed atomic.Int64
	var all sync.WaitGroup
	failures, started := make([]error, c.Size), time.Now()
	c.conns = make([]net.Conn, c.Size)
	for i := range c.Size {
		all.Go(func() {
			for attempt := 0; ctx.Err() == nil; attempt++ {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", addresses[attempt%len(addresses)])
				if err == nil {
					if c.conns[i], err = c.enter(i, conn, started.Add(patience), &resumed); err != nil {
						dropped.Add(1)
					}
				}
				if failures[i] = err; err == nil {
					return
				}
				if (attempt+1)%len(addresses) == 0 {
					time.Sleep(retryPause)
				}
			}
		})
	}
	all.Wait()
	for i, conn := range c.conns {
		if conn == nil {
			t.Fatalf("client %d of %d is not in after %v: %v", i, c.Size, patience, failures[i])
		}
	}
	return Arrival{time.Since(started), dropped.Load(), resumed.Load()}
}

func (c *Crowd) enter(i int, socket net.Conn, deadline time.Time, resumed *atomic.Int64) (net.Conn, error) {
	conn := socket
	if c.TLS != nil {
		config := c.TLS.Clone()
		config.ClientSessionCache = c.sessions[i]
		conn = tls.Client(socket, config)
	}
	if err := errors.Join(conn.SetDeadline(deadline), c.LogIn(i, conn)); err != nil {
		_ = socket.Close()
		return nil, err
	}
	if secure, ok := conn.(*tls.Conn); ok && secure.ConnectionState().DidResume {
		resumed.Add(1)
	}
	return socket, nil
}

// Leave drops all connections without a word.
func (c *Crowd) Leave() {
	for _, conn := range c.conns {
		if conn != nil {
			_ = conn.Close()
		}
	}
	c.conns = nil
}

// STOMP logs in with no name.
func STOMP(_ int, conn net.Conn) error {
	if _, err := io.WriteString(conn, "CONNECT\naccept-version:1.2\n\n\x00"); err != nil {
		return err
	}
	answer, err := bufio.NewReaderSize(conn, 256).ReadString(0)
	if err == nil && !strings.HasPrefix(answer, "CONNECTED") {
		err = errors.New(answer)
	}
	return err
}

// Device logs in over MQTT as its own user among Users, with a will for the queue "wills".
func Device(i int, conn net.Conn) error {
	name := fmt.Sprint("device", i)
	connect := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: name, Properties: &packets.Properties{SessionExpiryInterval: new(uint32(3600))},
		UsernameFlag: true, Username: name, PasswordFlag: true, Password: []byte(Password),
		WillFlag: true, WillQOS: 1, WillTopic: "$queue/wills", WillMessage: []byte(name), WillProperties: &packets.Properties{},
	}
	if _, err := connect.WriteTo(conn); err != nil {
		return err
	}
	answer, err := packets.ReadPacket(conn)
	if err != nil {
		return err
	}
	if ack, ok := answer.Content.(*packets.Connack); !ok || ack.ReasonCode != 0 {
		return fmt.Errorf("the answer is %v", answer)
	}
	return nil
}

// Password is that of every user among Users.
const Password = "sesame"

// Users returns the config of that many devices and of the operator "ops", given a hash of Password.
func Users(devices int, hash string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "[users.ops]\npassword_hash = %q\nread = '>'\nwrite = '>'\nadmin = '>'\n", hash)
	for i := range devices {
		fmt.Fprintf(&text, "[users.device%d]\npassword_hash = %q\nwrite = 'wills'\n", i, hash)
	}
	return text.String()
}

// Certificate is a server's RSA certificate of 3,072 bits, as the manual makes one. Signing with it is what a handshake costs.
type Certificate struct {
	Flags          []string // of ferry serve
	Server, Client *tls.Config
}

// NewCertificate makes one.
func NewCertificate(t testing.TB) Certificate {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := rsa.GenerateKey(rand.Reader, 3072)
	check(err)
	template := &x509.Certificate{DNSNames: []string{"ferry"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(90 * 24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	file := filepath.Join(t.TempDir(), "both.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...)
	check(os.WriteFile(file, text, 0o600))
	client := &tls.Config{ServerName: "ferry", RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(text)
	return Certificate{
		Flags:  []string{"--tls-cert", file, "--tls-key", file},
		Server: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, Client: client,
	}
}
