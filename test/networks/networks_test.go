//go:build external

package networks

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/testcert"
)

const logins = `<plugins><simpleAuthenticationPlugin><users>
  <authenticationUser username="app" password="secret" groups="all"/>
</users></simpleAuthenticationPlugin></plugins>`

const virtualConsumers = "[plugins]\nvirtual_consumers = true\n"

func users() string {
	return fmt.Sprintf("[users.app]\npassword_hash = %q\nread = \">\"\nwrite = \">\"\nadmin = \">\"\n", harness.Hash("secret"))
}

func startFerry(t *testing.T, nodes int, config string) *harness.Cluster {
	t.Helper()
	return harness.Start(t, harness.Options{Nodes: nodes, Config: config + virtualConsumers + users(), Env: []string{"FERRY_USER=app", "FERRY_PASSWORD=secret", "FERRY_FROM_PASSWORD=secret", "FERRY_TO_PASSWORD=secret"}})
}

func classPath(t *testing.T) string {
	t.Helper()
	return maven.Compile(t, maven.ClassPath(t, maven.Client6, maven.Quiet, "org.apache.activemq:activemq-kahadb-store:"+maven.Version6), "testdata/*.java")
}

// connector is ActiveMQ's bridge for the destinations under a prefix.
func connector(prefix, url string, duplex bool) string {
	return fmt.Sprintf(`<networkConnector name="%[1]s" uri="%[2]s" duplex="%[3]t" userName="app" password="secret" syncDurableSubs="%[3]t" useVirtualDestSubs="true">
  <dynamicallyIncludedDestinations>
    <queue physicalName="%[1]s.>"/><topic physicalName="%[1]s.>"/><queue physicalName="Consumer.*.VirtualTopic.%[1]s.>"/>
    <topic physicalName="VirtualTopic.drawn.%[1]s.>"/>
  </dynamicallyIncludedDestinations>
</networkConnector>`, prefix, url, duplex)
}

// table is the same for ferry.
func table(prefix, url string, duplex bool) string {
	return fmt.Sprintf(`[bridges.%[1]s]
url = %[2]q
duplex = %[3]t
user = "app"
password = "secret"
included = ["%[1]s.>", "topic://%[1]s.>", "Consumer.*.VirtualTopic.%[1]s.>", "topic://VirtualTopic.drawn.%[1]s.>"]
use_virtual_dest_subs = true
`, prefix, url, duplex)
}

func pairing(prefix, from, to string, duplex bool) string {
	return fmt.Sprintf("%s|%s|%s|%t", prefix, from, to, duplex)
}

func awaitBridges(t *testing.T, c *harness.Cluster, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if list := c.Try("bridge", "list"); len(regexp.MustCompile(`(?m) (in|out|both) +up `).FindAllString(list.Stdout, -1)) != want {
			return fmt.Errorf("want %d bridges up: %s%s", want, list.Stdout, list.Stderr)
		}
		return nil
	})
}

func TestBridgesWithActiveMQ(t *testing.T) {
	for name, debian := range map[string]bool{"5.17": true, "6": false} {
		t.Run(name, func(t *testing.T) {
			authority := testcert.NewAuthority(t)
			own, trust := authority.Issue("ferry"), filepath.Join(t.TempDir(), "trust.p12")
			keytool := exec.CommandContext(t.Context(), "keytool", "-importcert", "-noprompt", "-file", authority.CertFile, "-keystore", trust, "-storepass", "secret")
			if output, err := keytool.CombinedOutput(); err != nil {
				t.Fatal(err, string(output))
			}
			tls := fmt.Sprintf("[tls]\ncert = %q\nkey = %q\n", own.CertFile, own.KeyFile)
			ferry, plugins := startFerry(t, 3, tls), ""
			if debian { // The plug-in needs activemq-jaas, which only that one has.
				plugins = logins
			}
			nodes := "tcp://" + strings.Join(ferry.Addresses(), ",tcp://")
			old := maven.ActiveMQ(t, maven.Options{
				Debian: debian, JVM: []string{"-Djavax.net.ssl.trustStore=" + trust, "-Djavax.net.ssl.trustStorePassword=secret"},
				XML: maven.XML(`brokerName="old" useJmx="false" useVirtualDestSubs="true"`, `<destinationPolicy><policyMap><policyEntries><policyEntry queue=">">
  <networkBridgeFilterFactory><conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/></networkBridgeFilterFactory>
</policyEntry></policyEntries></policyMap></destinationPolicy><networkConnectors>`+
					connector("dials", "static:(failover:("+nodes+"))", false)+
					connector("dialsDuplex", "masterslave:("+strings.ReplaceAll(nodes, "tcp:", "ssl:")+")", true)+"</networkConnectors>"+plugins),
			})
			address := "tcp://" + old.Address
			ferry.WriteConfig(tls + virtualConsumers + users() + table("dialled", "static:("+address+")", false) + table("dialledDuplex", "masterslave:(tcp://"+harness.Address(t)+","+address+")", true))
			awaitBridges(t, ferry, 4)
			// All four have to find the next leader.
			ferry.KillLeader()
			awaitBridges(t, ferry, 4)
			t.Log(maven.Java(t, classPath(t), "Cases",
				pairing("dials", address, ferry.FailoverURL(), false), pairing("dialsDuplex", address, ferry.FailoverURL(), true),
				pairing("dialled", ferry.FailoverURL(), address, false), pairing("dialledDuplex", ferry.FailoverURL(), address, true)).Finish())
			expectLines(t, ferry.Ferry("status"), `dialledDuplex +old +both +up `)

			old.Kill()
			harness.Eventually(t, func() error {
				if why := ferry.Try("why", "dialled.out.queue"); !strings.Contains(why.Stdout, `bridge "dialled" with old is down`) {
					return fmt.Errorf("got %s%s", why.Stdout, why.Stderr)
				}
				return nil
			})
		})
	}
}

func TestBridgesBetweenFerries(t *testing.T) {
	authority := testcert.NewAuthority(t)
	own := authority.Issue("ferry")
	far := startFerry(t, 1, fmt.Sprintf("[tls]\ncert = %q\nkey = %q\n", own.CertFile, own.KeyFile))
	near := startFerry(t, 1, table("plain", "static:(tcp://"+far.Nodes[0].Address+")", false)+
		table("secure", "static:(ssl://"+far.Nodes[0].Address+")", true)+fmt.Sprintf("ca = %q\n", authority.CertFile))
	awaitBridges(t, far, 2)
	t.Log(maven.Java(t, classPath(t), "Cases",
		pairing("plain", near.FailoverURL(), far.FailoverURL(), false), pairing("secure", near.FailoverURL(), far.FailoverURL(), true)).Finish())
}

func TestAWholeSiteMovesAndMovesBack(t *testing.T) {
	old := maven.ActiveMQ(t, maven.Options{XML: maven.XML(`brokerName="old" useJmx="false" schedulerSupport="true"`, "")})
	address := "tcp://" + old.Address
	ferry := startFerry(t, 1, "")
	site := maven.Java(t, classPath(t), "Site", address, "tcp://"+ferry.Nodes[0].Address, t.TempDir())
	migrate := func(way string, args ...string) string {
		return ferry.Ferry(append([]string{"migrate", "--" + way, address, "--" + way + "-user", "app"}, args...)...)
	}
	const subscription, other = "subscription://prices-consumer/all", "subscription://rates-consumer/all"

	site.Await("step begin")
	expectLines(t, migrate("from", "--dry-run"), "cannot be switched off", "Applications are connected.*orders-producer", "Other brokers have bridges.*branch", `scheduled jobs\) +2 `)
	ferry.WriteConfig(users() + fmt.Sprintf("[bridges.old]\nurl = %q\nduplex = true\nnetwork_ttl = 2\nuser = \"app\"\npassword = \"secret\"\n", address))
	awaitBridges(t, ferry, 1)
	ferry.Try("migrate", "--from", address, "--from-user", "app", "--create-only")
	expectLines(t, ferry.Ferry("list", "destinations"), "Consumer.mail.VirtualTopic.events")
	if refused := ferry.Try("migrate", "--from", address, "--from-user", "app", subscription); refused.Err == nil || !strings.Contains(refused.Stdout, "in use") {
		t.Errorf("a subscription in use: %+v", refused)
	}
	site.Proceed()

	site.Await("step move the subscriptions")
	migrate("from", subscription, other)
	site.Proceed()

	site.Await("step finish")
	migrate("from")
	expectLines(t, migrate("from", "--dry-run"), "ActiveMQ can be switched off")
	site.Proceed()

	site.Await("step move the subscriptions back")
	migrate("to", subscription, other)
	site.Proceed()

	site.Await("step finish the way back")
	if moved := migrate("to"); strings.Contains(moved, "consumers are still at ferry") {
		t.Errorf("the bridge was taken for an application:\n%s", moved)
	}
	expectLines(t, migrate("to", "--dry-run"), "ferry can be switched off")
	site.Proceed()
	t.Log(site.Finish())
	// It drops most duplicates, but not all.
	if again := regexp.MustCompile(`TopicStorePrefetch\(\w+-consumer,.*duplicate.*`).FindString(old.Log()); again != "" {
		t.Errorf("a subscription at ActiveMQ was sent a message again: %s", again)
	}
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
	}
}
