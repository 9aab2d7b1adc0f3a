package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

func adminClient(n *harness.Node) *api.Client {
	return api.NewClient(api.Options{Addresses: []string{n.AdminAddress}})
}

// adminSend stores a message through a node's admin port. Properties are names and values in turn.
func adminSend(t *testing.T, n *harness.Node, destination, body string, priority int64, properties ...any) {
	t.Helper()
	m := api.Send{Priority: &priority, Content: api.Content{Destination: destination, Body: body, Properties: map[string]any{}}}
	for pair := range slices.Chunk(properties, 2) {
		m.Properties[pair[0].(string)] = pair[1]
	}
	if _, err := adminClient(n).Send(t.Context(), m); err != nil {
		t.Fatal(err)
	}
}

// adminJSON runs a command with --json.
func adminJSON[T any](t *testing.T, c *harness.Cluster, args ...string) (value T) {
	t.Helper()
	output := c.Ferry(append(args, "--json")...)
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		t.Fatalf("%v printed %q: %v", args, output, err)
	}
	return value
}

// adminBodies returns the bodies that a command lists, between spaces.
func adminBodies(t *testing.T, c *harness.Cluster, args ...string) string {
	t.Helper()
	var bodies []string
	for _, m := range adminJSON[[]api.Message](t, c, args...) {
		bodies = append(bodies, m.Body)
	}
	return strings.Join(bodies, " ")
}

func adminLacks(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	return nil
}

func adminExpect(t *testing.T, text string, wanted ...string) {
	t.Helper()
	if err := adminLacks(text, wanted...); err != nil {
		t.Fatal(err)
	}
}

func adminEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// adminAwait repeats a command until its output holds all that is wanted.
func adminAwait(t *testing.T, c *harness.Cluster, args []string, wanted ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		result := c.Try(args...)
		return errors.Join(result.Err, adminLacks(result.Stdout, wanted...))
	})
}

func adminRefused(t *testing.T, result harness.Result, wanted ...string) {
	t.Helper()
	if result.Err == nil {
		t.Fatalf("the command succeeded, printing %q", result.Stdout)
	}
	adminExpect(t, result.Stderr, wanted...)
}

// adminHTTP makes a plain request. Headers are names and values in turn.
func adminHTTP(t *testing.T, n *harness.Node, method, path, body string, headers ...string) (status int, header http.Header, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+n.AdminAddress+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(answer)
}

func adminDial(t *testing.T, url, clientID string) *client.Client {
	t.Helper()
	conn, err := client.Dial(t.Context(), url, client.Options{ClientID: clientID, Timeout: harness.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

// adminConsume subscribes on a connection of its own, which does not come back once it is lost.
func adminConsume(t *testing.T, c *harness.Cluster, clientID, destination string, headers ...client.Header) *client.Subscription {
	t.Helper()
	subscription, err := adminDial(t, "failover:(tcp://"+c.Leader().Address+")?maxReconnectAttempts=0", clientID).Subscribe(t.Context(), destination, headers...)
	if err != nil {
		t.Fatal(err)
	}
	return subscription
}

func adminNext(t *testing.T, subscription *client.Subscription) *client.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	m, err := subscription.Receive(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// adminLoad sends the numbers from 1 to a queue, each until it is confirmed, through any change of leader.
type adminLoad struct {
	confirmed atomic.Int64
	stop      func()
}

const adminLoadQueue = "load"

func adminStartLoad(t *testing.T, c *harness.Cluster) *adminLoad {
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	load, conn := &adminLoad{stop: func() { cancel(); sender.Wait() }}, adminDial(t, c.FailoverURL(), "")
	t.Cleanup(load.stop)
	sender.Go(func() {
		for number := int64(1); ; number++ {
			if err := conn.Send(ctx, adminLoadQueue, strconv.AppendInt(nil, number, 10)); err != nil {
				if ctx.Err() == nil {
					t.Errorf("send %d: %v", number, err)
				}
				return
			}
			load.confirmed.Store(number)
		}
	})
	load.awaitProgress(t)
	return load
}

func (l *adminLoad) awaitProgress(t *testing.T) {
	t.Helper()
	want := l.confirmed.Load() + 20
	harness.Eventually(t, func() error {
		if got := l.confirmed.Load(); got < want {
			return fmt.Errorf("only %d of %d sends are confirmed", got, want)
		}
		return nil
	})
}

// adminExpectNumbers checks that the load's queue holds 1, 2, 3 and so on, at least up to least.
func adminExpectNumbers(t *testing.T, c *harness.Cluster, least int64) {
	t.Helper()
	numbers := strings.Fields(adminBodies(t, c, "browse", adminLoadQueue, "--limit", "10000000"))
	for i, number := range numbers {
		adminEqual(t, number, strconv.Itoa(i+1))
	}
	if int64(len(numbers)) < least {
		t.Fatalf("%d messages were confirmed, and %d are there", least, len(numbers))
	}
}

// adminExpectAgreement waits until that many nodes are at one index, and checks that they hold one state.
func adminExpectAgreement(t *testing.T, c *harness.Cluster, nodes int) {
	t.Helper()
	harness.Eventually(t, func() error {
		digests := adminJSON[[]api.Digest](t, c, "node", "digest")
		if len(digests) != nodes || slices.ContainsFunc(digests, func(d api.Digest) bool { return d.Sum != digests[0].Sum || d.Sum == "" }) {
			return fmt.Errorf("the digests are %v", digests)
		}
		return nil
	})
}
