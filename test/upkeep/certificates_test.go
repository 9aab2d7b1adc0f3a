package upkeep

import (
	"crypto/tls"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/crowd"
	"github.com/ferrymq/ferry/test/testcert"
)

func install(t *testing.T, from, to testcert.Certificate) {
	t.Helper()
	check(t, errors.Join(os.Rename(from.CertFile, to.CertFile), os.Rename(from.KeyFile, to.KeyFile)))
}

func TestAnExpiredCertificateDoesNotReplaceAGoodOne(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority(t)
	inUse := authority.Issue("good")
	flags := []string{"--tls-cert", inUse.CertFile, "--tls-key", inUse.KeyFile}
	c := harness.Start(t, harness.Options{Nodes: 3, Args: flags})
	served := func() string {
		conn, err := tls.Dial("tcp", c.Leader().Address, authority.Client())
		check(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}

	install(t, authority.IssueFor("old", time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour)), inUse)
	wantRefusal(t, harness.Run(t, append([]string{"config", "check"}, flags...)...), `"CN=old" expired on`)
	awaitOutput(t, c, "status", `keeps its previous TLS certificates: the TLS certificate "CN=old" expired`)
	c.KillLeader()
	if name := served(); name != "good" {
		t.Errorf("the next leader serves %q", name)
	}

	// One that is not valid yet takes over by itself when its time comes.
	install(t, authority.IssueFor("next", time.Now().Add(2*time.Second), time.Now().Add(time.Hour)), inUse)
	harness.Eventually(t, func() error { return lacks(served(), "next") })
}

func TestAResumedSessionDoesNotOutliveItsAuthority(t *testing.T) {
	t.Parallel()
	authority, clients := testcert.NewAuthority(t), testcert.NewAuthority(t)
	server := authority.Issue("server")
	c := harness.Start(t, harness.Options{Args: []string{
		"--tls-cert", server.CertFile, "--tls-key", server.KeyFile, "--tls-client-ca", clients.CertFile, "--tls-client-auth", "need",
	}})
	settings := authority.Client(clients.Issue("ann"))
	settings.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	login := func() (resumed bool, err error) {
		conn, err := tls.Dial("tcp", c.Nodes[0].Address, settings)
		if err != nil {
			return false, err
		}
		defer conn.Close()
		return conn.ConnectionState().DidResume, crowd.STOMP(0, conn)
	}
	if must(login()) || !must(login()) {
		t.Fatal("the second session, and only that, should resume the first")
	}
	check(t, os.Rename(testcert.NewAuthority(t).CertFile, clients.CertFile))
	if _, err := login(); err == nil {
		t.Error("a client of an authority that is no longer trusted got in")
	}
}
