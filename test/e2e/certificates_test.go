package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/test/harness"
)

// certificateFile writes a self-signed certificate and its key into one file.
func certificateFile(t *testing.T, path, name string) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	pair, pairErr := tls.X509KeyPair(text, text)
	if err := errors.Join(certificateErr, keyErr, pairErr, os.WriteFile(path, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	return pair
}

func TestCertificatesLogInAndAreReplacedWhileRunning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serverFile, clientFile := filepath.Join(dir, "server.pem"), filepath.Join(dir, "client.pem")
	server, client := certificateFile(t, serverFile, "first"), certificateFile(t, clientFile, "billing")
	c := harness.New(t, harness.Options{Config: fmt.Sprintf(
		"[tls]\ncert = %q\nkey = %[1]q\nclient_ca = %q\n[users.billing]\ncertificate = 'CN=billing'\nwrite = 'invoices'\n", serverFile, clientFile)})
	node := c.Nodes[0]
	node.Args = []string{"--admin", "https://" + node.AdminAddress}
	node.Start()

	send := func(trusted tls.Certificate, own ...tls.Certificate) error {
		settings := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: own}
		settings.RootCAs.AddCert(trusted.Leaf)
		conn, err := tls.Dial("tcp", node.Address, settings)
		if err != nil {
			return err
		}
		defer conn.Close()
		session, err := securedLogin(conn, "", "")
		if err != nil {
			return err
		}
		return session.ask(frame.SEND, frame.Destination, "/queue/invoices")
	}
	harness.Eventually(t, func() error { return send(server, client) })
	if err := send(server); !securedRefusal(err, "") {
		t.Errorf("a client without a certificate got %v", err)
	}

	server = certificateFile(t, serverFile, "second")
	harness.Eventually(t, func() error { return send(server, client) })
	if status := c.Ferry("status", "--ca", serverFile, "--cert", clientFile); !strings.Contains(status, "https://"+node.AdminAddress) {
		t.Errorf("the status over https is:\n%s", status)
	}
}
