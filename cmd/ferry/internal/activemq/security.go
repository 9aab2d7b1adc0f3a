package activemq

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

var rights = []string{"read", "write", "admin"}

// anyGroup is ActiveMQ's wildcard for all groups, and everyone the group that stands for it.
const anyGroup, everyone = "*", "everyone"

type user struct {
	name, password, certificate string
	groups                      []string
	from                        *element
}

// grants holds patterns by group and by right.
type grants map[string]map[string][]string

func (im *importer) security(broker *element) {
	users, authenticates := im.users(broker)
	if !authenticates {
		im.toDo = append(im.toDo, `no users were found; to listen beyond loopback, add some with "ferry passwd NAME" or set allow_anonymous = true`)
		return
	}
	granted := im.authorization(broker)
	for _, group := range slices.Sorted(maps.Keys(granted)) {
		t := im.out.table("groups", groupName(group, granted))
		for _, right := range rights {
			if patterns := granted[group][right]; len(patterns) > 0 {
				t.set(right, config.QuoteList(patterns))
			}
		}
	}
	for _, u := range users {
		im.writeUser(u, granted)
	}
	if im.usesLDAP("user_base") && granted[anyGroup] != nil {
		im.out.table("ldap").set("default_groups", config.QuoteList([]string{groupName(anyGroup, granted)}))
	}
	if !im.usesLDAP("user_base") && !slices.ContainsFunc(users, func(u *user) bool { return len(im.out.table("users", u.name).keys) > 0 }) {
		im.toDo = append(im.toDo, `no user could be carried over, and without users ferry accepts anybody on loopback; add them with "ferry passwd NAME"`)
	}
}

func groupName(group string, granted grants) string {
	if group == anyGroup && granted[everyone] == nil {
		return everyone
	}
	return group
}

func (im *importer) users(broker *element) (users []*user, authenticates bool) {
	for _, plugin := range broker.all("plugins", "simpleAuthenticationPlugin") {
		authenticates = true
		for _, e := range plugin.all("users", "authenticationUser") {
			users = append(users, &user{name: e.take("username"), password: e.take("password"), groups: splitNames(e.take("groups")), from: e})
			e.attribute("password").settle() // If its value is not known, the user is listed.
		}
		name := cmp.Or(plugin.take("anonymousUser"), access.Anonymous)
		if group := cmp.Or(plugin.take("anonymousGroup"), "anonymous"); im.flag(plugin, "anonymousAccessAllowed", false) {
			if im.out.table().set("allow_anonymous", "true"); name != access.Anonymous {
				im.skipAttribute(plugin, "anonymousUser", "a client that names no user is called "+access.Anonymous)
			}
			users = append(users, &user{name: access.Anonymous, groups: []string{group}, from: plugin})
		}
	}
	for _, name := range []string{"jaasAuthenticationPlugin", "jaasCertificateAuthenticationPlugin", "jaasDualAuthenticationPlugin"} {
		for _, plugin := range broker.all("plugins", name) {
			authenticates = true
			users = append(users, im.jaasUsers(plugin, cmp.Or(plugin.take("configuration"), "activemq-domain"))...)
			if name == "jaasDualAuthenticationPlugin" {
				users = append(users, im.jaasUsers(plugin, cmp.Or(plugin.take("sslConfiguration"), "activemq-ssl-domain"))...)
			}
		}
	}
	return users, authenticates
}

// authorization reads the map. As in ferry, all entries that match a destination add up.
func (im *importer) authorization(broker *element) grants {
	plugin := broker.first("plugins", "authorizationPlugin")
	if plugin == nil {
		im.toDo = append(im.toDo, "ActiveMQ checked no rights, so every user may do everything, even run the cluster; narrow [groups.everyone]")
		return grants{anyGroup: {"read": {">"}, "write": {">"}, "admin": {">"}}}
	}
	im.ldapRights(plugin)
	granted, authorizationMap := grants{}, plugin.first("map", "authorizationMap")
	for _, entry := range slices.Concat(authorizationMap.all("defaultEntry", "authorizationEntry"), authorizationMap.all("authorizationEntries", "authorizationEntry")) {
		patterns := im.patternsOf(entry)
		for _, right := range rights {
			for _, group := range splitNames(im.value(entry, right)) {
				granted.add(group, right, patterns)
			}
		}
	}
	im.toDo = append(im.toDo, "review the admin rights: ferry needs none to make a destination, and they allow purging, and on all destinations running the cluster")
	return granted
}

func (g grants) add(group, right string, patterns []string) {
	for _, pattern := range patterns {
		if g[group] == nil {
			g[group] = map[string][]string{}
		}
		if !slices.Contains(g[group][right], pattern) {
			g[group][right] = append(g[group][right], pattern)
		}
	}
}

func (im *importer) writeUser(u *user, granted grants) {
	key, credential, why := u.credential()
	if why != "" {
		im.skip(u.from, "the user "+config.Quote(u.name), why)
		return
	}
	t := im.out.table("users", u.name)
	if key != "" {
		t.set(key, config.Quote(credential))
	}
	if key == "certificate" {
		im.out.table("tls").set("client_ca", `"client-ca.pem"`)
	}
	var groups []string
	for _, group := range append(u.groups, anyGroup) {
		if granted[group] != nil || group != anyGroup && im.usesLDAP("queue_base", "topic_base") {
			groups = append(groups, groupName(group, granted))
		}
	}
	t.set("groups", config.QuoteList(groups))
}

// credential returns the key and value with which u logs in, or why there are none.
func (u *user) credential() (key, value, why string) {
	if why := cmp.Or(unknownValue(u.name), unknownValue(u.password)); why != "" {
		return "", "", why
	}
	if err := config.CheckUserName(u.name); err != nil {
		return "", "", err.Error()
	}
	var err error
	switch {
	case u.certificate != "":
		_, err = access.CertificateIdentity(u.certificate)
		key, value = "certificate", u.certificate
	case u.name != access.Anonymous || u.password != "":
		key = "password_hash"
		value, err = access.HashPassword(u.password)
	}
	if err != nil {
		why = err.Error()
	}
	return key, value, why
}
