package ldap

import (
	"errors"
	"fmt"
	"slices"

	goldap "github.com/go-ldap/ldap/v3"
)

const (
	pageSize     = 500
	noAttributes = "1.1"
)

// ErrRefused is the directory's word that there is no such user, or that the password is not theirs.
var ErrRefused = errors.New("the directory refuses this user")

// Authenticate checks a password by logging in with it, and returns the user's groups.
func (d *Directory) Authenticate(name, password string) (groups []string, err error) {
	if password == "" {
		return nil, ErrRefused // Servers take that for an anonymous login, and accept it.
	}
	err = d.with(func(conn *goldap.Conn) error {
		user, err := d.findUser(conn, name)
		if err != nil {
			return err
		}
		if err := conn.Bind(user.DN, password); isOutage(err) {
			return err
		} else if err != nil {
			return ErrRefused
		}
		if err := d.bindSearcher(conn); err != nil {
			return err
		}
		groups, err = d.groupsOf(conn, name, user)
		return err
	})
	return groups, err
}

// Groups returns a user's groups as they are now.
func (d *Directory) Groups(name string) (groups []string, err error) {
	err = d.with(func(conn *goldap.Conn) error {
		user, err := d.findUser(conn, name)
		if err == nil {
			groups, err = d.groupsOf(conn, name, user)
		}
		return err
	})
	return groups, err
}

func search(conn *goldap.Conn, base, scope, filter string, attributes ...string) ([]*goldap.Entry, error) {
	request := &goldap.SearchRequest{
		BaseDN: base, Scope: goldap.ScopeWholeSubtree, Filter: filter,
		Attributes: append(slices.DeleteFunc(attributes, func(name string) bool { return name == "" }), noAttributes),
	}
	switch scope {
	case "one":
		request.Scope = goldap.ScopeSingleLevel
	case "base":
		request.Scope = goldap.ScopeBaseObject
	}
	result, err := conn.SearchWithPaging(request, pageSize)
	if err != nil {
		return nil, fmt.Errorf("searching under %q: %w", base, err)
	}
	return result.Entries, nil
}

func (d *Directory) findUser(conn *goldap.Conn, name string) (*goldap.Entry, error) {
	entries, err := search(conn, d.UserBase, d.UserScope, fill(d.UserFilter, name, ""), d.UserGroupAttribute)
	if err != nil {
		return nil, err
	}
	if len(entries) != 1 {
		return nil, ErrRefused
	}
	return entries[0], nil
}

func (d *Directory) groupsOf(conn *goldap.Conn, name string, user *goldap.Entry) ([]string, error) {
	groups := slices.Clone(d.DefaultGroups)
	for _, group := range user.GetEqualFoldAttributeValues(d.UserGroupAttribute) {
		groups = append(groups, nameOf(group))
	}
	var filters []string
	if d.GroupBase != "" && d.GroupFilter != "" {
		filters = []string{fill(d.GroupFilter, name, user.DN)}
	}
	for seen := map[string]bool{}; len(filters) > 0; filters = filters[1:] {
		entries, err := search(conn, d.GroupBase, d.GroupScope, filters[0], d.GroupNameAttribute)
		if err != nil {
			return nil, err
		}
		for _, group := range entries {
			groups = append(groups, group.GetEqualFoldAttributeValues(d.GroupNameAttribute)...)
			if !seen[group.DN] && d.NestedGroupFilter != "" {
				seen[group.DN], filters = true, append(filters, fill(d.NestedGroupFilter, name, group.DN))
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups), nil
}

// nameOf returns staff for cn=staff,dc=example, and text that is no DN as it is.
func nameOf(text string) string {
	if dn, err := goldap.ParseDN(text); err == nil && len(dn.RDNs) > 0 {
		return dn.RDNs[0].Attributes[0].Value
	}
	return text
}
