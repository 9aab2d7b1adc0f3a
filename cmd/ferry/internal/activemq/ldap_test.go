package activemq

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnLDAPAuthorizationMapAsABeanGivesTheFilesUsersTheirRights(t *testing.T) {
	result, loaded := importAndLoad(t, write(t, "activemq.xml", `<beans><broker><plugins>
		<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="pw" groups="shop"/></users></simpleAuthenticationPlugin>
		<authorizationPlugin><map><bean class="org.apache.activemq.security.LDAPAuthorizationMap">
			<property name="connectionURL" value="ldap://localhost:389/dc=example"/>
			<property name="connectionPassword" value="secret"/>
			<property name="queueSearchMatchingFormat" value="cn={0},ou=Queue"/>
			<property name="topicSearchMatchingFormat" value="ou=all,cn={0}"/>
			<property name="writeAttribute" value="member"/>
			<property name="frobnicate" value="true"/>
		</bean></map></authorizationPlugin></plugins></broker></beans>`), nil)
	l := loaded.Access.LDAP
	if l.QueueBase != "ou=Queue,dc=example" || l.TopicBase != "" || l.MemberAttribute != "uniqueMember" || l.BindPassword != "secret" ||
		!slices.Equal(loaded.Access.Accounts[0].Groups, []string{"shop"}) {
		t.Errorf("the config is:\n%s", result.Config)
	}
	for _, difference := range []string{"topicSearchMatchingFormat", "writeAttribute", "frobnicate", "temporary destinations"} {
		if !strings.Contains(result.Report, difference) {
			t.Errorf("the report does not mention %s:\n%s", difference, result.Report)
		}
	}
}

func TestLDAPUsersMayDoEverythingWhereActiveMQCheckedNoRights(t *testing.T) {
	path := write(t, "activemq.xml", `<beans><broker><plugins><jaasAuthenticationPlugin configuration="ad"/></plugins></broker></beans>`)
	module := `ad { org.apache.activemq.jaas.LDAPLoginModule required connectionURL="ldap://a:636 ldap://b:636" connectionProtocol=ssl
		userBase="ou=people" userSearchMatching="(sAMAccountName={0})" userSearchSubtree=true userRoleName=memberOf referral=follow; };`
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "login.config"), []byte(module), 0o600); err != nil {
		t.Fatal(err)
	}
	result, loaded := importAndLoad(t, path, nil)
	l := loaded.Access.LDAP
	if !slices.Equal(l.URLs, []string{"ldaps://a:636", "ldaps://b:636"}) || l.UserFilter != "(sAMAccountName={user})" || l.UserGroupAttribute != "memberOf" ||
		len(l.DefaultGroups) != 1 || len(loaded.Access.Groups[l.DefaultGroups[0]].Write) == 0 || !strings.Contains(result.Report, "referral") {
		t.Errorf("the config is:\n%s", result.Config)
	}
}
