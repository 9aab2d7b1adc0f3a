package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
)

// certificates keeps the TLS settings in step with their files.
type certificates struct {
	files      TLS
	clientAuth tls.ClientAuthType
	logger     *slog.Logger

	mu      sync.Mutex
	stamp   string // of the files when they were last read, well or not
	configs map[tls.ClientAuthType]*tls.Config
}

// loadCertificates returns nil if TLS is not configured.
func loadCertificates(files TLS, logger *slog.Logger) (*certificates, error) {
	c := &certificates{files: files, logger: logger}
	switch files.ClientAuth {
	case "":
		if files.ClientCA != "" {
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
	case c.clientAuth != tls.NoClientCert && files.ClientCA == "":
		return nil, errors.New("TLS client authentication needs a client CA file")
	case files.Cert == "" && files.Key == "" && files.ClientCA == "":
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
	if c.stamp != c.stampFiles() {
		if err := c.read(); err != nil {
			c.logger.Warn("keeping the previous TLS certificates", "error", err)
		}
	}
	return c.configs[max(clientAuth, c.clientAuth)]
}

func (c *certificates) stampFiles() string {
	var stamp strings.Builder
	for _, name := range []string{c.files.Cert, c.files.Key, c.files.ClientCA} {
		if info, err := os.Stat(name); err == nil {
			fmt.Fprintln(&stamp, info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp.String()
}

func (c *certificates) read() error {
	c.stamp = c.stampFiles()
	pair, err := tls.LoadX509KeyPair(c.files.Cert, c.files.Key)
	if err != nil {
		return fmt.Errorf("cannot load the TLS certificate %s with the key %s: %w", c.files.Cert, c.files.Key, err)
	}
	authorities := x509.NewCertPool()
	if c.files.ClientCA != "" {
		text, err := os.ReadFile(c.files.ClientCA)
		if err != nil {
			return fmt.Errorf("cannot load the TLS client CA: %w", err)
		}
		if !authorities.AppendCertsFromPEM(text) {
			return fmt.Errorf("the TLS client CA file %s holds no PEM certificate", c.files.ClientCA)
		}
	}
	c.configs = map[tls.ClientAuthType]*tls.Config{}
	for _, clientAuth := range []tls.ClientAuthType{tls.NoClientCert, tls.VerifyClientCertIfGiven, tls.RequireAndVerifyClientCert} {
		c.configs[clientAuth] = &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{pair},
			ClientAuth:   clientAuth,
			ClientCAs:    authorities,
		}
	}
	return nil
}
