package maven

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// distributionVersion is the release whose archive is used where ActiveMQ's web applications are needed.
const distributionVersion = "5.18.3"

// distribution returns the directory of the unpacked archive.
func distribution(t testing.TB) string {
	t.Helper()
	home := cached(t, "distribution", distributionVersion)
	if _, err := os.Stat(home); err != nil {
		work := scratch(t, home)
		must(t, os.WriteFile(filepath.Join(work, "pom.xml"), project(t, nil), 0o600))
		mvn(t, work, "unpack", "-Dartifact=org.apache.activemq:apache-activemq:"+distributionVersion+":tar.gz:bin", "-DoutputDirectory=.")
		must(t, os.Rename(filepath.Join(work, "apache-activemq-"+distributionVersion), home))
	}
	return home
}

// setUpWeb copies the web server's settings to dir as they are shipped, but for the port. It returns the class path.
func setUpWeb(t testing.TB, home, dir, address string) (classPath string) {
	t.Helper()
	_, port, err := net.SplitHostPort(address)
	must(t, err)
	for _, name := range []string{"jetty.xml", "jetty-realm.properties", "credentials.properties", "log4j2.properties"} {
		text, err := os.ReadFile(filepath.Join(home, "conf", name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(text, []byte("8161"), []byte(port)), 0o600))
	}
	return strings.ReplaceAll("H/lib/*:H/lib/optional/*:H/lib/web/*", "H/", home+"/")
}
