package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// String returns the settings in force as TOML, with secrets hidden.
func (c *Config) String() string {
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

// NeedsRestart lists the keys in which next differs from c, and that a running node cannot take over.
func (c *Config) NeedsRestart(next *Config) []string {
	var keys []string
	after := next.settings()
	for i, s := range c.settings() {
		if s.show != nil && s.key != "allow_anonymous" && s.show() != after[i].show() {
			keys = append(keys, s.key)
		}
	}
	for key, differs := range map[string]bool{
		"policies":       !slices.Equal(c.Broker.Policies, next.Broker.Policies),
		"cluster_secret": c.Cluster.Secret != next.Cluster.Secret,
		"sql.url":        c.SQL.URL != next.SQL.URL,
	} {
		if differs {
			keys = append(keys, key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}
