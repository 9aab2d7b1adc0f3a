package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// String returns the settings in force as TOML, with secrets hidden.
func (c *Config) String() string { return secretDigest.ReplaceAllString(c.text(), `"(hidden)"`) }

// text is String with a digest of each secret, by which a change can be noticed.
func (c *Config) text() string {
	var out strings.Builder
	settings := c.settings()
	slices.SortStableFunc(settings, func(a, b setting) int {
		tableA, _ := cutKey(a.key)
		tableB, _ := cutKey(b.key)
		return strings.Compare(tableA, tableB)
	})
	current := ""
	for _, s := range settings {
		table, leaf := cutKey(s.key)
		if table != current {
			current = table
			fmt.Fprintf(&out, "\n[%s]\n", table)
		}
		if s.show != nil && s.show() != `""` {
			fmt.Fprintf(&out, "%s = %s\n", leaf, s.show())
		}
	}
	for _, policy := range c.Broker.Policies {
		writeTable(&out, "policies", policy.Match.String(), policySettings(&policy), policySettings(&broker.Policy{}))
	}
	c.writeRouting(&out)
	c.writeBridges(&out)
	for _, name := range slices.Sorted(maps.Keys(c.groups)) {
		writeTable(&out, "groups", name, c.groups[name].settings(), (&grants{}).settings())
	}
	for _, u := range c.users {
		writeTable(&out, "users", u.name, u.settings(), (&user{}).settings())
	}
	return out.String()
}

func writeTable(out *strings.Builder, kind, name string, settings, unset []setting) {
	fmt.Fprintf(out, "\n[%s.%s]\n", kind, QuoteKey(name))
	for i, s := range settings {
		if s.show() != unset[i].show() {
			fmt.Fprintf(out, "%s = %s\n", s.key, s.show())
		}
	}
}
