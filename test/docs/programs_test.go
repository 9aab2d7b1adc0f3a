//go:build external

package docs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/peers"
)

func save(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func putFerryOnPath(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(harness.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestTheTutorialsProgramOutlivesTheLeader(t *testing.T) {
	const page = "docs/tutorial.md"
	if !strings.Contains(example(t, page, "xml"), "<version>"+maven.Version6+"</version>") {
		t.Errorf("%s does not use the client that is tested, %s", page, maven.Version6)
	}
	classPath := maven.Compile(t, maven.ClassPath(t, maven.Client6, maven.Quiet), save(t, "Orders.java", example(t, page, "java")))
	d := startDev(t)
	t.Setenv("FERRY_URL", d.URL)
	program := maven.Java(t, classPath, "Orders")
	program.Await("Kill the leader")
	d.run(t, "failover", "--kill")
	program.Proceed()
	const want = "Received: sent before the kill\nReceived: sent after the kill\n"
	if got := program.Finish(); !strings.HasSuffix(got, want) || !strings.Contains(read(t, page), want) {
		t.Errorf("the program printed:\n%s\nIt and the page should both have:\n%s", got, want)
	}
}

func TestTheJavaFixtureStartsACluster(t *testing.T) {
	const user = `public class User {
    public static void main(String[] args) throws Exception {
        try (var ferry = new Ferry(); var connection = new org.apache.activemq.ActiveMQConnectionFactory(ferry.url).createConnection()) {
            connection.start();
            System.out.println("Connected " + ferry.admin);
        }
    }
}`
	putFerryOnPath(t)
	classPath := maven.Compile(t, maven.ClassPath(t, maven.Client6, maven.Quiet),
		save(t, "Ferry.java", example(t, "docs/testing.md", "java")), save(t, "User.java", user))
	program := maven.Java(t, classPath, "User")
	if admin := program.Await("Connected "); strings.Count(admin, "127.0.0.1:") != 3 {
		t.Errorf("the admin addresses are %q", admin)
	}
	program.Finish()
}

func TestTheScriptGivesACommandACluster(t *testing.T) {
	putFerryOnPath(t)
	script := save(t, "with-ferry", example(t, "docs/testing.md", "bash"))
	output := peers.Start(t, "bash", script, "sh", "-c", "ferry send orders hello && ferry browse orders").Finish()
	if !strings.Contains(output, "hello") || !strings.Contains(output, "Stopped.") {
		t.Errorf("the script printed:\n%s", output)
	}
}
