//go:build external

// Package alike_test runs the same STOMP, AMQP and MQTT clients against ferry and a real ActiveMQ.
package alike_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
)

const connectors = `<transportConnectors>
<transportConnector uri="tcp://127.0.0.1:1"/><transportConnector uri="stomp://127.0.0.1:2"/>
<transportConnector uri="amqp://127.0.0.1:3"/><transportConnector uri="mqtt://127.0.0.1:4"/>
</transportConnectors>`

func TestClientsSeeWhatTheySeeOfActiveMQ(t *testing.T) {
	classPath := maven.Compile(t, maven.ClassPath(t, maven.Client6, maven.Quiet,
		"org.apache.activemq:activemq-stomp:"+maven.Version6, "org.apache.qpid:qpid-jms-client:2.7.0",
		"org.fusesource.mqtt-client:mqtt-client:1.16"), "testdata/*.java")
	observe := func(addresses ...string) []string {
		output := maven.Java(t, classPath, append([]string{"Clients"}, addresses...)...).Finish()
		return slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "saw ") })
	}
	control := maven.ActiveMQ(t, maven.Options{
		XML:       maven.XML(`schedulerSupport="true"`, connectors),
		Artifacts: []string{"com.thoughtworks.xstream:xstream:1.4.21", "org.codehaus.jettison:jettison:1.5.4"},
	})
	want := observe(control.Address, control.Addresses["stomp"], control.Addresses["amqp"], control.Addresses["mqtt"])
	control.Kill()

	address := stomptest.Serve(t, solo.Start(t).Broker, nil).Addresses()[0]
	got := observe(address, address, address, address)
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%d observations of ferry and %d of ActiveMQ", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("ferry:    %s\nActiveMQ: %s", got[i], want[i])
		}
	}
}
