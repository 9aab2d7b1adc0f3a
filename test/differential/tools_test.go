//go:build external

package differential

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/testcert"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyStores returns the broker's key as JKS, and as PKCS12 a client's key, a stranger's, and the authority of the first two.
func keyStores(t *testing.T) map[string]string {
	const password = "password"
	authority := testcert.NewAuthority(t)
	server, client, stranger := authority.Issue("broker"), authority.Issue("client"), testcert.NewAuthority(t).Issue("stranger")
	store, encoded := keystore.New(), new(bytes.Buffer)
	must(0, store.SetPrivateKeyEntry("broker", keystore.PrivateKeyEntry{
		CreationTime: time.Now(), PrivateKey: must(x509.MarshalPKCS8PrivateKey(server.PrivateKey)),
		CertificateChain: []keystore.Certificate{{Type: "X509", Content: server.Leaf.Raw}},
	}, []byte(password)))
	must(0, store.Store(encoded, []byte(password)))
	return map[string]string{
		"broker.ks":    encoded.String(),
		"client.p12":   string(must(pkcs12.Modern2023.Encode(client.PrivateKey, client.Leaf, nil, password))),
		"stranger.p12": string(must(pkcs12.Modern2023.Encode(stranger.PrivateKey, stranger.Leaf, nil, password))),
		"trusted.p12":  string(must(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{authority.Leaf}, password))),
	}
}

// This site has key stores and ActiveMQ's web server beside its file. On ferry the tools ask a follower.
func TestToolsAndKeyStoresWorkTheSameOnBothBrokers(t *testing.T) {
	classPath, dir, files := compile(t), t.TempDir(), keyStores(t)
	xml := must(os.ReadFile("testdata/tools/activemq.xml"))
	must(0, os.WriteFile(filepath.Join(dir, "activemq.xml"), xml, 0o600))
	for name, content := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	t.Run("ActiveMQ", func(t *testing.T) {
		web := harness.Address(t)
		b := maven.ActiveMQ(t, maven.Options{XML: string(xml), Files: files, Web: web})
		play(t, classPath, "Tools", "tcp://"+b.Address, func() {
			b.Stop()
			b.Start()
		}, "-Dweb="+web, "-Dstores="+dir, "-Dssl=ssl://"+b.Addresses["ssl"])
	})
	t.Run("ferry", func(t *testing.T) {
		config := harness.Run(t, "config", "import", filepath.Join(dir, "activemq.xml")).Output(t)
		listenerOptions := regexp.MustCompile(`"ssl://127.0.0.1:61617([^"]*)"`).FindStringSubmatch(config)[1]
		c := harness.New(t, harness.Options{Nodes: 3, Config: config})
		var secure []string
		for _, n := range c.Nodes {
			secure = append(secure, "ssl://"+harness.Address(t))
			n.Args = append(n.Args, "--listen", secure[len(secure)-1]+listenerOptions)
			n.Start()
		}
		c.AwaitReady()
		play(t, classPath, "Tools", "tcp://"+strings.Join(c.Addresses(), ",tcp://"), func() {
			c.KillLeader()
			c.Leader()
		}, "-Dweb="+c.Followers()[0].AdminAddress, "-Dstores="+dir, "-Dssl="+strings.Join(secure, ","))
	})
}
