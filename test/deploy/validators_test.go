//go:build external && linux

package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, output)
	}
	return string(output)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	run(t, "promtool", "check", "rules", path("alerts.yaml"))
	run(t, "promtool", "test", "rules", path("alerts_test.yaml"))
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read("dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules += "  - {record: panel, expr: '" + strings.ReplaceAll(target.Expr, "$__rate_interval", "1m") + "'}\n"
		}
	}
	run(t, "promtool", "check", "rules", "--lint=none", write(t, filepath.Join(t.TempDir(), "rules.yaml"), rules))
}

func TestComposeAcceptsItsFile(t *testing.T) {
	t.Setenv("FERRY_CLUSTER_SECRET", secret)
	run(t, "docker-compose", "-f", path("compose.yaml"), "config", "--quiet")
}

func TestSystemdAcceptsItsUnitAndFindsItHardened(t *testing.T) {
	unit := write(t, filepath.Join(t.TempDir(), "ferry.service"), strings.ReplaceAll(read("ferry.service"), "/usr/local/bin/ferry", harness.Binary(t)))
	if complaints := run(t, "systemd-analyze", "verify", unit); strings.Contains(complaints, "ferry.service") {
		t.Error(complaints)
	}
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
}
