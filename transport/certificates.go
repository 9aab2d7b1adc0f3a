package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ferrymq/ferry/transport/internal/handshake"
)

// certificates keeps the TLS settings in step with their files.
type certificates struct {
	files      TLS
	clientAuth tls.ClientAuthType
	logger     *slog.Logger
	tickets    handshake.Tickets
	handshakes *handshake.Queue

	mu       sync.Mutex
	stamp    string // of the files when they were last read, well or not
	inUse    credentials
	configs  map[tls.ClientAuthType]*tls.Config
	refusal  error        // why the files' present content is not in use
	untimely *credentials // that content, if only its dates were wrong
}

// loadCertificates returns nil if TLS is not configured.
func loadCertificates(files TLS, logger *slog.Logger) (*certificates, error) {
	c := &certificates{files: files, logger: logger, handshakes: handshake.NewQueue()}
	switch files.ClientAuth {
	case "":
		if files.checksClients() {
			c.clientAuth = tls.VerifyClientCertIfGiven
		}
	case "none":
	case "want":
		c.clientAuth = tls.VerifyClientCertIfGiven
	case "need":
		c.clientAuth = tls.RequireAndVerifyClientCert
	default:
		return nil, fmt.Errorf("TLS client authentication is %q, not none, want or need", files.ClientAuth)
	}
	switch {
	case c.clientAuth != tls.NoClientCert && !files.checksClients():
		return nil, errors.New("TLS client authentication needs a client CA file or a trust store")
	case files.KeyStore != "" && files.Cert+files.Key != "":
		return nil, errors.New("TLS takes a key store, or a certificate file and a key file, and not both")
	case files.KeyStore != "":
	case files.Cert == "" && files.Key == "" && !files.checksClients():
		return nil, nil
	case files.Cert == "" || files.Key == "":
		return nil, errors.New("TLS needs both a certificate file and a key file")
	}
	return c, c.reload()
}

func (c *certificates) reload() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read()
}

// config returns the settings for a new connection, reading the files again if they have changed.
func (c *certificates) config(clientAuth tls.ClientAuthType) *tls.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return c.configs[max(clientAuth, c.clientAuth)]
}

func (c *certificates) refresh() {
	switch {
	case c.stamp != c.files.stamp():
		if err := c.read(); err != nil {
			c.logger.Warn("keeping the previous TLS certificates", "error", err)
		}
	case c.untimely != nil && c.untimely.checkDates(time.Now()) == nil:
		c.use(*c.untimely)
	}
}

// read never gives up valid credentials for ones that are not. With no valid ones in use it takes
// what there is, since clients that check no dates or use no TLS can still be served.
func (c *certificates) read() error {
	c.stamp, c.untimely = c.files.stamp(), nil
	next, err := c.files.load()
	if now := time.Now(); err == nil && c.configs != nil && c.inUse.checkDates(now) == nil {
		if err = next.checkDates(now); err != nil {
			c.untimely = &next
		}
	}
	if c.refusal = err; err == nil {
		c.use(next)
	}
	return err
}

func (c *certificates) use(next credentials) {
	authorities := x509.NewCertPool()
	for _, authority := range next.authorities {
		authorities.AddCert(authority)
	}
	c.inUse, c.refusal, c.untimely, c.configs = next, nil, nil, map[tls.ClientAuthType]*tls.Config{}
	for _, clientAuth := range []tls.ClientAuthType{tls.NoClientCert, tls.VerifyClientCertIfGiven, tls.RequireAndVerifyClientCert} {
		c.configs[clientAuth] = &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{next.pair},
			ClientAuth:   clientAuth,
			ClientCAs:    authorities,
		}
		c.tickets.UseIn(c.configs[clientAuth])
	}
}

// CertificateStatus describes the certificate that new TLS clients get.
type CertificateStatus struct {
	// Invalid says why clients fail with the certificates in use.
	Invalid error
	// Refused says why what the files hold now has not taken their place.
	Refused error
}

// CertificateStatus looks at the TLS files again, and reports on them.
func (s *Server) CertificateStatus() CertificateStatus {
	c := s.certificates
	if c == nil {
		return CertificateStatus{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return CertificateStatus{Invalid: c.inUse.checkDates(time.Now()), Refused: c.refusal}
}
