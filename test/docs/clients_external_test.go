//go:build external

package docs

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/peers"
)

func TestEachFirstProgramPrintsHello(t *testing.T) {
	d := startDev(t)
	var ports []string
	for i, usual := range []string{"61616", "61617", "61618"} {
		_, port, _ := strings.Cut(d.Nodes[i].Client, ":")
		ports = append(ports, usual, port)
	}
	source := func(t *testing.T, language, file string) string {
		return save(t, file, strings.NewReplacer(ports...).Replace(example(t, "docs/clients.md", language)))
	}
	for language, start := range map[string]func(*testing.T) *peers.Program{
		"Java": func(t *testing.T) *peers.Program {
			return maven.Java(t, maven.Compile(t, maven.ClassPath(t, maven.Client5, maven.Quiet), source(t, "java", "Hello.java")), "Hello")
		},
		"Go": func(t *testing.T) *peers.Program {
			return peers.Start(t, "go", "-C", harness.Root(), "run", source(t, "go", "hello.go"))
		},
		"Python": func(t *testing.T) *peers.Program {
			return peers.Start(t, "/usr/bin/python3", source(t, "python", "hello.py")) // with Debian's python3-stomp
		},
		"Node": func(t *testing.T) *peers.Program {
			file := source(t, "js", "hello.js")
			peers.Start(t, "npm", "install", "--prefix", filepath.Dir(file), "--no-audit", "--no-fund", "--ignore-scripts", "stompit@1.0.0").Finish()
			return peers.Start(t, "node", file)
		},
	} {
		t.Run(language, func(t *testing.T) {
			if output := start(t).Finish(); !strings.HasSuffix("\n"+output, "\nhello\n") {
				t.Errorf("the program printed:\n%s", output)
			}
		})
	}
}
