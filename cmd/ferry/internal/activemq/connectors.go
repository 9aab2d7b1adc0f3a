package activemq

import (
	"errors"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/transport"
)

func (im *importer) connectors(broker *element) {
	im.brokerName(broker)
	var uris []string
	var secure, checksClients bool
	for _, connector := range broker.all("transportConnectors", "transportConnector") {
		connector.take("name")
		if u := im.connector(connector); u != nil {
			uris = append(uris, u.String())
			secure = secure || plainScheme(u.Scheme) != u.Scheme
			checksClients = checksClients || strings.Contains(u.RawQuery, "ClientAuth=true")
		} else {
			connector.takeAll()
		}
		if isTrue(connector.take("updateClusterClients")) {
			im.out.table().set("update_cluster_clients", "true")
		}
	}
	if len(uris) > 0 {
		im.out.table().set("listen", config.QuoteList(uris))
	}
	im.toDo = append(im.toDo, `to listen beyond loopback, set cluster_secret_file to a file from "ferry secret"; for a cluster, also set id, cluster and join`)
	if secure {
		im.out.table("tls").set("cert", `"cert.pem"`)
		im.out.table("tls").set("key", `"key.pem"`)
		im.toDo = append(im.toDo, "export the key store to cert.pem and key.pem, and any trust store to client-ca.pem, beside the config")
	}
	if checksClients {
		im.out.table("tls").set("client_ca", `"client-ca.pem"`)
	}
}

// connector returns the URI with the options that ferry knows, or nil if ferry cannot listen there.
func (im *importer) connector(e *element) *url.URL {
	text := im.value(e, "uri")
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil {
		im.skip(e, describe(e, ""), "its URI cannot be read")
		return nil
	}
	if _, _, err := net.SplitHostPort(u.Host); err != nil || tryListener(u.Scheme, "") != nil {
		im.skip(e, describe(e, ""), "ferry cannot listen on "+u.Scheme+"://"+u.Host)
		return nil
	}
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		err := tryListener(u.Scheme, option)
		if isTLSOption := strings.HasSuffix(name, "ClientAuth") && plainScheme(u.Scheme) != u.Scheme; err == nil || isTLSOption {
			return false
		}
		im.skip(e, "the option "+name+" of "+describe(e, ""), err.Error())
		return true
	}), "&")
	return u
}

// tryListener asks the listeners' own parser, leaving TLS out because there is no certificate yet.
func tryListener(scheme, option string) error {
	var warnings strings.Builder
	_, err := transport.New(transport.Config{
		Listen: []string{plainScheme(scheme) + "://127.0.0.1:0?" + option},
		Logger: slog.New(slog.NewTextHandler(&warnings, nil)),
	})
	switch {
	case err != nil:
		return errors.New("ferry does not accept its value")
	case warnings.Len() > 0:
		return errors.New("ferry has no such option")
	}
	return nil
}

func plainScheme(scheme string) string {
	return strings.NewReplacer("ssl", "tcp", "wss", "ws").Replace(scheme)
}
