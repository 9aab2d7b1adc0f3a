// Package activemq turns the activemq.xml of ActiveMQ Classic into a ferry config file.
package activemq

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

// Result is an imported configuration.
type Result struct {
	// Config is the TOML text. It ends with the Report, as comments.
	Config string
	// Report lists what is left to do, what will be different, and what ferry does not need.
	Report string
	// Differences counts the things that will not behave as they did on ActiveMQ.
	Differences int
}

// An importer reads the XML in steps. Each part of it ends in one of three ways: a step takes it and
// writes its setting, or reports it with needless, or with skip. What no step took is listed at the end.
type importer struct {
	dir        string
	root       *element
	properties map[string]string
	out        document
	findings   []finding
	toDo       []string
}

// steps each carry one subject over from the <broker> element.
var steps = []func(*importer, *element){
	(*importer).connectors,
	(*importer).limits,
	(*importer).store,
	(*importer).origins,
	(*importer).policies,
	(*importer).redeliveryPlugin,
	(*importer).routing,
	(*importer).plugins,
	(*importer).networks,
	(*importer).security,
	(*importer).keyStores,
}

// Import converts a file. properties gives values for its ${placeholders}.
func Import(path string, properties map[string]string) (Result, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Result{}, err
	}
	root, err := parseXML(text)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", path, err)
	}
	broker := cmp.Or(root.first("beans", "broker"), root.first("broker"))
	if broker == nil {
		return Result{}, fmt.Errorf("%s has no <broker> element, so it is not an ActiveMQ Classic configuration", path)
	}
	for _, other := range root.find(func(e *element) bool { return e.name == "broker" && e != broker }) {
		other.used = false
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Result{}, err
	}
	im := &importer{dir: dir, root: root}
	im.resolvePlaceholders(root, properties)
	for _, step := range steps {
		step(im, broker)
	}
	im.listLeftovers(root)
	return im.result(filepath.Base(path)), nil
}

// value takes an attribute, or lists it and returns nothing if its value is not known.
func (im *importer) value(e *element, name string) string {
	text := e.take(name)
	if why := unknownValue(text); why != "" {
		im.skipAttribute(e, name, why)
		return ""
	}
	return text
}

// number takes a numeric attribute, or returns otherwise.
func (im *importer) number(e *element, name string, otherwise int64) int64 {
	text := im.value(e, name)
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return n
	}
	if text != "" {
		im.skipAttribute(e, name, "it is not a whole number")
	}
	return otherwise
}

// flag takes an attribute that is true or false, or returns otherwise.
func (im *importer) flag(e *element, name string, otherwise bool) bool {
	switch strings.ToLower(im.value(e, name)) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0":
		return false
	case "":
	default:
		im.skipAttribute(e, name, "it is neither true nor false")
	}
	return otherwise
}

func isTrue(text string) bool { return strings.EqualFold(text, "true") }

func milliseconds(n int64) string { return config.Quote(fmt.Sprintf("%dms", n)) }
