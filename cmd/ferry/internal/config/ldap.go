package config

import (
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

func (c *Config) ldapSettings() []setting {
	l := &c.Access.LDAP
	scope := func(target *string) value { return choice(target, "subtree", "one") }
	urls := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	return []setting{
		{"ldap.url", "ask these ldap:// or ldaps:// servers, in turn, for users or rights", splitList(&l.URLs, "A,B", urls, nil)},
		{"ldap.start_tls", "switch ldap:// connections to TLS", boolean(&l.StartTLS)},
		{"ldap.ca", "the authorities that sign the servers' certificates, in PEM (default: the system's)", path(&l.CA, "FILE")},
		{"ldap.bind_dn", "the account that searches (default: anonymous)", text(&l.BindDN, "DN")},
		{"ldap.bind_password", "its password", secret(text(&l.BindPassword, "TEXT"))},
		{"ldap.bind_password_file", "a file with that password", path(&c.ldapPasswordFile, "FILE")},
		{"ldap.user_base", "where users are; it lets them log in", text(&l.UserBase, "DN")},
		{"ldap.user_filter", "finds the entry of {user}", text(&l.UserFilter, "FILTER")},
		{"ldap.user_scope", "how deep to look for users", scope(&l.UserScope)},
		{"ldap.group_base", "where groups are", text(&l.GroupBase, "DN")},
		{"ldap.group_filter", "finds the groups of {user}, whose entry is {dn}", text(&l.GroupFilter, "FILTER")},
		{"ldap.group_scope", "how deep to look for groups", scope(&l.GroupScope)},
		{"ldap.group_name_attribute", "holds a group's name", text(&l.GroupNameAttribute, "NAME")},
		{"ldap.nested_group_filter", "finds the groups that the group {dn} is in", text(&l.NestedGroupFilter, "FILTER")},
		{"ldap.user_group_attribute", "lists groups in a user's own entry, such as memberOf", text(&l.UserGroupAttribute, "NAME")},
		{"ldap.default_groups", "groups that every user of the directory is in", list(&l.DefaultGroups, "A,B", nil)},
		{"ldap.queue_base", "where the rights to queues are", text(&l.QueueBase, "DN")},
		{"ldap.topic_base", "where the rights to topics are", text(&l.TopicBase, "DN")},
		{"ldap.read_filter", "finds a destination's entry of readers", text(&l.ReadFilter, "FILTER")},
		{"ldap.write_filter", "finds its entry of writers", text(&l.WriteFilter, "FILTER")},
		{"ldap.admin_filter", "finds its entry of administrators", text(&l.AdminFilter, "FILTER")},
		{"ldap.member_attribute", "lists the members of those entries", text(&l.MemberAttribute, "NAME")},
		{"ldap.user_class", "members of this object class are users, not groups", text(&l.UserClass, "NAME")},
		{"ldap.user_name_attribute", "holds such a user's name", text(&l.UserNameAttribute, "NAME")},
		{"ldap.timeout", "for connecting, and for each request", duration(&l.Timeout, time.Millisecond)},
		{"ldap.pool_size", "the most logins checked at once", number(&l.PoolSize, 1, 64)},
		{"ldap.cache_time", "how long an accepted password is believed without asking again", duration(&l.CacheTime, 0)},
		{"ldap.outage_grace", "how long it is believed while the directory does not answer", duration(&l.OutageGrace, 0)},
		{"ldap.refresh_interval", "the time between readings of rights and groups", duration(&l.RefreshInterval, 100*time.Millisecond)},
	}
}

func (c *Config) usesLDAP() bool { return len(c.Access.LDAP.URLs) > 0 }

// HasUsers reports whether clients have to log in.
func (c *Config) HasUsers() bool { return len(c.users) > 0 || c.usesLDAP() }

// resolveLDAP gives the directory's users the file's groups, and checks what needs no server.
func (c *Config) resolveLDAP() error {
	l := &c.Access.LDAP
	if !c.usesLDAP() {
		for _, key := range []string{"ldap.user_base", "ldap.queue_base", "ldap.topic_base"} {
			if c.origins[key] != "" {
				return c.problem(key, "there is no directory to ask; set url under [ldap]")
			}
		}
		return nil
	}
	if c.ldapPasswordFile != "" {
		text, err := textfile.Read(c.ldapPasswordFile)
		if err != nil {
			return c.problem("ldap.bind_password_file", "%w", err)
		}
		l.BindPassword = strings.TrimRight(text, "\n")
	}
	if _, err := access.New(access.Config{LDAP: *l}); err != nil {
		return c.problem("ldap.url", "%w", err)
	}
	if l.UserBase == "" && len(c.users) == 0 {
		return c.problem("ldap.url", "nobody could log in; set user_base, or add users to the file")
	}
	for _, name := range l.DefaultGroups {
		if c.groups[name] == nil && !l.HoldsRights() {
			return c.problem("ldap.default_groups", "there is no [groups.%s]", QuoteKey(name))
		}
	}
	c.Access.Groups = map[string]access.Account{}
	for name, group := range c.groups {
		var account access.Account
		group.addTo(&account)
		c.Access.Groups[name] = account
	}
	if len(c.groups) == 0 && !l.HoldsRights() {
		c.Warnings = append(c.Warnings, "the directory's users have no rights; add a [groups.NAME] for its groups, or set queue_base and topic_base")
	}
	for _, text := range l.URLs {
		if u, err := url.Parse(text); err == nil && u.Scheme == "ldap" && !l.StartTLS && !isLoopback(net.JoinHostPort(u.Hostname(), "0")) {
			c.Warnings = append(c.Warnings, "passwords go to "+u.Host+" as plain text; use ldaps:// or start_tls")
		}
	}
	return nil
}
