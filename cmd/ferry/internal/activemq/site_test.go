package activemq

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

func TestTheDifferentialSitesImportStrictlyAndPrintAsTheyRead(t *testing.T) {
	for _, site := range []string{"Routing", "Policies", "Plugins"} {
		result, loaded := importAndLoad(t, filepath.Join("../../../../test/differential/testdata", site+".xml"), nil)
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
		`<destinationPolicy><policyMap><policyEntries><policyEntry queue=">" expireMessagesPeriod="0"/></policyEntries></policyMap></destinationPolicy>`: "messages expire",
	} {
		result, _ := importAndLoad(t, write(t, "activemq.xml", "<broker>"+inside+"</broker>"), nil)
		if result.Differences != 1 || !strings.Contains(result.Report, want) {
			t.Errorf("%s gives %d differences:\n%s", inside, result.Differences, result.Report)
		}
	}
}
