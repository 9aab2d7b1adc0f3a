package activemq

import (
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// unfitInName is what ActiveMQ replaces in a broker's name.
var unfitInName = regexp.MustCompile(`[^a-zA-Z0-9._:-]`)

func (im *importer) brokerName(broker *element) {
	if name := strings.TrimSpace(im.value(broker, "brokerName")); name != "" {
		im.out.table().set("broker_name", config.Quote(unfitInName.ReplaceAllString(name, "_")))
	}
}
