package transport

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/testcert"
)

func TestConnectorURIs(t *testing.T) {
	pair := testcert.NewAuthority(t).Issue("broker")
	for text, want := range map[string]string{
		"127.0.0.1:1":                    "tcp://127.0.0.1:1",
		":1":                             "tcp://public:1",
		"[::1]:1":                        "tcp://[::1]:1",
		"nio://0.0.0.0:1":                "tcp://public:1",
		"auto+nio+ssl://0.0.0.0:1":       "ssl://public:1",
		"stomp+nio://localhost:1":        "stomp://localhost:1",
		"mqtt+ssl://0.0.0.0:1":           "mqtt+ssl://public:1",
		"amqps://0.0.0.0:1":              "amqp+ssl://public:1",
		"ws://0.0.0.0:1/path":            "ws://public:1",
		"WSS://0.0.0.0:1":                "wss://public:1",
		"auto://:1?auto.protocols=stomp": "stomp://public:1",
	} {
		server, err := New(Config{Listen: []string{text}, TLS: TLS{Cert: pair.CertFile, Key: pair.KeyFile}})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := server.ClientURLs("public"); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestConnectorOptions(t *testing.T) {
	var log bytes.Buffer
	server, err := New(Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Listen: []string{
		"auto://127.0.0.1:1?maximumConnections=7&amp;wireFormat.maxFrameSize=4096&transport.defaultHeartBeat=5000,0" +
			"&wireFormat.maxInactivityDuration=0&transport.frobnicate=secret",
	}})
	if err != nil {
		t.Fatal(err)
	}
	c := server.connectors[0]
	if c.maxConnections != 7 || c.options.MaxFrameSize != 4096 || c.options.DefaultHeartBeat[0] != 5*time.Second {
		t.Errorf("got %+v", c)
	}
	if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "transport.frobnicate") || strings.Contains(text, "secret") {
		t.Errorf("the log is %q", text)
	}
}

func TestBadSettingsAreExplained(t *testing.T) {
	listen := func(values ...string) Config { return Config{Listen: values} }
	for cause, config := range map[string]Config{
		"no address":         {},
		"HOST:PORT":          listen("61616"),
		"65535":              listen("127.0.0.1:70000"),
		`"udp"`:              listen("udp://127.0.0.1:1"),
		"certificate and":    listen("stomp+ssl://127.0.0.1:1"),
		"maximumConnections": listen("tcp://127.0.0.1:1?maximumConnections=many"),
		"ssl or wss":         listen("tcp://127.0.0.1:1?needClientAuth=true"),
		"taken":              listen("127.0.0.1:1", "ws://0.0.0.0:1"),
		"key file":           {TLS: TLS{Cert: "cert.pem"}},
		"missing.pem":        {TLS: TLS{Cert: "missing.pem", Key: "missing.pem"}},
		"client CA":          {TLS: TLS{ClientAuth: "need"}},
		"allowed origin":     {AllowedOrigins: []string{"https://example.com/page"}},
		"negative":           {MaxConnections: -1},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestOrigins(t *testing.T) {
	allowed, err := parseOrigins([]string{"https://Shop.example.com/", "https://*.example.org", "localhost:*", "http://[::1]:80"})
	if err != nil {
		t.Fatal(err)
	}
	for origin, want := range map[string]bool{
		"https://shop.example.com": true, "http://shop.example.com": false, "https://shop.example.com.example.net": false,
		"https://a.b.example.org": true, "https://example.org": false, "https://example.net/.example.org": false,
		"http://localhost:3000": true, "http://[::1]:80": true, "null": false, "": false,
	} {
		if allowed.allow(origin) != want {
			t.Errorf("%q: want %t", origin, want)
		}
	}
}

func TestComplaintsAboutClientsAreThrottled(t *testing.T) {
	var b budget
	now, passed := time.Now(), 0
	for range 100 {
		if _, ok := b.spend(now); ok {
			passed++
		}
	}
	if dropped, ok := b.spend(now.Add(time.Second)); passed != maxRecordsPerSecond || !ok || dropped != 100-passed {
		t.Fatalf("%d passed, then %d were said to be dropped", passed, dropped)
	}
}
