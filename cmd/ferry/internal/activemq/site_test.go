package activemq

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

const differentialSites = "../../../../test/differential/testdata"

func TestTheDifferentialSitesImportStrictlyAndPrintAsTheyRead(t *testing.T) {
	for _, site := range []string{"Routing", "Policies", "Plugins"} {
		result, loaded := importAndLoad(t, filepath.Join(differentialSites, site+".xml"), nil)
		if result.Differences > 0 {
			t.Errorf("%s:\n%s", site, result.Report)
		}
		printed := loaded.String()
		again, err := (&config.Sources{File: write(t, "again.toml", printed[strings.Index(printed, "\n[policies."):strings.Index(printed+"\n[groups.", "\n[groups.")])}).Read()
		if err != nil {
			t.Fatal(err)
		}
		before, after := &loaded.Broker, &again.Broker
		if !reflect.DeepEqual(before.Policies, after.Policies) || !reflect.DeepEqual(before.Routing.Forwards, after.Routing.Forwards) ||
			!reflect.DeepEqual(before.Routing.VirtualTopics, after.Routing.VirtualTopics) {
			t.Errorf("%s reads differently when printed:\n%s", site, printed)
		}
	}
}

func TestWhatWouldChangeMeaningIsNamed(t *testing.T) {
	composite := func(from, to string) string {
		return `<compositeQueue name="` + from + `"><forwardTo><queue physicalName="` + to + `"/></forwardTo></compositeQueue>`
	}
	for inside, want := range map[string]string{
		`<plugins><bean class="com.example.Audit"/></plugins>`: "com.example.Audit",
		`<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>` + composite("a", "b") + composite("b", "a") +
			`</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`: "in a circle",
		`<destinationPolicy><policyMap><policyEntries><policyEntry queue=">" expireMessagesPeriod="0"/></policyEntries></policyMap></destinationPolicy>`:                 "messages expire",
		`<plugins><simpleAuthenticationPlugin><users><authenticationUser username="a" password="#{environment.SECRET}"/></users></simpleAuthenticationPlugin></plugins>`: "only Spring",
		`<plugins><simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousUser="guest"/></plugins>`:                                                           "is called anonymous",
		`<systemUsage><systemUsage><storeUsage><storeUsage percentLimit="10"/></storeUsage></systemUsage></systemUsage>`:                                                 "free_space_reserve",
		`<networkConnectors><networkConnector uri="static:(tcp://b:1)"/></networkConnectors>`:                                                                            "left it stranded",
		replaying("orders") + `<networkConnectors><networkConnector uri="static:(tcp://b:1)"/></networkConnectors>`:                                                      "left it stranded",
		replaying("&gt;") + `<networkConnectors><networkConnector uri="static:(tcp://b:1)" staticBridge="true"/></networkConnectors>`:                                    "carried nothing",
	} {
		result, _ := importAndLoad(t, write(t, "activemq.xml", "<broker>"+inside+"</broker>"), nil)
		if result.Differences != 1 || !strings.Contains(result.Report, want) {
			t.Errorf("%s gives %d differences:\n%s", inside, result.Differences, result.Report)
		}
	}
}

func replaying(queue string) string {
	return `<destinationPolicy><policyMap><policyEntries><policyEntry queue="` + queue + `"><networkBridgeFilterFactory>
		<conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/></networkBridgeFilterFactory></policyEntry></policyEntries></policyMap></destinationPolicy>`
}

func TestWhatIsEasilyOverlookedIsCarried(t *testing.T) {
	const users = `<simpleAuthenticationPlugin><users><authenticationUser username="a" password="p" groups="g"/></users></simpleAuthenticationPlugin>`
	for inside, want := range map[string]string{
		replaying("&gt;") + `<networkConnectors><networkConnector uri="static:(tcp://b:1)" useVirtualDestSubs="true"/></networkConnectors>`: "decrease_network_consumer_priority = false\nuse_virtual_dest_subs = true",
		`<transportConnectors><transportConnector uri="tcp://localhost:1?wireFormat.maxFrameSize=104857600"/></transportConnectors>`:        `max_message_size = "100 MiB"`,
		`<transportConnectors><transportConnector uri="tcp://localhost:${PORT:1}"/></transportConnectors>`:                                  "${PORT} is in no property file",
		`<plugins>` + users + `<authorizationPlugin><map><authorizationMap><authorizationEntries><authorizationEntry read="g">
			<destination><queue physicalName="one"/></destination></authorizationEntry></authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`: `read = ["queue://one"]`,
	} {
		result, _ := importAndLoad(t, write(t, "activemq.xml", "<broker>"+inside+"</broker>"), nil)
		if result.Differences != 0 || !strings.Contains(result.Config, want) {
			t.Errorf("%s gives %d differences, and should have %s:\n%s", inside, result.Differences, want, result.Config)
		}
	}
}
