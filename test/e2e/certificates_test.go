package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/testcert"
)

func TestCertificatesLogInAndAreReplacedWhileRunning(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority(t)
	server, client := authority.Issue("server"), authority.Issue("billing")
	c := harness.New(t, harness.Options{Config: fmt.Sprintf(
		"[tls]\ncert = %q\nkey = %q\nclient_ca = %q\n[users.billing]\ncertificate = 'CN=billing'\nwrite = 'invoices'\n",
		server.CertFile, server.KeyFile, authority.CertFile)})
	node := c.Nodes[0]
	node.Args = []string{"--admin", "https://" + node.AdminAddress}
	node.Start()

	send := func(settings *tls.Config) error {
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
	harness.Eventually(t, func() error { return send(authority.Client(client)) })
	for _, settings := range []*tls.Config{authority.Client(), authority.Client(authority.Issue("stranger"))} {
		if err := send(settings); !securedRefusal(err, "wrong") {
			t.Errorf("a client without a user's certificate got %v", err)
		}
	}

	successor := testcert.NewAuthority(t)
	renewed := successor.Issue("server")
	if err := errors.Join(os.Rename(renewed.CertFile, server.CertFile), os.Rename(renewed.KeyFile, server.KeyFile)); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, func() error { return send(successor.Client(client)) })
	status := c.Ferry("status", "--ca", successor.CertFile, "--cert", client.CertFile, "--key", client.KeyFile)
	if !strings.Contains(status, "https://"+node.AdminAddress) {
		t.Errorf("the status over https is:\n%s", status)
	}
}
