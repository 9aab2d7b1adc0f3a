package activemq

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

var (
	jaasComment = regexp.MustCompile(`(?s:/\*.*?\*/)|(?m:^\s*//.*$)`)
	jaasDomain  = regexp.MustCompile(`([\w.-]+)"?\s*\{((?:"[^"]*"|[^}"])*)\}`)
	jaasModule  = regexp.MustCompile(`(?:"[^"]*"|[^;"])+`)
	jaasOption  = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"([^"]*)"|(\S+))`)
)

// jaasUsers reads the users of one domain in the login.config beside the XML.
func (im *importer) jaasUsers(plugin *element, domain string) (users []*user) {
	text, err := textfile.Read(im.locate("login.config"))
	if err != nil {
		im.skip(plugin, describe(plugin, ""), err.Error())
		return nil
	}
	domains := jaasDomain.FindAllStringSubmatch(jaasComment.ReplaceAllString(text, ""), -1)
	i := slices.IndexFunc(domains, func(match []string) bool { return match[1] == domain })
	if i < 0 {
		im.skip(plugin, describe(plugin, ""), "login.config has no domain "+domain)
		return nil
	}
	for _, module := range jaasModule.FindAllString(domains[i][2], -1) {
		if words := strings.Fields(module); len(words) > 0 {
			found, err := im.moduleUsers(plugin, words[0], module)
			if err != nil {
				im.skip(plugin, words[0]+" in login.config", err.Error())
			}
			users = append(users, found...)
		}
	}
	return users
}

func (im *importer) moduleUsers(plugin *element, class, module string) (users []*user, err error) {
	if strings.HasSuffix(class, ".LDAPLoginModule") {
		given := options{}
		for _, option := range jaasOption.FindAllStringSubmatch(module, -1) {
			given[option[1]] = strings.ReplaceAll(im.expand(option[2]+option[3]), `\\`, `\`)
		}
		return nil, im.ldapLogin(plugin, given)
	}
	byCertificate := strings.HasSuffix(class, ".TextFileCertificateLoginModule")
	if !byCertificate && !strings.HasSuffix(class, ".PropertiesLoginModule") {
		return nil, errors.New("ferry knows only the users in its config file and in LDAP")
	}
	files := map[string]string{} // by the last word of the option's name
	for _, option := range jaasOption.FindAllStringSubmatch(module, -1) {
		files[option[1][strings.LastIndexByte(option[1], '.')+1:]] = im.expand(option[2] + option[3])
	}
	secrets, err := readProperties(im.locate(cmp.Or(files["user"], "users.properties")))
	if err != nil {
		return nil, err
	}
	members, err := readProperties(im.locate(cmp.Or(files["group"], "groups.properties")))
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		u := &user{name: name, password: secrets[name], from: plugin}
		if byCertificate {
			u.password, u.certificate = "", secrets[name]
		}
		for _, group := range slices.Sorted(maps.Keys(members)) {
			if slices.Contains(splitNames(members[group]), name) {
				u.groups = append(u.groups, group)
			}
		}
		users = append(users, u)
	}
	return users, err
}
