package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// shellWord is a word with its quotes, a comment, or an operator.
	shellWord  = regexp.MustCompile(`#.*|(?:"[^"]*"|'[^']*'|[^\s"'|;&<>()])+|[|;&<>()]`)
	quoted     = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	assignment = regexp.MustCompile(`^\w+=`)
)

// read returns a file of the repository.
func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

type block struct{ language, text string }

func blocks(page string) (all []block) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		all = append(all, block{match[1], match[2]})
	}
	return all
}

// example returns a page's first block in a language.
func example(t *testing.T, page, language string) string {
	t.Helper()
	for _, b := range blocks(read(t, page)) {
		if b.language == language {
			return b.text
		}
	}
	t.Fatalf("%s has no block of %s", page, language)
	return ""
}

// ferryCommands returns the arguments of each call of ferry in a piece of shell.
func ferryCommands(script string) (commands [][]string) {
	script = strings.NewReplacer("\\\n", " ", "go run ./cmd/ferry", "ferry").Replace(script)
	for line := range strings.Lines(script) {
		var words []string
		for _, word := range append(shellWord.FindAllString(line, -1), ";") {
			switch {
			case strings.ContainsAny(word[:1], "|;&<>()#"):
				if len(words) > 1 && (words[0] == "ferry" || words[0] == "./ferry") {
					commands = append(commands, words[1:])
				}
				words = nil
			case len(words) == 0 && (assignment.MatchString(word) || slices.Contains([]string{"$", "sudo", "exec", "do", "until"}, word)):
			default:
				words = append(words, quoted.ReplaceAllString(word, "$1$2"))
			}
		}
	}
	return commands
}

func TestCallsOfFerryAreFoundInShell(t *testing.T) {
	got := ferryCommands(`$ seq 3 | A=b ferry send --lines \
  'a > b' "it's" > out # ferry no
ferry: an error
x=$(go run ./cmd/ferry status) && chown ferry data`)
	want := [][]string{{"send", "--lines", "a > b", "it's"}, {"status"}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("found %q, want %q", got, want)
	}
}
