package activemq

import (
	"strings"
	"testing"
)

func TestAnUnsetPlaceholderIsADifferenceWhereverItStands(t *testing.T) {
	for _, inside := range []string{
		`<systemUsage><systemUsage sendFailIfNoSpace="${unset}"/></systemUsage>`,
		`<transportConnectors><transportConnector uri="tcp://localhost:1" updateClusterClients="${unset}"/></transportConnectors>`,
		`<plugins><simpleAuthenticationPlugin anonymousAccessAllowed="${unset}"/></plugins>`,
	} {
		result, _ := importAndLoad(t, write(t, "activemq.xml", "<broker>"+inside+"</broker>"), nil)
		if result.Differences != 1 || !strings.Contains(result.Report, "${unset} is not known") {
			t.Errorf("%s gives %d differences:\n%s", inside, result.Differences, result.Report)
		}
	}
}

func TestWhatFerryDoesNotNeedIsNoDifference(t *testing.T) {
	result, _ := importAndLoad(t, write(t, "activemq.xml", `<broker useJmx="true" dataDirectory="${activemq.data}"/>`), nil)
	if result.Differences != 0 || !strings.Contains(result.Report, "useJmx") {
		t.Errorf("got %d differences:\n%s", result.Differences, result.Report)
	}
}
