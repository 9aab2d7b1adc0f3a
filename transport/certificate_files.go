package transport

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/transport/internal/keystore"
)

func (f TLS) checksClients() bool { return f.ClientCA != "" || f.TrustStore != "" }

// stamp returns text that changes whenever one of the files does.
func (f TLS) stamp() string {
	var stamp strings.Builder
	for _, name := range []string{f.Cert, f.Key, f.ClientCA, f.KeyStore, f.TrustStore} {
		if name == "" {
			continue
		}
		if info, err := os.Stat(name); err == nil {
			fmt.Fprintln(&stamp, info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp.String()
}

// credentials is what the TLS files hold.
type credentials struct {
	pair        tls.Certificate
	authorities []*x509.Certificate
}

func (f TLS) load() (c credentials, err error) {
	if c.pair, err = f.loadPair(); err != nil {
		return c, err
	}
	if f.ClientCA != "" {
		if c.authorities, err = loadPEMAuthorities(f.ClientCA); err != nil {
			return c, err
		}
	}
	if f.TrustStore != "" {
		trusted, err := loadTrustStore(f.TrustStore, f.TrustStorePassword)
		if err != nil {
			return c, fmt.Errorf("cannot load the trust store %s: %w", f.TrustStore, err)
		}
		c.authorities = append(c.authorities, trusted...)
	}
	return c, nil
}

func (f TLS) loadPair() (pair tls.Certificate, err error) {
	if f.KeyStore == "" {
		if pair, err = tls.LoadX509KeyPair(f.Cert, f.Key); err != nil {
			err = fmt.Errorf("cannot load the TLS certificate %s with the key %s: %w", f.Cert, f.Key, err)
		}
		return pair, err
	}
	data, err := os.ReadFile(f.KeyStore)
	if err == nil {
		pair, err = keystore.Store{Data: data, Password: f.KeyStorePassword}.KeyPair(f.KeyAlias, f.KeyPassword)
	}
	if err != nil {
		err = fmt.Errorf("cannot load the key store %s: %w", f.KeyStore, err)
	}
	return pair, err
}

func loadPEMAuthorities(path string) (authorities []*x509.Certificate, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load the TLS client CA: %w", err)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			authorities = append(authorities, certificate)
		}
	}
	if authorities == nil {
		return nil, fmt.Errorf("the TLS client CA file %s holds no PEM certificate", path)
	}
	return authorities, nil
}

func loadTrustStore(path, password string) ([]*x509.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	trusted, err := keystore.Store{Data: data, Password: password}.Trusted()
	if err == nil && len(trusted) == 0 {
		err = errors.New("it holds no certificate")
	}
	return trusted, err
}

// checkDates says why clients would fail with these credentials at that time.
func (c credentials) checkDates(now time.Time) error {
	if err := checkDates(c.pair.Leaf, now); err != nil {
		return fmt.Errorf("the TLS certificate %w", err)
	}
	if len(c.authorities) > 0 && !slices.ContainsFunc(c.authorities, func(a *x509.Certificate) bool { return checkDates(a, now) == nil }) {
		return fmt.Errorf("no authority for client certificates is valid: %w", checkDates(c.authorities[0], now))
	}
	return nil
}

func checkDates(c *x509.Certificate, now time.Time) error {
	switch {
	case now.After(c.NotAfter):
		return fmt.Errorf("%q expired on %s", c.Subject, c.NotAfter.UTC().Format(time.RFC3339))
	case now.Before(c.NotBefore):
		return fmt.Errorf("%q is not valid until %s", c.Subject, c.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}
