// Package upkeep tests what operators meet on three real nodes: crowds, limits, certificates, relays, secrets and backups.
package upkeep

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lacks(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	return nil
}

func wantRefusal(t *testing.T, result harness.Result, wanted ...string) {
	t.Helper()
	if result.Err == nil {
		t.Fatalf("the command succeeded, printing %q", result.Stdout)
	}
	check(t, lacks(result.Stderr, wanted...))
}

// awaitOutput repeats a command until it prints the text.
func awaitOutput(t *testing.T, c *harness.Cluster, command, want string) {
	t.Helper()
	harness.Eventually(t, func() error { return lacks(c.Try(strings.Fields(command)...).Stdout, want) })
}

func metrics(n *harness.Node) string {
	response := must(http.Get("http://" + n.AdminAddress + "/metrics"))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func metric(t *testing.T, n *harness.Node, name string) float64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(metrics(n))
	if match == nil {
		t.Fatalf("%s does not export %s", n.Name, name)
	}
	return must(strconv.ParseFloat(match[1], 64))
}

func counts(t *testing.T, c *harness.Cluster, pattern string) (sum report.Counts) {
	t.Helper()
	var listed []report.Destination
	check(t, json.Unmarshal([]byte(c.Ferry("list", "destinations", pattern, "--json")), &listed))
	for i := range listed {
		sum.Add(&listed[i].Counts)
	}
	return sum
}

func user(name, rights string) string {
	return fmt.Sprintf("[users.%s]\npassword_hash = %q\n%s\n", name, harness.Hash(name), rights)
}

var (
	ops   = user("ops", "read = '>'\nwrite = '>'\nadmin = '>'")
	asOps = []string{"FERRY_USER=ops", "FERRY_PASSWORD=ops"}
)

func as(name string, command ...string) []string {
	return append(command, "--user", name, "--password", name)
}
