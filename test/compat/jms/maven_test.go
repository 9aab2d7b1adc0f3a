//go:build external

package jms

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
)

var clients = map[string]string{maven.Version6: maven.Client6, maven.Version5: maven.Client5}

func compile(t *testing.T, source string, artifacts ...string) string {
	t.Helper()
	return maven.Compile(t, maven.ClassPath(t, artifacts...), "harness/*.java", source)
}

// play runs the cases of a Scenario, and kills the leader whenever one asks for that.
func play(t *testing.T, cluster *harness.Cluster, classPath, class string, args ...string) {
	t.Helper()
	options := []string{"-Ddirectory=" + t.TempDir(), class, strings.Join(cluster.Addresses(), ",")}
	program := maven.Java(t, classPath, append(options, args...)...)
	for program.Await("step: ") == "kill" {
		cluster.AwaitReady()
		cluster.KillLeader().Start()
		cluster.Leader()
		program.Proceed()
	}
	t.Log(program.Finish())
}

func threeNodes(t *testing.T) *harness.Cluster {
	t.Helper()
	return harness.Start(t, harness.Options{Nodes: 3, Config: `
broker_name = "harbour"
[policies."queue://limited.>"]
max_deliveries = 2
[policies."queue://retry.>"]
max_deliveries = 4
redelivery_delay = "50ms"
`})
}

func TestSuiteWithTodaysClients(t *testing.T) {
	for version, client := range clients {
		t.Run(version, func(t *testing.T) {
			classPath := compile(t, "cases/*.java", client, maven.Quiet)
			address := threeNodes(t).Leader().Address
			t.Log(maven.Java(t, classPath, "Suite", address, address).Finish())
		})
	}
}

// The cases that ferry shares with ActiveMQ are only worth something if ActiveMQ passes them.
func TestSuiteOnTheControlBrokers(t *testing.T) {
	xml := maven.XML(`useJmx="false" schedulerSupport="true"`, `<destinationPolicy><policyMap><policyEntries>
		<policyEntry queue=">" prioritizedMessages="true" expireMessagesPeriod="500"/>
		<policyEntry topic=">" prioritizedMessages="true" expireMessagesPeriod="500"/>
	</policyEntries></policyMap></destinationPolicy>`)
	for name, client := range map[string]string{maven.Version6: maven.Client6, "Debian": maven.Client5} {
		t.Run(name, func(t *testing.T) {
			classPath := compile(t, "cases/*.java", client, maven.Quiet)
			control := maven.ActiveMQ(t, maven.Options{XML: xml, Debian: name == "Debian"})
			t.Log(maven.Java(t, classPath, "-Dshared=true", "Suite", control.Address, control.Addresses["stomp"]).Finish())
		})
	}
}

func TestCrashesHarmNoMessage(t *testing.T) {
	for version, client := range clients {
		t.Run(version, func(t *testing.T) {
			classPath := compile(t, "leaders/Leaders.java", client, maven.Quiet)
			play(t, threeNodes(t), classPath, "Leaders", harness.Start(t, harness.Options{}).Leader().Address)
		})
	}
}

func TestJavaClientsOfOtherProtocols(t *testing.T) {
	classPath := compile(t, "others/Others.java", maven.Client6, maven.Quiet,
		"org.apache.qpid:qpid-jms-client:2.7.0", "org.apache.activemq:activemq-stomp:"+maven.Version6)
	play(t, threeNodes(t), classPath, "Others")
}

func TestOldClients(t *testing.T) {
	cluster := threeNodes(t)
	for release, wire := range map[string]string{"5.4.3": "6", "5.5.1": "7"} {
		t.Run(release, func(t *testing.T) {
			classPath := compile(t, "others/Old.java", "org.apache.activemq:activemq-core:"+release, "org.slf4j:slf4j-nop:1.5.11")
			play(t, cluster, classPath, "Old", wire)
		})
	}
}

func TestSpringBoot(t *testing.T) {
	classPath := compile(t, "frameworks/SpringBoot.java", maven.Client6,
		"org.springframework.boot:spring-boot-starter-activemq:4.2.0", "org.messaginghub:pooled-jms:3.2.6")
	play(t, threeNodes(t), classPath, "SpringBoot")
}

func TestCamel(t *testing.T) {
	classPath := compile(t, "frameworks/Camel.java", maven.Client6, maven.Quiet, "org.apache.camel:camel-core:4.22.3", "org.apache.camel:camel-jms:4.22.3")
	play(t, threeNodes(t), classPath, "Camel")
}

func TestNarayanaOverFerryAndPostgreSQL(t *testing.T) {
	classPath := compile(t, "frameworks/Narayana.java", maven.Client6, maven.Quiet,
		"org.jboss.narayana.jta:narayana-jta:7.3.4.Final", "org.jboss.logging:jboss-logging:3.6.3.Final",
		"jakarta.transaction:jakarta.transaction-api:2.0.1", "org.postgresql:postgresql:42.7.15")
	server, err := databases.New(databases.Postgres, harness.Ports(t, 1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	database, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() })
	if _, err := database.ExecContext(t.Context(), "alter system set max_prepared_transactions = 10"); err != nil {
		t.Fatal(err)
	}
	server.Crash()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	play(t, threeNodes(t), classPath, "Narayana", database.JDBCURL)
}
