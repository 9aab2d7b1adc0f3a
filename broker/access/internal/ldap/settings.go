// Package ldap asks a directory for users' passwords and groups, and for the rights to destinations.
package ldap

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
)

// Settings say where a directory is and how it is laid out. In filters, {user} stands for the
// name that a client gave, and {dn} for the entry of a user or group.
type Settings struct {
	// URLs start with ldap:// or ldaps://, and are tried in turn.
	URLs     []string
	StartTLS bool
	// CA is a PEM file of the authorities that sign the servers' certificates, if not the system's.
	CA string
	// BindDN and BindPassword are the account that searches. Without them searches are anonymous.
	BindDN, BindPassword string

	// Users log in only if UserBase is set. A scope is "one" level below the base, or the whole "subtree".
	UserBase, UserFilter, UserScope    string
	GroupBase, GroupFilter, GroupScope string
	GroupNameAttribute                 string
	// NestedGroupFilter finds the groups that a group is a member of.
	NestedGroupFilter string
	// UserGroupAttribute lists further groups in the user's own entry, as memberOf does.
	UserGroupAttribute string
	// DefaultGroups are those of every user in the directory.
	DefaultGroups []string

	// Under these bases is an entry for each destination, and under that one for each right.
	QueueBase, TopicBase                 string
	ReadFilter, WriteFilter, AdminFilter string
	MemberAttribute                      string
	// UserClass, if set, is the object class that tells users from groups among a right's members.
	UserClass, UserNameAttribute string

	Timeout  time.Duration // for connecting, and for each request
	PoolSize int
	// CacheTime is how long an accepted password is believed without asking again, and OutageGrace
	// how long it is believed while the directory does not answer.
	CacheTime, OutageGrace time.Duration
	// RefreshInterval is the time between readings of the rights, and of known users' groups.
	RefreshInterval time.Duration
}

// Defaults returns the layout of ActiveMQ's examples, and no address.
func Defaults() Settings {
	return Settings{
		UserFilter: "(uid={user})", UserScope: "subtree",
		GroupFilter: "(member={dn})", GroupScope: "subtree", GroupNameAttribute: "cn",
		ReadFilter: "(cn=read)", WriteFilter: "(cn=write)", AdminFilter: "(cn=admin)", MemberAttribute: "member", UserNameAttribute: "uid",
		Timeout: 5 * time.Second, PoolSize: 8, CacheTime: time.Minute, OutageGrace: time.Hour, RefreshInterval: 5 * time.Minute,
	}
}

// HoldsRights reports whether the directory has an authorization map.
func (s *Settings) HoldsRights() bool { return s.QueueBase != "" || s.TopicBase != "" }

func (s *Settings) check() error {
	switch {
	case s.UserBase == "" && !s.HoldsRights():
		return errors.New("nothing is to be read from the directory; set user_base for logins, or queue_base and topic_base for rights")
	case s.UserBase != "" && !strings.Contains(s.UserFilter, "{user}"):
		return errors.New("user_filter must hold {user}, as in (uid={user})")
	case (s.BindDN == "") != (s.BindPassword == ""):
		return errors.New("bind_dn and bind_password need each other")
	case s.Timeout <= 0 || s.PoolSize <= 0 || s.RefreshInterval <= 0:
		return errors.New("timeout, pool_size and refresh_interval must be above zero")
	}
	for _, filter := range []string{s.UserFilter, s.GroupFilter, s.NestedGroupFilter, s.ReadFilter, s.WriteFilter, s.AdminFilter} {
		if strings.Contains(filter, "{0}") || strings.Contains(filter, "{1}") {
			return fmt.Errorf("the filter %q has ActiveMQ's placeholders; write {user} for the name and {dn} for the entry", filter)
		}
		if _, err := goldap.CompileFilter(fill(filter, "name", "cn=name")); err != nil && filter != "" {
			return fmt.Errorf("%q is not an LDAP filter: %w", filter, err)
		}
	}
	for _, base := range []string{s.UserBase, s.GroupBase, s.QueueBase, s.TopicBase} {
		if _, err := goldap.ParseDN(base); err != nil {
			return fmt.Errorf("%q is not a base such as ou=people,dc=example,dc=com: %w", base, err)
		}
	}
	return nil
}

// fill keeps a name text, so that no client can change what a filter asks.
func fill(filter, user, dn string) string {
	if !strings.HasPrefix(filter, "(") {
		filter = "(" + filter + ")"
	}
	return strings.NewReplacer("{user}", goldap.EscapeFilter(user), "{dn}", goldap.EscapeFilter(dn)).Replace(filter)
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ldap" && u.Scheme != "ldaps" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("write each url as ldap://HOST or ldaps://HOST, perhaps with :PORT, and with no user or base")
	}
	return u, nil
}

func (s *Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA == "" {
		return config, nil
	}
	text, err := os.ReadFile(s.CA)
	if err != nil {
		return nil, err
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", s.CA)
	}
	return config, nil
}
