package activemq

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

var (
	continuation   = regexp.MustCompile(`(^|[^\\])((?:\\\\)*)\\\n[ \t]*`)
	propertyLine   = regexp.MustCompile(`^((?:[^\\=:\s]|\\.)+)\s*[=:]?\s*(.*)$`)
	propertyEscape = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)
	expression     = regexp.MustCompile(`#\{.*\}`)
	placeholder    = regexp.MustCompile(`\$\{([^${}:]+)(:[^${}]*)?\}`)
)

// readProperties reads a file in the format of java.util.Properties.
func readProperties(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	properties := map[string]string{}
	for line := range strings.SplitSeq(continuation.ReplaceAllString(text, "$1$2"), "\n") {
		line = strings.TrimLeft(line, " \t")
		if match := propertyLine.FindStringSubmatch(line); match != nil && line[0] != '#' && line[0] != '!' {
			properties[unescape(match[1])] = unescape(match[2])
		}
	}
	return properties, err
}

func unescape(text string) string {
	return propertyEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if plain, err := strconv.Unquote(`"` + escape + `"`); err == nil && strings.Contains("tnrfu", escape[1:2]) {
			return plain
		}
		return escape[1:]
	})
}

// resolvePlaceholders replaces each ${name} for which the property files or given have a value.
func (im *importer) resolvePlaceholders(root *element, given map[string]string) {
	base := filepath.Dir(im.dir)
	im.properties = map[string]string{"activemq.conf": im.dir, "activemq.base": base, "activemq.home": base}
	maps.Copy(im.properties, given)
	for _, bean := range root.find(isPlaceholderConfigurer) {
		bean.takeAll()
		for _, location := range propertyLocations(bean) {
			properties, err := readProperties(im.locate(im.expand(location)))
			if err != nil {
				im.skip(bean, "a file of properties", err.Error())
			}
			for name, value := range properties {
				im.properties[name] = decrypt(value, given[encryptionPassword])
			}
		}
	}
	maps.Copy(im.properties, given)
	for _, bean := range root.find(func(e *element) bool { return strings.HasPrefix(e.peek("class"), "org.jasypt.") }) {
		bean.takeAll()
	}
	for _, e := range root.find(func(*element) bool { return true }) {
		e.text = im.expand(e.text)
		for _, a := range e.attributes {
			a.value = im.expand(a.value)
		}
	}
}

func isPlaceholderConfigurer(e *element) bool {
	return e.name == "property-placeholder" || strings.HasSuffix(e.peek("class"), "PlaceholderConfigurer")
}

func propertyLocations(bean *element) []string {
	locations := splitNames(bean.peek("location"))
	for _, property := range bean.children {
		if strings.HasPrefix(property.peek("name"), "location") {
			locations = append(locations, splitNames(property.peek("value"))...)
			for _, value := range property.find(func(e *element) bool { return e.name == "value" }) {
				locations = append(locations, value.text)
			}
		}
	}
	return locations
}

// locate finds a file that the configuration names. ActiveMQ's class path starts at its conf directory.
func (im *importer) locate(location string) string {
	path := strings.TrimPrefix(strings.TrimPrefix(location, "classpath:"), "file:")
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(im.dir, path)
}

func (im *importer) expand(text string) string {
	const rounds, longest = 4, 1 << 16 // A property may name others, or itself.
	for range rounds {
		room := longest
		text = placeholder.ReplaceAllStringFunc(text, func(reference string) string {
			match := placeholder.FindStringSubmatch(reference)
			value, known := im.properties[match[1]]
			if !known {
				if value, known = strings.CutPrefix(match[2], ":"); known {
					im.noteDefault(match[1])
				}
			}
			if room -= len(value); !known || room < 0 {
				return reference
			}
			return value
		})
	}
	return text
}

// noteDefault warns of a placeholder that ActiveMQ may have filled from its environment. It shows no value, which could be a secret.
func (im *importer) noteDefault(name string) {
	if note := "${" + name + "} is in no property file, so its default was used; if ActiveMQ was started with a value, give it with --set"; !slices.Contains(im.toDo, note) {
		im.toDo = append(im.toDo, note)
	}
}

// unknownValue says why a value cannot be used as it stands, if it cannot.
func unknownValue(text string) string {
	if match := placeholder.FindStringSubmatch(text); match != nil {
		return "the value of ${" + match[1] + "} is not known; give it with --set"
	}
	if expression.MatchString(text) {
		return "it is an expression that only Spring can work out; put its value into the file"
	}
	if strings.HasPrefix(text, "ENC(") {
		return "it is encrypted; give " + encryptionPassword + ", or the property's plain value, with --set"
	}
	return ""
}

func splitNames(text string) (names []string) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}
