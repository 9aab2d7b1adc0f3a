//go:build external

// Package rewind checks that ActiveMQ's Java client does not take rewound messages for duplicates.
package rewind

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
)

func TestAFailoverClientGetsRewoundMessages(t *testing.T) {
	c := harness.Start(t, harness.Options{Args: []string{"--history=1h"}})
	classPath := maven.Compile(t, maven.ClassPath(t, maven.Client6, maven.Quiet), "testdata/*.java")
	program := maven.Java(t, classPath, "Rewound", c.FailoverURL())
	id := strings.TrimSpace(program.Await("consumed"))
	if story := c.Ferry("trace", "--id", id); !strings.Contains(story, "acknowledged by a client (openwire") {
		t.Errorf("the story of %s is:\n%s", id, story)
	}
	c.Ferry("rewind", "orders", "--since", "1h")
	if again := strings.TrimSpace(program.Await("again")); again != "0 1 2" {
		t.Errorf("it got %q", again)
	}
	program.Finish()
}
