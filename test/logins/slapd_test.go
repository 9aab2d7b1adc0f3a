//go:build external

package logins

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/testcert"
)

const (
	suffix  = "dc=example,dc=com"
	manager = "cn=manager," + suffix
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// slapd is an OpenLDAP server on loopback, with the people ann, bob and "odd(*)", whose passwords
// are their names in capitals. Ann is in the group shop, which is in staff. Bob is in none.
type slapd struct {
	t             *testing.T
	plain, secure string // HOST:PORT
	authority     *testcert.Authority
	process       *os.Process
	admin         *ldap.Conn
}

func startSlapd(t *testing.T) *slapd {
	s := &slapd{t: t, plain: harness.Address(t), secure: harness.Address(t), authority: testcert.NewAuthority(t)}
	dir, pair := t.TempDir(), s.authority.Issue("directory")
	settings := write(t, dir, "slapd.conf", fmt.Sprintf(`include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile %s
TLSCertificateKeyFile %s
database mdb
dbnosync
directory %s
suffix %q
rootdn %q
rootpw secret
access to attrs=userPassword by anonymous auth
access to * by anonymous auth
`, pair.CertFile, pair.KeyFile, dir, suffix, manager))
	cmd := exec.Command("/usr/sbin/slapd", "-d", "0", "-f", settings, "-h", "ldap://"+s.plain+" ldaps://"+s.secure)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	s.process = cmd.Process
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	harness.Eventually(t, func() (err error) {
		s.admin, err = ldap.DialURL("ldap://" + s.plain)
		return err
	})
	t.Cleanup(func() { _ = s.admin.Close() })
	must(t, s.admin.Bind(manager, "secret"))

	s.add("", "objectClass=dcObject", "objectClass=organization", "o=Example")
	for _, unit := range []string{"people", "groups", "Queue", "Topic"} {
		s.add("ou="+unit, "objectClass=organizationalUnit")
	}
	for _, name := range []string{"ann", "bob", "odd(*)"} {
		s.add("uid="+name+",ou=people", "objectClass=inetOrgPerson", "cn="+name, "sn="+name, "userPassword="+strings.ToUpper(name))
	}
	s.addGroup("cn=shop,ou=groups", "uid=ann,ou=people", "uid=odd(*),ou=people")
	s.addGroup("cn=staff,ou=groups", "cn=shop,ou=groups")
	return s
}

func dn(relative string) string { return strings.TrimPrefix(relative+","+suffix, ",") }

func (s *slapd) add(relative string, attributes ...string) {
	s.t.Helper()
	request, values := ldap.NewAddRequest(dn(relative), nil), map[string][]string{}
	for _, attribute := range attributes {
		name, value, _ := strings.Cut(attribute, "=")
		values[name] = append(values[name], value)
	}
	for name, list := range values {
		request.Attribute(name, list)
	}
	must(s.t, s.admin.Add(request))
}

func (s *slapd) addGroup(relative string, members ...string) {
	s.t.Helper()
	attributes := []string{"objectClass=groupOfNames"}
	for _, member := range members {
		attributes = append(attributes, "member="+dn(member))
	}
	s.add(relative, attributes...)
}

// grant adds a destination such as cn=orders,ou=Queue, with the same members for each of the rights.
func (s *slapd) grant(destination, rights string, members ...string) {
	s.t.Helper()
	s.add(destination, "objectClass=applicationProcess")
	for right := range strings.FieldsSeq(rights) {
		s.addGroup("cn="+right+","+destination, members...)
	}
}

func (s *slapd) replace(relative, attribute, value string) {
	s.t.Helper()
	request := ldap.NewModifyRequest(dn(relative), nil)
	request.Replace(attribute, []string{value})
	must(s.t, s.admin.Modify(request))
}

func (s *slapd) freeze() { must(s.t, s.process.Signal(syscall.SIGSTOP)) }
func (s *slapd) thaw()   { must(s.t, s.process.Signal(syscall.SIGCONT)) }

// config returns an [ldap] table for logins. More keys may follow it.
func (s *slapd) config(urls string) string {
	return fmt.Sprintf("[ldap]\nurl = %q\nca = %q\nbind_dn = %q\nbind_password = 'secret'\nuser_base = %q\ngroup_base = %q\n",
		urls, s.authority.CertFile, manager, dn("ou=people"), dn("ou=groups"))
}
