package peer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/ferrymq/ferry/fsm/message"
)

// FerryProperty is set by a ferry that dials, to the version of what ferry adds to the bridge protocol.
const FerryProperty = "ferryProtocol"

// Properties are the networkProperties of a BrokerInfo, which are text as java.util.Properties stores it.
type Properties map[string]string

var (
	propertyLine = regexp.MustCompile(`(?m)^(\w+)=(.*?)\r?$`)
	javaEscapes  = regexp.MustCompile(`(\\u[0-9a-fA-F]{4})+|\\.`)
)

// ParseProperties keeps none of text's memory.
func ParseProperties(text string) Properties {
	p := Properties{}
	for _, match := range propertyLine.FindAllStringSubmatch(strings.Clone(text), -1) {
		p[match[1]] = javaEscapes.ReplaceAllStringFunc(match[2], unescape)
	}
	return p
}

func unescape(escape string) string {
	if len(escape) < len(`\u0000`) {
		return escape[1:]
	}
	var units []uint16
	for digits := range strings.SplitSeq(escape[2:], `\u`) {
		unit, _ := strconv.ParseUint(digits, 16, 16) // The pattern admits only what parses.
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}

// String is the reverse of ParseProperties.
func (p Properties) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(p)) {
		text.WriteString(key + "=")
		for _, unit := range utf16.Encode([]rune(p[key])) {
			if unit <= ' ' || unit > '~' || unit == '\\' {
				fmt.Fprintf(&text, `\u%04X`, unit)
			} else {
				text.WriteByte(byte(unit))
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// Bool returns a flag, or otherwise if it is not there.
func (p Properties) Bool(key string, otherwise bool) bool {
	if set, err := strconv.ParseBool(p[key]); err == nil {
		return set
	}
	return otherwise
}

// Int returns a number, or otherwise if it is not there.
func (p Properties) Int(key string, otherwise int) int {
	if n, err := strconv.Atoi(p[key]); err == nil {
		return n
	}
	return otherwise
}

// Destinations reads a list of the form [queue://a, topic://b], without the options that a name may have.
func (p Properties) Destinations(key string) (list []message.Destination) {
	for text := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(p[key], "["), "]"), ",") {
		if name, _, _ := strings.Cut(strings.TrimSpace(text), "?"); name != "" {
			list = append(list, message.ParseDestination(name))
		}
	}
	return list
}

// SetDestinations is the reverse of Destinations.
func (p Properties) SetDestinations(key string, list []message.Destination) {
	var names []string
	for _, d := range list {
		names = append(names, d.String())
	}
	if len(names) > 0 {
		p[key] = "[" + strings.Join(names, ", ") + "]"
	}
}
