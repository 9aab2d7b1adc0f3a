package activemq

import (
	"errors"
	"log/slog"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/transport"
)

func (im *importer) connectors(broker *element) {
	im.brokerName(broker)
	var uris []string
	var largest int64
	var secure, checksClients bool
	for _, connector := range broker.all("transportConnectors", "transportConnector") {
		connector.take("name")
		if u := im.connector(connector); u != nil {
			limit := frameLimit(u)
			uris, largest = append(uris, u.String()), max(largest, limit)
			if limit > config.LargestMessage && limit != noFrameLimit {
				im.skip(connector, "the option maxFrameSize of "+describe(connector, ""), "ferry takes no message over 1 GiB")
			}
			secure = secure || plainScheme(u.Scheme) != u.Scheme
			checksClients = checksClients || strings.Contains(u.RawQuery, "ClientAuth=true")
		} else {
			connector.takeAll()
		}
		if im.flag(connector, "updateClusterClients", false) {
			im.out.table().set("update_cluster_clients", "true")
		}
	}
	if len(uris) > 0 {
		im.out.table().set("listen", config.QuoteList(uris))
	}
	if largest > int64(usualLimits.MaxMessageSize) {
		im.out.table("limits").set("max_message_size", config.Quote(config.FormatSize(min(largest, config.LargestMessage))))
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

// noFrameLimit is ActiveMQ's default. Its heap then sets the limit, and that is 1 GiB as it is shipped.
const noFrameLimit = math.MaxInt64

var usualLimits = broker.DefaultConfig().Limits

var maxFrameSize = regexp.MustCompile(`maxFrameSize=(\d+)`)

// frameLimit returns the size up to which a connector took messages.
func frameLimit(u *url.URL) (size int64) {
	size = noFrameLimit
	if match := maxFrameSize.FindStringSubmatch(u.RawQuery); match != nil {
		size, _ = strconv.ParseInt(match[1], 10, 64) // The listeners' parser has accepted it.
	}
	return size
}

var tuningOptions = strings.Fields("closeAsync trace daemon threadName tcpNoDelay socketBufferSize ioBufferSize backlog reuseAddress")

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
		if what := "the option " + name + " of " + describe(e, ""); slices.Contains(tuningOptions, name[strings.LastIndexByte(name, '.')+1:]) {
			im.needless(e, what, "it tunes Java's sockets and threads")
		} else {
			im.skip(e, what, err.Error())
		}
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
