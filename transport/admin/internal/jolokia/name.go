package jolokia

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Name is a JMX object name, or a pattern for such names.
type Name struct {
	Domain     string
	Properties map[string]string
	// open is set on a pattern that allows further properties.
	open bool
}

var property = regexp.MustCompile(`^(?:\*|([^=,:*?]+)=("(?:[^"\\]|\\.)*"|[^,=:"]*))(?:,|$)`)

func parseName(text string) (Name, error) {
	domain, rest, _ := strings.Cut(text, ":")
	name := Name{Domain: domain, Properties: map[string]string{}}
	for {
		found := property.FindStringSubmatch(rest)
		switch {
		case found == nil:
			return name, failure(400, "javax.management.MalformedObjectNameException", "%.200q is not an object name such as DOMAIN:KEY=VALUE,KEY=VALUE", text)
		case found[1] == "":
			name.open = true
		default:
			name.Properties[found[1]] = found[2]
		}
		if rest = rest[len(found[0]):]; rest == "" {
			return name, nil
		}
	}
}

// With returns the name with further properties, given as keys and values in turn.
func (n Name) With(pairs ...string) Name {
	n.Properties = maps.Clone(n.Properties)
	for pair := range slices.Chunk(pairs, 2) {
		n.Properties[pair[0]] = pair[1]
	}
	return n
}

// Fixed returns the value that a pattern requires of a property, if it requires exactly one.
func (n Name) Fixed(key string) (value string, ok bool) {
	value, ok = n.Properties[key]
	return value, ok && !hasWildcard(value)
}

// Allows reports whether a name with that property could match.
func (n Name) Allows(key, value string) bool {
	pattern, ok := n.Properties[key]
	return !ok && n.open || ok && glob(pattern, value)
}

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }

func (n Name) isPattern() bool {
	return n.open || hasWildcard(n.Domain) || slices.ContainsFunc(slices.Collect(maps.Values(n.Properties)), hasWildcard)
}

func (n Name) matches(other Name) bool {
	if !glob(n.Domain, other.Domain) || !n.open && len(n.Properties) != len(other.Properties) {
		return false
	}
	for key, pattern := range n.Properties {
		if value, ok := other.Properties[key]; !ok || !glob(pattern, value) {
			return false
		}
	}
	return true
}

// glob matches * and ?. Unlike path.Match, it treats slashes and brackets as the plain characters that they are in JMX.
func glob(pattern, text string) bool {
	if !hasWildcard(pattern) {
		return pattern == text
	}
	p, t := []rune(pattern), []rune(text)
	i, star, retry := 0, -1, 0
	for j := 0; j < len(t); {
		switch {
		case i < len(p) && p[i] == '*':
			i, star, retry = i+1, i, j
		case i < len(p) && (p[i] == '?' || p[i] == t[j]):
			i, j = i+1, j+1
		case star < 0:
			return false
		default:
			retry++
			i, j = star+1, retry
		}
	}
	return strings.Trim(string(p[i:]), "*") == ""
}

// keys returns the properties in their canonical order.
func (n Name) keys() string {
	pairs := make([]string, 0, len(n.Properties)+1)
	for _, key := range slices.Sorted(maps.Keys(n.Properties)) {
		pairs = append(pairs, key+"="+n.Properties[key])
	}
	if n.open {
		pairs = append(pairs, "*")
	}
	return strings.Join(pairs, ",")
}

func (n Name) String() string { return n.Domain + ":" + n.keys() }

// MarshalJSON writes the name as Jolokia does where one is an attribute's value.
func (n Name) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"objectName": n.String()})
}
