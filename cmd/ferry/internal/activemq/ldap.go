package activemq

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// options are the settings of a login module or an authorization map. Those that are taken leave the map.
type options map[string]string

func (o options) take(name, otherwise string) string {
	defer delete(o, name)
	return cmp.Or(o[name], otherwise)
}

func (im *importer) setLDAP(key, value string) {
	if value != "" {
		im.out.table("ldap").set(key, config.Quote(value))
	}
}

func (im *importer) usesLDAP(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return im.out.table("ldap").values[key] != "" })
}

// ldapConnection carries the servers and the searching account, and returns the base that their URL may end in.
func (im *importer) ldapConnection(e *element, o options, defaultURL, defaultUser string) (root string, err error) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if why := unknownValue(o[name]); why != "" {
			return "", errors.New(name + ": " + why)
		}
	}
	var urls []string
	secure := strings.EqualFold(o.take("connectionProtocol", ""), "ssl")
	for url := range strings.FieldsSeq(o.take("connectionURL", defaultURL)) {
		scheme, rest, _ := strings.Cut(url, "://")
		host, base, _ := strings.Cut(rest, "/")
		if root = strings.ReplaceAll(base, "%20", " "); secure {
			scheme = "ldaps"
		}
		urls = append(urls, strings.ToLower(scheme)+"://"+host)
	}
	user, password := o.take("connectionUsername", defaultUser), o.take("connectionPassword", "")
	switch method := strings.ToLower(o.take("authentication", "simple")); {
	case len(urls) == 0:
		return "", errors.New("it has no connectionURL")
	case method != "none" && method != "simple":
		return "", errors.New("ferry logs in to a directory with a password, and not with " + method)
	case method == "none" || user == "" || password == "":
		user, password = "", ""
	}
	o.take("initialContextFactory", "")
	t := im.out.table("ldap")
	if t.values["url"] != "" {
		if t.values["url"] != config.QuoteList(urls) || cmp.Or(t.values["bind_dn"], `""`) != config.Quote(user) {
			im.skip(e, describe(e, ""), "ferry asks one directory as one account for both users and rights, and takes those of the login module")
		}
		return root, nil
	}
	t.set("url", config.QuoteList(urls))
	im.setLDAP("bind_dn", user)
	im.setLDAP("bind_password", password)
	if strings.HasPrefix(urls[0], "ldaps") {
		im.toDo = append(im.toDo, "if the system does not trust the directory's certificate, set ca under [ldap]")
	}
	return root, nil
}

func under(root, base string) string { return strings.Trim(base+","+root, ",") }

func scope(subtree string) string {
	if isTrue(subtree) {
		return "subtree"
	}
	return "one"
}

// ldapLogin carries an LDAPLoginModule over.
func (im *importer) ldapLogin(plugin *element, o options) error {
	if im.usesLDAP("user_base") {
		return errors.New("ferry looks for users in one directory, and has taken the first")
	}
	if o["userSearchMatching"] == "" {
		return errors.New("it has no userSearchMatching")
	}
	root, err := im.ldapConnection(plugin, o, "", "")
	if err != nil {
		return err
	}
	ofGroups := strings.NewReplacer("{0}", "{dn}", "{1}", "{user}")
	im.setLDAP("user_base", under(root, o.take("userBase", "")))
	im.setLDAP("user_filter", strings.ReplaceAll(o.take("userSearchMatching", ""), "{0}", "{user}"))
	im.setLDAP("user_scope", scope(o.take("userSearchSubtree", "")))
	im.setLDAP("user_group_attribute", o.take("userRoleName", ""))
	base, filter, name, subtree := o.take("roleBase", ""), o.take("roleSearchMatching", ""), o.take("roleName", ""), o.take("roleSearchSubtree", "")
	nested, expands := o.take("expandRolesMatching", ""), isTrue(o.take("expandRoles", ""))
	if filter != "" && name != "" {
		im.setLDAP("group_base", under(root, base))
		im.setLDAP("group_filter", ofGroups.Replace(filter))
		im.setLDAP("group_scope", scope(subtree))
		im.setLDAP("group_name_attribute", name)
		if expands {
			im.setLDAP("nested_group_filter", ofGroups.Replace(nested))
		}
	}
	im.setLDAP("timeout", inMilliseconds(cmp.Or(o.take("readTimeout", ""), o.take("connectionTimeout", ""))))
	if strings.EqualFold(o["referral"], "ignore") {
		delete(o, "referral")
	}
	im.listOptions(plugin, "LDAPLoginModule in login.config", o)
	im.needless(plugin, "LDAPLoginModule in login.config", "ferry believes an accepted password for cache_time, and for outage_grace while the directory is down")
	return nil
}

func inMilliseconds(text string) string {
	if strings.Trim(text, "0123456789") != "" || strings.Trim(text, "0") == "" {
		return ""
	}
	return text + "ms"
}

// ldapRights carries over an authorization map that lives in LDAP, if the plug-in has one.
func (im *importer) ldapRights(plugin *element) {
	found := plugin.find(isLDAPMap)
	if name := strings.TrimPrefix(plugin.peek("map"), "#"); name != "" {
		found = im.root.find(func(e *element) bool { return e.peek("id") == name && isLDAPMap(e) })
	}
	if len(found) == 0 {
		return
	}
	e, o := found[0], options{}
	plugin.take("map")
	e.takeAll()
	for _, a := range e.attributes {
		o[a.name] = a.value
	}
	for _, property := range e.children {
		o[property.peek("name")] = property.peek("value")
	}
	carry := im.plainLDAPMap
	if strings.Contains(strings.ToLower(e.name+e.peek("class")), "cached") {
		carry = im.cachedLDAPMap
	}
	if err := carry(e, o); err != nil {
		im.skip(e, describe(e, ""), err.Error())
		return
	}
	o.take("tempSearchBase", "")
	im.skip(e, "the rights to temporary destinations in "+describe(e, ""), "temporary destinations are open to every user")
	im.listOptions(e, describe(e, ""), o)
}

func isLDAPMap(e *element) bool {
	return strings.HasSuffix(strings.ToLower(e.name), "ldapauthorizationmap") || strings.HasSuffix(e.peek("class"), "LDAPAuthorizationMap")
}

func (im *importer) cachedLDAPMap(e *element, o options) error {
	root, err := im.ldapConnection(e, o, "ldap://localhost:1024", "uid=admin,ou=system")
	if err != nil {
		return err
	}
	im.setLDAP("queue_base", under(root, o.take("queueSearchBase", "ou=Queue,ou=Destination,ou=ActiveMQ,ou=system")))
	im.setLDAP("topic_base", under(root, o.take("topicSearchBase", "ou=Topic,ou=Destination,ou=ActiveMQ,ou=system")))
	for _, right := range rights {
		im.setLDAP(right+"_filter", o.take(right+"PermissionGroupSearchFilter", ""))
	}
	im.setLDAP("member_attribute", o.take("permissionGroupMemberAttribute", ""))
	userClass, userName, groupName := o.take("userObjectClass", "person"), o.take("userNameAttribute", ""), o.take("groupNameAttribute", "")
	if o.take("groupObjectClass", ""); !isTrue(o.take("legacyGroupMapping", "true")) {
		im.setLDAP("user_class", userClass)
		im.setLDAP("user_name_attribute", userName)
		if !im.usesLDAP("group_name_attribute") {
			im.setLDAP("group_name_attribute", groupName)
		}
	}
	// Without an interval ActiveMQ has the server tell it of changes, and ferry has to ask.
	im.setLDAP("refresh_interval", cmp.Or(inMilliseconds(o.take("refreshInterval", "")), "30s"))
	return nil
}

func (im *importer) plainLDAPMap(e *element, o options) error {
	root, err := im.ldapConnection(e, o, "ldap://localhost:10389", "uid=admin,ou=system")
	if err != nil {
		return err
	}
	for _, kind := range []string{"queue", "topic"} {
		first, base, _ := strings.Cut(o.take(kind+"SearchMatchingFormat", "uid={0},ou="+kind+"s,ou=destinations,o=ActiveMQ,dc=example,dc=com"), ",")
		if o.take(kind+"SearchSubtreeBool", ""); !strings.HasSuffix(first, "={0}") {
			im.skip(e, describe(e, kind+"SearchMatchingFormat"), "ferry needs each destination's entry to be named after it, as in cn={0},ou=queues")
			continue
		}
		im.setLDAP(kind+"_base", under(root, base))
	}
	attribute := cmp.Or(o["readAttribute"], "uniqueMember")
	im.setLDAP("member_attribute", attribute)
	for _, right := range rights {
		im.setLDAP(right+"_filter", o.take(right+"Base", ""))
		if o.take(right+"Attribute", "uniqueMember") != attribute {
			im.skip(e, describe(e, right+"Attribute"), "ferry reads the members of every right from one attribute")
		}
	}
	im.setLDAP("refresh_interval", "30s")
	if o.take("advisorySearchBase", ""); isTrue(o.take("useAdvisorySearchBase", "true")) {
		im.skip(e, "the rights to advisory topics in "+describe(e, ""), "ferry reads them from an entry named ActiveMQ.Advisory.$ among the topics")
	}
	return nil
}

// listOptions reports the options that nothing took.
func (im *importer) listOptions(e *element, of string, o options) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		switch name {
		case "", "id", "class", "debug":
		case "connectionPool", "connectionTimeout", "ignorePartialResultException", "groupClass":
			im.needless(e, name+" of "+of, "it tunes Java's LDAP client")
		default:
			im.skip(e, name+" of "+of, "ferry has no such setting")
		}
	}
}
