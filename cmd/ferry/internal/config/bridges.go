package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
	"github.com/ferrymq/ferry/transport/bridge"
)

// bridgeTable is a [bridges.NAME] as it was written.
type bridgeTable struct {
	bridge.Config
	passwordFile                        string
	networkTTL                          int
	included, excluded, static, durable []string
}

func newBridgeTable(name string) *bridgeTable {
	t := &bridgeTable{Config: bridge.Config{Name: name, Options: bridge.DefaultOptions()}, networkTTL: 1}
	t.ConsumerTTL, t.MessageTTL = 0, 0 // until network_ttl fills them in
	return t
}

func (t *bridgeTable) settings() []setting {
	const mostHops = 31
	hops := func(target *int) value {
		return checked(number(target, -1, mostHops), func(text string) error {
			if text == "0" {
				return errors.New("with 0 nothing would cross; give a number of hops, or -1 for no limit")
			}
			return nil
		})
	}
	return []setting{
		{key: "url", value: text(&t.URL, "")},
		{key: "duplex", value: boolean(&t.Duplex)},
		{key: "user", value: text(&t.User, "")},
		{key: "password", value: secret(text(&t.Password, ""))},
		{key: "password_file", value: path(&t.passwordFile, "")},
		{key: "local_user", value: text(&t.LocalUser, "")},
		{key: "ca", value: path(&t.CA, "")},
		{key: "cert", value: path(&t.Cert, "")},
		{key: "key", value: path(&t.Key, "")},
		{key: "network_ttl", value: hops(&t.networkTTL)},
		{key: "consumer_ttl", value: hops(&t.ConsumerTTL)},
		{key: "message_ttl", value: hops(&t.MessageTTL)},
		{key: "included", value: list(&t.included, "", CheckPattern)},
		{key: "excluded", value: list(&t.excluded, "", CheckPattern)},
		{key: "static", value: list(&t.static, "", CheckPattern)},
		{key: "static_durable", value: list(&t.durable, "", CheckPattern)},
		{key: "static_bridge", value: boolean(&t.StaticBridge)},
		{key: "conduit_subscriptions", value: boolean(&t.Conduit)},
		{key: "dynamic_only", value: boolean(&t.DynamicOnly)},
		{key: "decrease_network_consumer_priority", value: boolean(&t.LocalFirst)},
		{key: "replay_when_no_consumers", value: boolean(&t.Replay)},
		{key: "bridge_temp_destinations", value: boolean(&t.Temporaries)},
		{key: "use_virtual_dest_subs", value: boolean(&t.VirtualConsumers)},
		{key: "prefetch_size", value: number(&t.Prefetch, 1, manyItems)},
	}
}

func (c *Config) readBridges(r *reader, name string, table *node) {
	t, before := newBridgeTable(name), len(*r.problems)
	r.readTable(table, t.settings())
	if len(*r.problems) > before {
		return
	}
	t.ConsumerTTL, t.MessageTTL = cmp.Or(t.ConsumerTTL, t.networkTTL), cmp.Or(t.MessageTTL, t.networkTTL)
	t.Included, t.Excluded, t.Static, t.Durable = patterns(t.included...), patterns(t.excluded...), patterns(t.static...), patterns(t.durable...)
	if t.passwordFile != "" {
		password, err := textfile.Read(t.passwordFile)
		r.report(table, err)
		if t.Password != "" {
			r.report(table, errors.New("give password or password_file, not both"))
		}
		t.Password = strings.TrimSpace(password)
	}
	r.report(table, t.Check())
	c.bridges = append(c.bridges, t)
}

// Bridges returns the bridges to dial.
func (c *Config) Bridges() (configs []bridge.Config, err error) {
	for _, t := range c.bridges {
		if t.LocalUser != "" && !slices.ContainsFunc(c.users, func(u user) bool { return u.name == t.LocalUser }) {
			return nil, fmt.Errorf("bridges.%s.local_user: there is no [users.%s]", QuoteKey(t.Name), QuoteKey(t.LocalUser))
		}
		configs = append(configs, t.Config)
	}
	return configs, bridge.Check(configs)
}

func (c *Config) writeBridges(out *strings.Builder) {
	for _, t := range c.bridges {
		unset := newBridgeTable("")
		unset.ConsumerTTL, unset.MessageTTL = t.networkTTL, t.networkTTL
		writeTable(out, "bridges", t.Name, t.settings(), unset.settings())
	}
}
