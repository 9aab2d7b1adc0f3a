package link

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
)

// Anyone who connects sees the public key and can test guesses against it, so deriving it is slow.
const deriveRounds = 200_000

// redialTime lets a node open its connections again before the next loses them: two
// followers that have both lost their leader elect another.
const redialTime = time.Second

// keys are what a node's secrets come to. Each side proves that it holds a key that the other accepts.
type keys struct {
	own      tls.Certificate
	accepted []ed25519.PublicKey
}

func deriveKeys(secret, other string) (*keys, error) {
	k := &keys{}
	for _, text := range slices.DeleteFunc([]string{secret, other}, func(text string) bool { return text == "" }) {
		seed, err := pbkdf2.Key(sha256.New, text, []byte("ferry link 1"), deriveRounds, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		key := ed25519.NewKeyFromSeed(seed)
		if k.accepted = append(k.accepted, ed25519.PublicKey(key[ed25519.SeedSize:])); text != secret {
			continue
		}
		template := &x509.Certificate{SerialNumber: big.NewInt(1)}
		certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, err
		}
		k.own = tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
	}
	return k, nil
}

func (k *keys) accept(state tls.ConnectionState) bool {
	return len(state.PeerCertificates) > 0 &&
		slices.ContainsFunc(k.accepted, func(public ed25519.PublicKey) bool { return public.Equal(state.PeerCertificates[0].PublicKey) })
}

// secure makes the endpoint authenticate and encrypt, with whatever keys it has at each handshake.
func (e *Endpoint) secure(secret string) error {
	e.tls = &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		GetCertificate:              func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &e.keys.Load().own, nil },
		GetClientCertificate:        func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &e.keys.Load().own, nil },
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, //nolint:gosec // There is no chain or name to check: the key is pinned below.
		VerifyConnection: func(state tls.ConnectionState) error {
			if !e.keys.Load().accept(state) {
				return fmt.Errorf("%w: it has a different cluster secret", ErrMismatch)
			}
			return nil
		},
	}
	return e.SetSecrets(secret, "")
}

// SetSecrets makes the endpoint prove secret, and accept a node that proves either that or other.
// It closes the connections that were opened with any third, one node's at a time.
func (e *Endpoint) SetSecrets(secret, other string) error {
	if e.tls == nil || secret == "" {
		return errors.New("a node cannot gain or lose its cluster secret while it runs")
	}
	next, err := deriveKeys(secret, other)
	if err != nil {
		return err
	}
	e.keys.Store(next)
	for {
		var node string
		e.sever(func(c *Conn) bool {
			if c.peer == "" || node != "" && c.peer != node || next.accept(c.Conn.(*tls.Conn).ConnectionState()) {
				return false
			}
			node = c.peer
			return true
		})
		if node == "" {
			return nil
		}
		time.Sleep(redialTime)
	}
}
