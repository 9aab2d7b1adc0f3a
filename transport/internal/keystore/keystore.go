// Package keystore reads Java's key stores and trust stores, in the formats JKS and PKCS12.
package keystore

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	jksMagic   = []byte{0xFE, 0xED, 0xFE, 0xED}
	jceksMagic = []byte{0xCE, 0xCE, 0xCE, 0xCE}
)

// Store is the content of a store's file, with what opens it.
type Store struct {
	Data     []byte
	Password string
}

// KeyPair returns a key with its certificate chain. The alias is needed only if there are several,
// and keyPassword only if it is not the store's.
func (s Store) KeyPair(alias, keyPassword string) (tls.Certificate, error) {
	if !bytes.HasPrefix(s.Data, jksMagic) {
		return s.pkcs12KeyPair()
	}
	store, err := s.openJKS()
	if err != nil {
		return tls.Certificate{}, err
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(name string) bool { return !store.IsPrivateKeyEntry(name) })
	switch {
	case len(aliases) == 0:
		return tls.Certificate{}, errors.New("it holds no private key, so it may be a trust store")
	case alias == "" && len(aliases) == 1:
		alias = aliases[0]
	case !store.IsPrivateKeyEntry(alias):
		return tls.Certificate{}, fmt.Errorf("it holds the keys %q; name one of them as the key alias", aliases)
	}
	entry, err := store.GetPrivateKeyEntry(alias, []byte(cmp.Or(keyPassword, s.Password)))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the password of its key %q is wrong: %w", alias, err)
	}
	var chain [][]byte
	for _, certificate := range entry.CertificateChain {
		chain = append(chain, certificate.Content)
	}
	return pair(entry.PrivateKey, chain)
}

func (s Store) pkcs12KeyPair() (tls.Certificate, error) {
	key, leaf, others, err := pkcs12.DecodeChain(s.Data, s.Password)
	if err != nil {
		return tls.Certificate{}, s.explain(err, "one key and its certificates")
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	// The store may also hold certificates that it only trusts, and those are no part of the chain.
	chain := [][]byte{leaf.Raw}
	for last := leaf; ; {
		i := slices.IndexFunc(others, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
		if i < 0 {
			return pair(encoded, chain)
		}
		last = others[i]
		chain, others = append(chain, last.Raw), slices.Delete(others, i, i+1)
	}
}

// pair has crypto/tls check that the key is the certificate's.
func pair(pkcs8 []byte, chain [][]byte) (tls.Certificate, error) {
	var certificates []byte
	for _, certificate := range chain {
		certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return tls.X509KeyPair(certificates, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))
}

// Trusted returns the certificates that Java would trust: those stored as trusted, and those of the store's own keys.
func (s Store) Trusted() ([]*x509.Certificate, error) {
	if !bytes.HasPrefix(s.Data, jksMagic) {
		if _, leaf, others, err := pkcs12.DecodeChain(s.Data, s.Password); err == nil {
			return append(others, leaf), nil
		}
		trusted, err := pkcs12.DecodeTrustStore(s.Data, s.Password)
		if err != nil {
			return nil, s.explain(err, "certificates that are marked as trusted")
		}
		return trusted, nil
	}
	store, err := s.openJKS()
	if err != nil {
		return nil, err
	}
	var all []byte
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			all = append(all, entry.Certificate.Content...)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			all = append(all, chain[0].Content...)
		}
	}
	return x509.ParseCertificates(all)
}

func (s Store) openJKS() (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(s.Data), []byte(s.Password)); err != nil {
		return store, fmt.Errorf("its password is wrong, or it is damaged: %w", err)
	}
	return store, nil
}

func (s Store) explain(err error, wanted string) error {
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errors.New("its password is wrong")
	case bytes.HasPrefix(s.Data, jceksMagic):
		return errors.New("it is a JCEKS store; convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(s.Data, []byte("-----BEGIN ")):
		return errors.New("it is a PEM file, which belongs in the setting cert, key or client_ca")
	}
	return fmt.Errorf("it is neither JKS nor PKCS12 with %s: %w", wanted, err)
}
