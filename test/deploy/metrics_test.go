// Package deploy tests the files in the repository's deploy directory.
package deploy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/testcert"
)

func path(name string) string { return filepath.Join(harness.Root(), "deploy", name) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(name string) string { return string(must(os.ReadFile(path(name)))) }

func TestAlertsAndDashboardUseOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	own := testcert.NewAuthority(t).Issue("ferry")
	args := []string{"--sql", "postgres://" + harness.Address(t) + "/absent", "--tls-cert", own.CertFile, "--tls-key", own.KeyFile}
	c := harness.Start(t, harness.Options{Args: args, Nodes: 3})
	standby := c.Add()
	standby.Args = append(standby.Args, "--standby")
	standby.Start()
	standby.AwaitReady()
	c.Ferry("send", "orders", "hello")
	c.Ferry("backup", "-")
	response := must(http.Get("http://" + c.Leader().AdminAddress + "/metrics"))
	defer response.Body.Close()
	metrics := must(io.ReadAll(response.Body))
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		names := regexp.MustCompile(`ferry_\w+`).FindAllString(read(file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^` + name + `[{ ]`).Match(metrics) {
				t.Errorf("%s uses %s, which the leader does not export", file, name)
			}
		}
	}
}
