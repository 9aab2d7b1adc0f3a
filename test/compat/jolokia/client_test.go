//go:build external

package jolokia

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/maven"
)

func TestJolokiasOwnClient(t *testing.T) {
	classPath := maven.Compile(t, maven.ClassPath(t, "org.jolokia:jolokia-client-java:2.2.9"), "testdata/*.java")
	s := start(t)
	s.dial("client-id:till").Subscribe("/queue/idle")
	if output := maven.Java(t, classPath, "Operator", "http://"+s.address+"/api/jolokia").Finish(); !strings.Contains(output, "all done") {
		t.Fatal(output)
	}
}
