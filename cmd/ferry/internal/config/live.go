package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// liveKeys are the keys and tables that a running node takes over when its file changes.
var liveKeys = []string{
	"allow_anonymous",
	"bridges",
	"cluster_secret", "cluster_secret_file", "other_cluster_secret", "other_cluster_secret_file",
	"groups",
	"handshake_timeout", "max_inactivity", "update_cluster_clients",
	"limits.max_connections", "limits.max_frame_size", "limits.max_header_size",
	"limits.max_message_size", "limits.max_store_size", "limits.page_size", "limits.max_destinations", "limits.max_consumers", "limits.max_prefetch",
	"limits.max_transactions", "limits.max_transaction_size", "limits.max_transaction_steps", "limits.max_subscriber_buffer",
	"limits.max_topic_memory", "limits.resend_window", "limits.duplicate_ids",
	"history", "limits.max_history_size",
	"log.level",
	"policies", "destinations", "virtual_topics", "default_virtual_topic", "forwards", "mirrors", "plugins",
	"users",
}

// ownKeys are the keys and tables in which the nodes of a cluster may differ.
var ownKeys = []string{
	"id", "data", "listen", "cluster", "admin", "advertise", "join", "expect", "standby", "pprof", "limits.max_memory", "allowed_hosts",
	"cluster_secret", "cluster_secret_file", "tls.cert", "tls.key", "tls.client_ca",
	"tls.key_store", "tls.key_store_password", "tls.key_alias", "tls.key_password", "tls.trust_store", "tls.trust_store_password",
	"other_cluster_secret", "other_cluster_secret_file", "relay", "ldap.url", "ldap.ca", "ldap.bind_password_file",
}

func among(key string, keys []string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return key == k || strings.HasPrefix(key, k+".") })
}

// values returns every setting by its full key, with a digest in the place of each secret.
func (c *Config) values() map[string]string {
	var document map[string]any
	if err := toml.Unmarshal([]byte(c.text()), &document); err != nil {
		return map[string]string{"settings": "unreadable: " + err.Error()}
	}
	values := map[string]string{}
	for key, value := range document {
		flatten(values, QuoteKey(key), value)
	}
	return values
}

func flatten(values map[string]string, key string, value any) {
	if table, ok := value.(map[string]any); ok {
		for name, inner := range table {
			flatten(values, key+"."+QuoteKey(name), inner)
		}
		return
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Patterns hold ">".
	if encoder.Encode(value) != nil {
		fmt.Fprint(&text, value)
	}
	values[key] = strings.TrimSpace(text.String())
}

// NeedsRestart lists the keys in which next differs from c, and that a running node cannot take over.
func (c *Config) NeedsRestart(next *Config) []string {
	before, after := c.values(), next.values()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	keys = slices.DeleteFunc(keys, func(key string) bool { return before[key] == after[key] || among(key, liveKeys) })
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// InForce returns the settings that all nodes should share, of a node that started with c and has reloaded next.
func (c *Config) InForce(next *Config) map[string]string {
	values := c.values()
	maps.DeleteFunc(values, func(key, _ string) bool { return among(key, liveKeys) || among(key, ownKeys) })
	for key, value := range next.values() {
		if among(key, liveKeys) && !among(key, ownKeys) {
			values[key] = value
		}
	}
	return values
}
