package activemq

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// FuzzImport checks that whatever is imported is TOML.
func FuzzImport(f *testing.F) {
	for _, site := range []string{"Routing", "Policies"} {
		text, err := os.ReadFile(filepath.Join(differentialSites, site+".xml"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(`<broker brokerName="${name:a}">` + replaying("&gt;") + `<networkConnectors><networkConnector uri="static:(tcp://b:1)" duplex="true"/></networkConnectors>
		<transportConnectors><transportConnector uri="auto+nio://localhost:1?maximumConnections=9"/></transportConnectors></broker>`)
	path := filepath.Join(f.TempDir(), "activemq.xml")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "location") {
			t.Skip("it may name any file of this machine")
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if result, err := Import(path, nil); err == nil {
			if err := toml.Unmarshal([]byte(result.Config), new(map[string]any)); err != nil {
				t.Errorf("%v in:\n%s", err, result.Config)
			}
		}
	})
}
