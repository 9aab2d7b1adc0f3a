package activemq

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// keyStores puts the broker's Java stores in the place of the PEM files that earlier steps have asked for.
func (im *importer) keyStores(broker *element) {
	tls := im.out.table("tls")
	if tls.values["cert"] == "" {
		return
	}
	context := cmp.Or(broker.first("sslContext", "sslContext"), broker.first("sslContext"))
	// Without an <sslContext>, ActiveMQ takes the JVM's properties, which can be given with --set.
	option := func(name string) string {
		if context.peek(name) != "" {
			return im.value(context, name)
		}
		return im.properties["javax.net.ssl."+name]
	}
	carry := func(name, key string, replaced ...string) bool {
		path, password, kind := option(name), option(name+"Password"), strings.ToUpper(option(name+"Type"))
		if !slices.Contains([]string{"", "JKS", "PKCS12"}, kind) {
			im.skip(cmp.Or(context, broker), "the "+name+" of type "+kind, "ferry reads JKS and PKCS12")
			return false
		}
		if path != "" {
			tls.keys = slices.DeleteFunc(tls.keys, func(k string) bool { return slices.Contains(replaced, k) })
			tls.set(key, config.Quote(im.locate(path)))
			tls.set(key+"_password", config.Quote(password))
		}
		return path != ""
	}
	hasKeys, hasTrust := carry("keyStore", "key_store", "cert", "key"), tls.values["client_ca"] == ""
	if password := option("keyStoreKeyPassword"); hasKeys && password != "" {
		tls.set("key_password", config.Quote(password))
	}
	if carry("trustStore", "trust_store", "client_ca") {
		hasTrust = true
		tls.set("client_auth", `"none"`) // Each listener's own needClientAuth or wantClientAuth then decides, as it did.
	}
	if hasKeys && hasTrust {
		im.toDo = slices.DeleteFunc(im.toDo, func(text string) bool { return strings.HasPrefix(text, "export the key store") })
	}
	for _, name := range []string{"protocol", "provider", "keyStoreAlgorithm", "trustStoreAlgorithm", "secureRandomAlgorithm"} {
		if context.take(name) != "" {
			im.needless(context, describe(context, name), "ferry speaks TLS 1.2 and 1.3, with Go's own implementation")
		}
	}
}
