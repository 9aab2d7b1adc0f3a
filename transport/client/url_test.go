package client

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func parse(text string) (failover, error) {
	return parseURL(text, &Options{Logger: slog.New(slog.DiscardHandler)})
}

func TestURLForms(t *testing.T) {
	for text, want := range map[string]string{
		"a:1,b:2": "[{a:1 false} {b:2 false}]",
		"failover:(tcp://a:1, nio://b:2?keepAlive=true,stomp+ssl://[::1]:3)": "[{a:1 false} {b:2 false} {[::1]:3 true}]",
		"failover://(stomp://a)":       "[{a:61616 false}]",
		"failover:tcp://a:1,ssl://b:2": "[{a:1 false} {b:2 true}]",
	} {
		f, err := parse(text + "?randomize=false&jms.prefetchPolicy.all=1")
		if got := fmt.Sprint(f.addresses); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestURLOptions(t *testing.T) {
	f, err := parse("failover:(a:1)?initialReconnectDelay=100&maxReconnectDelay=300&maxReconnectAttempts=5&timeout=3000")
	if err != nil || f.attempts != 5 || f.startupAttempts != 5 || f.timeout != 3*time.Second {
		t.Fatalf("got %+v, %v", f, err)
	}
	var pause time.Duration
	for _, want := range []time.Duration{100, 200, 300, 300} {
		if pause = f.pause(pause); pause != want*time.Millisecond {
			t.Fatalf("paused %s, want %d ms", pause, want)
		}
	}
}

func TestBadURLsAreExplained(t *testing.T) {
	for text, cause := range map[string]string{
		"":                          "HOST:PORT",
		"failover:(tcp://a:1":       "failover:(",
		"failover:(tcp://a:1,)":     "HOST:PORT",
		"tcp://a:port":              "HOST:PORT",
		"amqp://a:1":                `"amqp"`,
		"a:1?timeout=soon":          "timeout",
		"a:1?randomize=maybe":       "randomize",
		"tcp://ann:hunter2@a:61616": "password",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
