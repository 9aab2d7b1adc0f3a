package ldap

import (
	"strings"

	goldap "github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/fsm/message"
)

// Holder is a group or a user, by its name in lower case, since directories ignore case.
type Holder struct {
	Name   string
	IsUser bool
}

// Grants are each holder's patterns to read, to write and to administer.
type Grants map[Holder][3][]message.Destination

// Grants reads the authorization map, which is laid out as for ActiveMQ: the members of
// cn=read,cn=orders.$,QueueBase may read the queues orders.>.
func (d *Directory) Grants() (grants Grants, err error) {
	err = d.with(func(conn *goldap.Conn) error {
		r := mapReader{d, conn, Grants{}, map[string][]Holder{}}
		for right, filter := range []string{d.ReadFilter, d.WriteFilter, d.AdminFilter} {
			if err := r.read(message.Queue, d.QueueBase, right, filter); err != nil {
				return err
			}
			if err := r.read(message.Topic, d.TopicBase, right, filter); err != nil {
				return err
			}
		}
		grants = r.grants
		return nil
	})
	return grants, err
}

type mapReader struct {
	*Directory
	conn    *goldap.Conn
	grants  Grants
	members map[string][]Holder // those that have been looked up, by DN
}

func (r mapReader) read(kind message.DestinationKind, base string, right int, filter string) error {
	if base == "" {
		return nil
	}
	entries, err := search(r.conn, base, "subtree", fill(filter, "", ""), r.MemberAttribute)
	if err != nil {
		return err
	}
	baseDN, _ := goldap.ParseDN(base) // The settings were checked.
	for _, entry := range entries {
		dn, err := goldap.ParseDN(entry.DN)
		if err != nil || len(dn.RDNs) != len(baseDN.RDNs)+2 {
			continue // It is a destination that is named like a right.
		}
		pattern := message.Destination{Kind: kind, Name: strings.ReplaceAll(dn.RDNs[1].Attributes[0].Value, "$", ">")}
		for _, member := range entry.GetEqualFoldAttributeValues(r.MemberAttribute) {
			holders, err := r.holders(member)
			if err != nil {
				return err
			}
			for _, holder := range holders {
				patterns := r.grants[holder]
				patterns[right] = append(patterns[right], pattern)
				r.grants[holder] = patterns
			}
		}
	}
	return nil
}

// holders returns what a member of a right stands for, which is nothing if its entry is gone.
func (r mapReader) holders(member string) ([]Holder, error) {
	if r.UserClass == "" {
		return []Holder{{Name: strings.ToLower(nameOf(member))}}, nil
	}
	if holders, known := r.members[member]; known {
		return holders, nil
	}
	entries, err := search(r.conn, member, "base", "(objectClass=*)", "objectClass", r.UserNameAttribute, r.GroupNameAttribute)
	if err != nil && !goldap.IsErrorWithCode(err, goldap.LDAPResultNoSuchObject) {
		return nil, err
	}
	var holders []Holder
	for _, entry := range entries {
		isUser, attribute := false, r.GroupNameAttribute
		for _, class := range entry.GetEqualFoldAttributeValues("objectClass") {
			if strings.EqualFold(class, r.UserClass) {
				isUser, attribute = true, r.UserNameAttribute
			}
		}
		if name := entry.GetEqualFoldAttributeValue(attribute); name != "" {
			holders = append(holders, Holder{strings.ToLower(name), isUser})
		}
	}
	r.members[member] = holders
	return holders, nil
}
