package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

// Sources is where settings come from. Loading it again reads the files again.
type Sources struct {
	// File is the config file. If it is empty, FERRY_CONFIG names it, or there is none.
	File string
	// Environment holds NAME=value pairs, as from os.Environ.
	Environment []string

	keys  []string            // given to AddFlags
	flags map[string][]string // by key
}

// Load reads and checks the settings. Its error names every problem, one on each line.
func (s *Sources) Load() (*Config, error) {
	c, found := s.read()
	if len(found) == 0 {
		found = c.finish()
	}
	if len(found) > 0 {
		return nil, found.err()
	}
	return c, nil
}

// Read is Load without the checks that only a serving node needs.
func (s *Sources) Read() (*Config, error) {
	c, found := s.read()
	return c, found.err()
}

func (s *Sources) read() (*Config, problems) {
	c := defaults()
	var found problems
	if c.File = s.File; c.File == "" {
		c.File = s.variable("FERRY_CONFIG")
	}
	settings := c.settings()
	if c.File != "" {
		s.readFile(c, settings, &reader{file: c.File, problems: &found})
	}
	for _, setting := range settings {
		if source, texts := s.override(setting); source != "" {
			r := &reader{source: source, key: setting.key, problems: &found}
			if n := nodeOf(r, setting, texts); n != nil {
				c.set(r, setting, n)
			}
		}
	}
	s.warnOfMisspeltVariables(c, settings)
	return c, found
}

func (c *Config) set(r *reader, s setting, n *node) {
	c.origins[s.key] = r.place(n)
	r.report(n, s.read(r, n))
}

// override returns the flag or variable that takes the file's place for a setting, if one does.
func (s *Sources) override(setting setting) (source string, texts []string) {
	if texts := s.flags[setting.key]; texts != nil {
		return "--" + setting.flag(), texts
	}
	if text := s.variable(setting.variable()); text != "" && s.wants(setting) && !isForCommands(setting, text) {
		return setting.variable(), []string{text}
	}
	return "", nil
}

// isForCommands recognises a FERRY_ADMIN that says where commands find the cluster, and cannot be
// one node's own address: a list, or a host's name without a port.
func isForCommands(setting setting, text string) bool {
	if setting.key != "admin" {
		return false
	}
	host := strings.TrimSuffix(text[strings.LastIndex(text, "//")+1:], "/")
	return strings.ContainsAny(strings.TrimSpace(text), ", ") || !strings.Contains(host, ":") && strings.Trim(host, "0123456789") != ""
}

func (s *Sources) variable(name string) string {
	for _, pair := range slices.Backward(s.Environment) {
		if text, ok := strings.CutPrefix(pair, name+"="); ok {
			return text
		}
	}
	return ""
}

// nodeOf gives the texts of a flag or variable the shape that they would have in the file.
func nodeOf(r *reader, s setting, texts []string) *node {
	switch s.shape {
	case listNode:
		list := &node{kind: listNode}
		for _, text := range texts {
			list.items = append(list.items, &node{text: text})
		}
		return list
	case tableNode:
		table, err := parseDocument(strings.Join(texts, "\n"))
		if err != nil {
			r.report(&node{}, fmt.Errorf(`%w; write the inside of a TOML table, as in "NAME" = {key = "value"}`, err))
		}
		return table
	}
	return &node{text: texts[len(texts)-1]}
}

func (s *Sources) readFile(c *Config, settings []setting, r *reader) {
	text, err := textfile.Read(c.File)
	if err != nil {
		*r.problems = append(*r.problems, fmt.Errorf("cannot read the config file: %w", err))
		return
	}
	root, syntax := parseDocument(text)
	if syntax != nil {
		*r.problems = append(*r.problems, fmt.Errorf("%s:%d: %w", c.File, max(syntax.line, 1), syntax))
		return
	}
	if len(root.keys) == 0 {
		c.Warnings = append(c.Warnings, c.File+" holds no settings")
	}
	s.readKeys(c, settings, r, root)
}

func (s *Sources) readKeys(c *Config, settings []setting, r *reader, table *node) {
	for _, key := range table.keys {
		inner, n := r.at(key), table.values[key]
		setting, known := find(settings, inner.key)
		isTable := slices.ContainsFunc(keysOf(settings), func(k string) bool { return strings.HasPrefix(k, inner.key+".") })
		source, _ := s.override(setting)
		switch {
		case known && source != "":
			// Still checked, so that the file stays fit for use on its own.
			spare, _ := find(defaults().settings(), setting.key)
			inner.report(n, spare.read(inner, n))
		case known:
			c.set(inner, setting, n)
		case isTable && n.kind == tableNode:
			s.readKeys(c, settings, inner, n)
		case isTable:
			inner.report(n, fmt.Errorf("this is a table; put its keys under a line [%s]", key))
		default:
			inner.report(n, unknownInFile(inner.key, settings))
		}
	}
}

// warnOfMisspeltVariables only warns: Kubernetes and ferry's client commands use FERRY_ too.
func (s *Sources) warnOfMisspeltVariables(c *Config, settings []setting) {
	known := []string{"FERRY_CONFIG", "FERRY_URL", "FERRY_USER", "FERRY_PASSWORD", "FERRY_FROM_PASSWORD", "FERRY_TO_PASSWORD", "FERRY_CA", "FERRY_CERT", "FERRY_KEY"}
	for _, setting := range settings {
		known = append(known, setting.variable())
	}
	for _, pair := range s.Environment {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "FERRY_") || slices.Contains(known, name) {
			continue
		}
		if meant := closest(name, known); meant != "" && distance(fold(name), fold(meant)) <= 1+len(name)/16 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s is not a setting; did you mean %s?", name, meant))
		}
	}
}
