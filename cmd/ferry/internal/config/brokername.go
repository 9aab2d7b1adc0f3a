package config

import (
	"errors"
	"strings"
	"unicode"
)

const maxBrokerName = 255

// checkBrokerName refuses what would make the name a list or a pattern inside a destination's, or break a JMX name.
func checkBrokerName(name string) error {
	unfit := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-:", r)
	}
	if len(name) > maxBrokerName || strings.ContainsFunc(name, unfit) {
		return errors.New("a broker's name has up to 255 letters, digits, dots, colons, underscores and hyphens")
	}
	return nil
}
