//go:build external

package logins

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/stomptest"
)

// attempt sends to a destination as a user, and returns "ok" or the broker's reason.
func attempt(t *testing.T, address, user, password, destination string) string {
	t.Helper()
	result := harness.Run(t, "send", "--url", "failover:(tcp://"+address+")?maxReconnectAttempts=0", "--user", user, "--password", password, destination, "hello")
	if result.Err != nil {
		return result.Stderr
	}
	return "ok"
}

func await(t *testing.T, c *harness.Cluster, user, password, destination, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := attempt(t, c.Leader().Address, user, password, destination); !strings.Contains(got, want) {
			return fmt.Errorf("%s sends to %s: got %q, want %q", user, destination, got, want)
		}
		return nil
	})
}

func login(t *testing.T, c *harness.Cluster, user string) *stomptest.Conn {
	t.Helper()
	return stomptest.Dial(t, c.Leader().Address, "login:"+user, "passcode:"+strings.ToUpper(user))
}

var groups = "[groups.shop]\nread = 'orders'\nwrite = 'orders'\n[groups.staff]\nwrite = 'notices'\n" +
	"[users.ops]\npassword_hash = '" + harness.Hash("OPS") + "'\nwrite = '>'\nadmin = '>'\n"

func TestLDAPUsersLogInWithTheirGroupsRights(t *testing.T) {
	t.Parallel()
	s := startSlapd(t)
	for name, settings := range map[string]string{
		"ldaps after a dead server": s.config("ldaps://" + harness.Address(t) + " ldaps://" + s.secure),
		"StartTLS":                  s.config("ldap://"+s.plain) + "start_tls = true\n",
	} {
		t.Run(name, func(t *testing.T) {
			c := harness.Start(t, harness.Options{Config: settings + "nested_group_filter = '(member={dn})'\n" + groups})
			for _, k := range [][4]string{
				{"ann", "ANN", "orders", "ok"}, {"ann", "ANN", "notices", "ok"}, {"ann", "ANN", "other", "no write right"},
				{"odd(*)", "ODD(*)", "orders", "ok"}, {"bob", "BOB", "orders", "no write right"}, {"ops", "OPS", "other", "ok"},
				{"ann", "BOB", "orders", "wrong"}, {"ann", "", "orders", "wrong"}, {"an*", "ANN", "orders", "wrong"}, {"eve", "EVE", "orders", "wrong"},
			} {
				if got := attempt(t, c.Leader().Address, k[0], k[1], k[2]); !strings.Contains(got, k[3]) {
					t.Errorf("%q: got %s", k, got)
				}
			}
			if listed := c.Ferry("list", "destinations", "--user", "ann", "--password", "ANN"); !strings.Contains(listed, "orders") || strings.Contains(listed, "other") {
				t.Errorf("the admin port shows ann:\n%s", listed)
			}
		})
	}
	t.Run("an unknown authority", func(t *testing.T) {
		c := harness.Start(t, harness.Options{Config: s.config("ldaps://"+s.secure) + groups, Args: []string{"--ldap-ca="}})
		await(t, c, "ann", "ANN", "orders", "cannot be checked now")
		c.Nodes[0].AwaitLog("unknown authority")
	})
}

func TestChangesInLDAPReachConnectedClients(t *testing.T) {
	t.Parallel()
	s := startSlapd(t)
	s.grant("cn=stock.$,ou=Queue", "read write", "cn=shop,ou=groups")
	s.grant("cn=prices,ou=Topic", "write", "uid=bob,ou=people")
	c := harness.Start(t, harness.Options{Nodes: 3, Config: s.config("ldap://"+s.plain) + fmt.Sprintf(
		"queue_base = %q\ntopic_base = %q\nuser_class = 'inetOrgPerson'\nrefresh_interval = '100ms'\ncache_time = '0s'\n", dn("ou=Queue"), dn("ou=Topic"))})
	await(t, c, "bob", "BOB", "/topic/prices", "ok")
	await(t, c, "ann", "ANN", "/topic/prices", "no write right")

	reader, idle := login(t, c, "ann").Subscribe("stock.eu"), login(t, c, "bob")
	s.replace("cn=read,cn=stock.$,ou=Queue", "member", dn("cn=staff,ou=groups"))
	reader.Fails("no read right")
	s.replace("cn=shop,ou=groups", "member", dn("uid=bob,ou=people"))
	await(t, c, "ann", "ANN", "stock.eu", "no write right")
	await(t, c, "bob", "BOB", "stock.eu", "ok")

	s.replace("uid=bob,ou=people", "userPassword", "NEW")
	await(t, c, "bob", "BOB", "stock.eu", "wrong")
	await(t, c, "bob", "NEW", "stock.eu", "ok")
	idle.Send("stock.eu", "still logged in")
	must(t, s.admin.Del(ldap.NewDelRequest(dn("uid=bob,ou=people"), nil)))
	idle.Fails("no longer exists")
}

func TestAFrozenDirectoryHoldsUpNobodyWhoHasLoggedIn(t *testing.T) {
	t.Parallel()
	s := startSlapd(t)
	c := harness.Start(t, harness.Options{
		Nodes: 3, Config: s.config("ldap://"+s.plain) + "timeout = '1s'\ncache_time = '0s'\nrefresh_interval = '100ms'\n" + groups,
		Args: []string{"--log-level=debug"}, Env: []string{"FERRY_USER=ops", "FERRY_PASSWORD=OPS"},
	})
	ann := login(t, c, "ann").Subscribe("orders")
	for _, n := range c.Followers() {
		n.AwaitLog("user=ann")
	}
	s.freeze()
	c.Leader().AwaitLog("the LDAP directory fails")
	ann.Send("orders", "during the outage")
	ann.Receive("during the outage")
	harness.Eventually(t, func() error {
		if status := c.Ferry("status"); !strings.Contains(status, "cannot use the LDAP directory") {
			return fmt.Errorf("the status is:\n%s", status)
		}
		return nil
	})

	c.KillLeader()
	await(t, c, "ann", "ANN", "orders", "ok")
	await(t, c, "ann", "guess", "orders", "cannot be checked now")
	await(t, c, "odd(*)", "ODD(*)", "orders", "cannot be checked now")
	s.thaw()
	await(t, c, "odd(*)", "ODD(*)", "orders", "ok")
}

func TestAnImportedLDAPSiteDecidesAsActiveMQDoes(t *testing.T) {
	s := startSlapd(t)
	s.grant("cn=orders.$,ou=Queue", "read write admin", "cn=shop,ou=groups")
	s.grant("cn=notices,ou=Queue", "write admin", "cn=staff,ou=groups")
	s.grant("cn=reports,ou=Queue", "read admin", "cn=shop,ou=groups")
	s.grant("cn=ActiveMQ.Advisory.$,ou=Topic", "read write admin", "cn=shop,ou=groups")
	s.add("ou=Temp", "objectClass=organizationalUnit")
	loginConfig := fmt.Sprintf(`directory {
  org.apache.activemq.jaas.LDAPLoginModule required
    initialContextFactory=com.sun.jndi.ldap.LdapCtxFactory connectionURL="ldap://%s" authentication=simple
    connectionUsername=%q connectionPassword=secret connectionProtocol=""
    userBase=%q userSearchMatching="(uid={0})" userSearchSubtree=false
    roleBase=%q roleName=cn roleSearchMatching="(member={0})" expandRoles=true expandRolesMatching="(member={0})";
};`, s.plain, manager, dn("ou=people"), dn("ou=groups"))
	xml := maven.XML("", fmt.Sprintf(`<plugins><jaasAuthenticationPlugin configuration="directory"/><authorizationPlugin><map>
  <cachedLDAPAuthorizationMap connectionURL="ldap://%s" connectionUsername=%q connectionPassword="secret" refreshInterval="60000"
    legacyGroupMapping="false" userObjectClass="inetOrgPerson"
    queueSearchBase=%q topicSearchBase=%q tempSearchBase=%q/>
</map></authorizationPlugin></plugins>`, s.plain, manager, dn("ou=Queue"), dn("ou=Topic"), dn("ou=Temp")))

	dir := t.TempDir()
	control := maven.ActiveMQ(t, maven.Options{XML: xml, Debian: true, JVM: []string{"-Djava.security.auth.login.config=" + write(t, dir, "login.config", loginConfig)}})
	c := harness.Start(t, harness.Options{Nodes: 3, Config: harness.Run(t, "config", "import", write(t, dir, "activemq.xml", xml)).Output(t)})
	await(t, c, "ann", "ANN", "orders.eu", "ok")
	c.KillLeader()
	for _, k := range []struct {
		user, password, queue string
		allowed               bool
	}{
		{"ann", "ANN", "orders.eu", true}, {"ann", "ANN", "notices", true}, {"ann", "ANN", "reports", false}, {"ann", "ANN", "other", false},
		{"ann", "BOB", "orders.eu", false}, {"bob", "BOB", "orders.eu", false}, {"eve", "EVE", "orders.eu", false},
	} {
		for name, address := range map[string]string{"ActiveMQ": control.Addresses["stomp"], "ferry": c.Leader().Address} {
			if got := attempt(t, address, k.user, k.password, "/queue/"+k.queue); (got == "ok") != k.allowed {
				t.Errorf("%s: %+v: got %s", name, k, got)
			}
		}
	}
}
