package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

var (
	prompted    = regexp.MustCompile(`(?m)^ {4,}(?:\$ )?ferry .*`)
	flagName    = regexp.MustCompile(`^--?[a-zA-Z][\w-]*`)
	commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)
	sourcePath  = regexp.MustCompile(`^(\.ci|broker|cluster|cmd|deploy|docs|fsm|test|transport)/[\w./-]+$`)
)

// helpTexts holds what each command says of itself.
type helpTexts map[string]string

func (h helpTexts) of(t *testing.T, command []string) string {
	t.Helper()
	key := strings.Join(command, " ")
	if h[key] == "" {
		h[key] = harness.Run(t, slices.Concat(command, []string{"--help"})...).Output(t)
	}
	return h[key]
}

// check reports a command or a flag that ferry lacks. It only ever asks for help.
func (h helpTexts) check(t *testing.T, args []string) error {
	t.Helper()
	var command []string
	for _, word := range args {
		help := h.of(t, command)
		if !commandName.MatchString(word) || !strings.Contains(help, " [command]\n") {
			break
		}
		if !strings.Contains(help, "\n  "+word+" ") {
			return fmt.Errorf("there is no command %q", word)
		}
		command = append(command, word)
	}
	for _, word := range args {
		flag := flagName.FindString(word)
		if flag == "" || regexp.MustCompile(`(?m)^ +(-\w, )?`+flag+`[ ,]`).MatchString(h.of(t, command)) {
			continue
		}
		// The help leaves some flags out.
		if strings.Contains(harness.Run(t, slices.Concat(command, []string{"--help", flag})...).Stderr, "unknown") {
			return fmt.Errorf("there is no flag %s", flag)
		}
	}
	return nil
}

func TestCommandsAndFlagsExist(t *testing.T) {
	help := helpTexts{}
	for _, wrong := range ferryCommands("ferry sned; ferry node ad n4; ferry send --prio 9 orders; ferry list consumers -Z") {
		if help.check(t, wrong) == nil {
			t.Errorf("%q passes the check", wrong)
		}
	}
	for _, name := range pages(t) {
		page := read(t, name)
		text := fenced.ReplaceAllString(page, "")
		scripts := prompted.FindAllString(text, -1)
		for _, span := range codeSpan.FindAllStringSubmatch(text, -1) {
			scripts = append(scripts, strings.ReplaceAll(span[1], "\n", " "))
		}
		for _, b := range blocks(page) {
			if slices.Contains([]string{"", "sh", "bash", "console"}, b.language) {
				scripts = append(scripts, b.text)
			}
		}
		for _, args := range ferryCommands(strings.Join(scripts, "\n")) {
			if err := help.check(t, args); err != nil {
				t.Errorf("%s: ferry %s: %v", name, strings.Join(args, " "), err)
			}
		}
	}
}

func pages(t *testing.T) (names []string) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(os.DirFS(harness.Root()), pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		names = append(names, found...)
	}
	return names
}

func TestNamedSourceFilesExist(t *testing.T) {
	for _, page := range []string{"docs/architecture.md", "CONTRIBUTING.md"} {
		for _, span := range codeSpan.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			if !sourcePath.MatchString(span[1]) {
				continue
			}
			if _, err := os.Stat(filepath.Join(harness.Root(), span[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", page, span[1])
			}
		}
	}
}

func TestEveryPartOfTheBrokerIsMappedAndOrdered(t *testing.T) {
	parts, err := os.ReadDir(filepath.Join(harness.Root(), "broker", "internal"))
	if err != nil {
		t.Fatal(err)
	}
	architecture, linter := read(t, "docs/architecture.md"), read(t, ".golangci.yml")
	for _, part := range parts {
		if !strings.Contains(architecture, "| `"+part.Name()+"` |") {
			t.Errorf("the map in docs/architecture.md lacks broker/internal/%s", part.Name())
		}
		if !regexp.MustCompile(`broker/internal/(\{[a-z,]*)?\b` + part.Name() + `\b`).MatchString(linter) {
			t.Errorf("the order of imports in .golangci.yml lacks broker/internal/%s", part.Name())
		}
	}
}
