//go:build external

package logins

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
)

func TestJavaKeyStoresServeTLS(t *testing.T) {
	dir, authority := t.TempDir(), testcert.NewAuthority(t)
	server, client := authority.Issue("server"), authority.Issue("billing")
	run := func(program, words string) {
		cmd := exec.Command(program, strings.Fields(words)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s %s: %v\n%s", program, words, err, output)
		}
	}
	run("openssl", "pkcs12 -export -name broker -out openssl.p12 -passout pass:password -certfile "+authority.CertFile+" -in "+server.CertFile+" -inkey "+server.KeyFile)
	const convert = "-importkeystore -noprompt -srckeystore openssl.p12 -srcstorepass password -deststorepass password -srcalias broker "
	run("keytool", convert+"-destkeystore PKCS12.ks -deststoretype PKCS12")
	run("keytool", convert+"-destkeystore JKS.ks -deststoretype JKS -destkeypass another")
	for _, kind := range []string{"JKS", "PKCS12"} {
		run("keytool", "-importcert -noprompt -storepass trusting -file "+authority.CertFile+" -keystore "+kind+".ts -storetype "+kind)
	}
	write(t, dir, "login.config", `certificates { org.apache.activemq.jaas.TextFileCertificateLoginModule required
		org.apache.activemq.jaas.textfiledn.user="users.properties" org.apache.activemq.jaas.textfiledn.group="groups.properties"; };`)
	write(t, dir, "users.properties", "billing=CN=billing")
	write(t, dir, "groups.properties", "senders=billing")

	for kind, more := range map[string]string{"JKS": `keyStoreKeyPassword="another"`, "PKCS12": `keyStoreType="PKCS12"`} {
		t.Run(kind, func(t *testing.T) {
			address := harness.Address(t)
			imported := harness.Run(t, "config", "import", write(t, dir, "activemq.xml", fmt.Sprintf(`<beans><broker>
				<plugins><jaasCertificateAuthenticationPlugin configuration="certificates"/></plugins>
				<sslContext><sslContext keyStore="file:${activemq.conf}/%s.ks" keyStorePassword="password" %s trustStore="%[1]s.ts" trustStorePassword="trusting"/></sslContext>
				<transportConnectors><transportConnector uri="stomp+ssl://127.0.0.1:1?needClientAuth=true"/></transportConnectors></broker></beans>`, kind, more)))
			if strings.Contains(imported.Stderr, "sslContext") || strings.Contains(imported.Stderr, "export the key store") {
				t.Errorf("the import reports:\n%s", imported.Stderr)
			}
			harness.Start(t, harness.Options{Config: imported.Output(t), Args: []string{"--listen", "stomp+ssl://" + address + "?needClientAuth=true"}})
			conn, err := tls.Dial("tcp", address, authority.Client(client))
			must(t, err)
			stomptest.Over(t, conn).Connect().Send("invoices", "hello")
		})
	}

	run("keytool", "-genkeypair -keyalg EC -alias second -dname CN=second -keystore JKS.ks -storepass password -keypass password")
	for flags, want := range map[string]string{
		"JKS.ks --tls-key-store-password password --tls-key-alias second": "",
		"openssl.p12 --tls-key-store-password password":                   "",
		"JKS.ks --tls-key-store-password password":                        `the keys ["broker" "second"]`,
		"JKS.ks --tls-key-store-password password --tls-key-alias broker": `the password of its key "broker" is wrong`,
		"JKS.ks --tls-key-store-password guess":                           "its password is wrong",
		"PKCS12.ks --tls-key-store-password guess":                        "its password is wrong",
		"JKS.ts --tls-key-store-password trusting":                        "may be a trust store",
		"users.properties": "neither JKS nor PKCS12",
	} {
		words := strings.Fields(flags)
		result := harness.Run(t, append([]string{"config", "check", "--tls-key-store", filepath.Join(dir, words[0])}, words[1:]...)...)
		if (result.Err == nil) != (want == "") || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: got %v, want %q", flags, result.Err, want)
		}
	}
}
