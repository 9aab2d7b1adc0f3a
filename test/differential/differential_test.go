//go:build external

package differential

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
)

func compile(t *testing.T) (classPath string) {
	libraries := []string{maven.Client6, maven.Quiet, "org.apache.activemq:activemq-openwire-legacy:" + maven.Version6, "org.jolokia:jolokia-client-java:2.2.9"}
	return maven.Compile(t, maven.ClassPath(t, libraries...), "testdata/*.java")
}

func TestASiteMeansTheSameOnBothBrokers(t *testing.T) {
	classPath := compile(t)
	files, err := filepath.Glob("testdata/*.xml")
	if err != nil || len(files) == 0 {
		t.Fatal("no sites were found: ", err)
	}
	for _, file := range files {
		site := strings.TrimSuffix(filepath.Base(file), ".xml")
		t.Run(site+"/ActiveMQ", func(t *testing.T) {
			xml, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			// Logins need activemq-jaas, which Debian's broker brings along.
			b := maven.ActiveMQ(t, maven.Options{XML: string(xml), Debian: strings.Contains(string(xml), "AuthenticationPlugin")})
			play(t, classPath, site, "tcp://"+b.Address, func() {
				b.Stop()
				b.Start()
			})
		})
		t.Run(site+"/ferry", func(t *testing.T) {
			c := harness.Start(t, harness.Options{Nodes: 3, Config: harness.Run(t, "config", "import", "--strict", file).Output(t)})
			play(t, classPath, site, "tcp://"+strings.Join(c.Addresses(), ",tcp://"), func() {
				c.KillLeader()
				c.Leader()
			})
		})
	}
}

// play runs a site's scenarios side by side. Those that keep state meet at one restart of the broker.
func play(t *testing.T, classPath, site, urls string, restart func(), options ...string) {
	t.Helper()
	program := maven.Java(t, classPath, append(options, "Runner", site, urls, os.Getenv("SCENARIO"))...)
	if program.Await("next: ") == "restart" {
		restart()
		program.Proceed()
	}
	t.Log(program.Finish())
}
