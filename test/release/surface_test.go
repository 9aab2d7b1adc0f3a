package release

import (
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport/admin/api"
)

var update = flag.Bool("update", false, "write the test data anew with the release's binary, after a release")

const surfaceFile = "testdata/surface.txt"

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

func TestTheReleasesFlagsRoutesAndMetricsAreStillThere(t *testing.T) {
	t.Parallel()
	if *update {
		check(t, os.WriteFile(surfaceFile, []byte(strings.Join(surfaceOf(t, Binary(t)), "\n")+"\n"), 0o600))
	}
	present := surfaceOf(t, harness.Binary(t))
	for line := range strings.Lines(string(must(os.ReadFile(surfaceFile)))) {
		if line = strings.TrimSpace(line); !slices.Contains(present, line) {
			t.Errorf("the release has this, and the present build does not: %s", line)
		}
	}
}

// every-key.toml sets each key that the release has.
func TestTheReleasesConfigKeysStillMeanTheSame(t *testing.T) {
	t.Parallel()
	const printedFile = "testdata/every-key.printed"
	dir, authority := t.TempDir(), testcert.NewAuthority(t)
	server := authority.Issue("server")
	for name, from := range map[string]string{
		"ferry.toml": "testdata/every-key.toml", "cert.pem": server.CertFile, "key.pem": server.KeyFile, "ca.pem": authority.CertFile,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(from)), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("sixteen characters or more"), 0o600))
	inForce := func(binary string) (lines []string) {
		cmd := exec.Command(binary, "config", "check", "ferry.toml", "--print")
		cmd.Dir, cmd.Env = dir, []string{}
		table := ""
		for line := range strings.Lines(harness.Finish(cmd).Output(t)) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				table = line + " "
			} else if line != "" {
				lines = append(lines, table+line)
			}
		}
		return lines
	}
	if *update {
		check(t, os.WriteFile(printedFile, []byte(strings.Join(inForce(Binary(t)), "\n")+"\n"), 0o600))
	}
	present := inForce(harness.Binary(t))
	for line := range strings.Lines(string(must(os.ReadFile(printedFile)))) {
		if line = strings.TrimSpace(line); !slices.Contains(present, line) {
			t.Errorf("the release reads this from the file, and the present build does not: %s", line)
		}
	}
}

// surfaceOf lists what a binary offers to scripts, scrapers and API clients.
func surfaceOf(t *testing.T, binary string) []string {
	// Nothing listens at the database's address, and its metrics appear all the same.
	c := harness.Start(t, harness.Options{Binary: binary, Args: []string{"--sql", "postgres://" + harness.Address(t) + "/none"}})
	c.Ferry("send", "orders", "hello")
	admin := "http://" + c.Leader().AdminAddress
	lines := slices.Concat(commandsOf(t, binary), routesOf(t, admin), metricsOf(t, admin))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// commandsOf asks the command line's own completion for the flags of a command and of those below it.
func commandsOf(t *testing.T, binary string, command ...string) (lines []string) {
	complete := func(start string) (words []string) {
		output := harness.Finish(exec.Command(binary, slices.Concat([]string{"__complete"}, command, []string{start})...)).Output(t)
		for line := range strings.Lines(output) {
			if word, _, described := strings.Cut(line, "\t"); described {
				words = append(words, word)
			}
		}
		return words
	}
	for _, name := range complete("-") {
		lines = append(lines, strings.Join(slices.Concat([]string{"flag ferry"}, command, []string{name}), " "))
	}
	for _, name := range complete("") {
		if name != "help" && name != "completion" && !strings.HasPrefix(name, "-") {
			lines = append(lines, commandsOf(t, binary, append(slices.Clone(command), name)...)...)
		}
	}
	return lines
}

func get(url string) (status int, body string) {
	response := must(http.Get(url))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func routesOf(t *testing.T, admin string) (lines []string) {
	for _, path := range []string{"/", "/healthz", "/readyz", "/leader", "/metrics", "/api/v1/"} {
		if status, _ := get(admin + path); status == http.StatusOK {
			lines = append(lines, "route GET "+path)
		}
	}
	var index api.List[string]
	_, body := get(admin + "/api/v1/")
	check(t, json.Unmarshal([]byte(body), &index))
	for _, route := range index.Items {
		lines = append(lines, "route "+route)
	}
	return lines
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (ferry_\w+ \w+)$`)
	metricLine  = regexp.MustCompile(`(?m)^(ferry_\w+)\{(.*)\} `)
	metricLabel = regexp.MustCompile(`(\w+)="`)
)

func metricsOf(t *testing.T, admin string) (lines []string) {
	status, body := get(admin + "/metrics")
	if status != http.StatusOK {
		t.Fatalf("/metrics answers %d: %s", status, body)
	}
	for _, match := range metricType.FindAllStringSubmatch(body, -1) {
		lines = append(lines, "metric "+match[1])
	}
	for _, match := range metricLine.FindAllStringSubmatch(body, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(match[2], -1) {
			lines = append(lines, "label "+match[1]+" "+label[1])
		}
	}
	return lines
}
