package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
)

// grants are the patterns given for each right, as they were written.
type grants struct {
	read, write, admin, monitor []string
	backup                      bool
}

type user struct {
	name, passwordHash, certificate string
	groups                          []string
	grants
	place string
}

func (g *grants) settings() []setting {
	return []setting{
		{key: "read", value: list(&g.read, "", CheckPattern)},
		{key: "write", value: list(&g.write, "", CheckPattern)},
		{key: "admin", value: list(&g.admin, "", CheckPattern)},
		{key: "monitor", value: list(&g.monitor, "", CheckPattern)},
		{key: "backup", value: boolean(&g.backup)},
	}
}

func (u *user) settings() []setting {
	checkCertificate := func(text string) error {
		_, err := access.CertificateIdentity(text)
		return err
	}
	return append([]setting{
		{key: "password_hash", value: secret(checked(text(&u.passwordHash, ""), access.CheckHash))},
		{key: "certificate", value: checked(text(&u.certificate, ""), checkCertificate)},
		{key: "groups", value: list(&u.groups, "", nil)},
	}, u.grants.settings()...)
}

func (c *Config) readUsers(r *reader, name string, table *node) {
	u := user{name: name, place: r.place(table)}
	before := len(*r.problems)
	r.readTable(table, u.settings())
	r.report(table, CheckUserName(name))
	if len(*r.problems) == before && u.passwordHash == "" && u.certificate == "" && name != access.Anonymous {
		r.report(table, errors.New(`this user cannot log in; add password_hash (from "ferry passwd") or certificate`))
	}
	c.users = append(c.users, u)
}

// CheckUserName refuses a name that some protocol could not carry.
func CheckUserName(name string) error {
	if name == "" || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("a user's name cannot be empty, or hold a colon or a control character")
	}
	return nil
}

func (c *Config) readGroups(r *reader, name string, table *node) {
	c.groups[name] = &grants{}
	r.readTable(table, c.groups[name].settings())
}

// resolveUsers gives each account its own rights and those of its groups.
func (c *Config) resolveUsers() (found problems) {
	for _, u := range c.users {
		account := access.Account{Name: u.name, PasswordHash: u.passwordHash, Certificate: u.certificate, Groups: u.groups}
		u.addTo(&account)
		for _, name := range u.groups {
			if group := c.groups[name]; group != nil {
				group.addTo(&account)
			} else if !c.Access.LDAP.HoldsRights() {
				found = append(found, fmt.Errorf("%s: there is no [groups.%s]%s", u.place, QuoteKey(name), suggest(name, slices.Sorted(maps.Keys(c.groups)))))
			}
		}
		if len(account.Read)+len(account.Write)+len(account.Admin)+len(account.Monitor) == 0 && !account.Backup && !c.Access.LDAP.HoldsRights() {
			c.Warnings = append(c.Warnings, u.place+": this user has no rights; add read, write, admin, monitor or groups")
		}
		c.Access.Accounts = append(c.Access.Accounts, account)
	}
	if _, err := access.New(access.Config{Accounts: c.Access.Accounts}); err != nil {
		found = append(found, c.problem("users", "%w", err))
	}
	return found
}

func (g *grants) addTo(account *access.Account) {
	account.Read = append(account.Read, patterns(g.read...)...)
	account.Write = append(account.Write, patterns(g.write...)...)
	account.Admin = append(account.Admin, patterns(g.admin...)...)
	account.Monitor = append(account.Monitor, patterns(g.monitor...)...)
	account.Backup = account.Backup || g.backup
}

// patterns reads names as clients do, so that a bare one is a queue. Only ">" alone means both kinds.
func patterns(texts ...string) (all []message.Destination) {
	for _, text := range texts {
		all = append(all, message.ParseDestination(text).Parts()...)
		if text == ">" {
			all = append(all, message.Destination{Kind: message.Topic, Name: ">"})
		}
	}
	return all
}

// CheckPattern says what is wrong with a destination pattern, such as a wildcard that would not act as one.
func CheckPattern(text string) error {
	for _, d := range patterns(text) {
		if err := d.Check(); err != nil {
			return err
		}
		if d.Kind.IsTemporary() || strings.Contains(d.Name, "://") {
			return fmt.Errorf("%q must start with queue:// or topic://, or be a queue's bare name", text)
		}
		segments := strings.Split(d.Name, ".")
		for i, segment := range segments {
			if len(segment) > 1 && strings.ContainsAny(segment, "*>") || segment == "#" || segment == ">" && i < len(segments)-1 {
				return fmt.Errorf(`%q has a misplaced wildcard; * stands for one whole segment and > for the rest, as in "orders.*.eu" or "orders.>"`, text)
			}
		}
	}
	return nil
}
