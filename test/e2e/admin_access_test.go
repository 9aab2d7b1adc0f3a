package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func adminUsers() string {
	return fmt.Sprintf(`
[users.root]
password_hash = %[1]q
read = [">"]
write = [">"]
admin = [">"]
[users.shop]
password_hash = %[1]q
read = ["queue://shop.>"]
write = ["queue://shop.>"]
admin = ["queue://shop.>"]
[users.reader]
password_hash = %[1]q
read = ["queue://shop.>"]
`, harness.Hash("sesame"))
}

func TestAdminAPIEnforcesRightsOnEveryNode(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Config: adminUsers(), Env: []string{"FERRY_PASSWORD=sesame"}})
	leader, follower := c.Leader(), c.Followers()[0]
	as := func(user string, args ...string) harness.Result {
		return c.Try(append(args, "--admin", follower.AdminAddress, "--user", user)...)
	}
	send := func(user, destination string) error {
		client := api.NewClient(api.Options{Addresses: []string{follower.AdminAddress}, User: user, Password: "sesame"})
		_, err := client.Send(t.Context(), api.Send{Content: api.Content{Destination: destination}})
		return err
	}
	adminEqual(t, send("root", "payroll"), nil)
	adminEqual(t, send("shop", "shop.orders"), nil)
	adminExpect(t, fmt.Sprint(send("shop", "shop.orders,payroll")), "payroll")
	adminExpect(t, fmt.Sprint(send("reader", "shop.orders")), "reader")

	adminRefused(t, as("", "status"), "FERRY_USER")
	adminRefused(t, as("root", "status", "--password", "wrong"), "password is wrong")
	adminExpect(t, as("root", "list", "destinations").Output(t), "payroll", "shop.orders")
	if listed := as("reader", "list", "destinations").Output(t); strings.Contains(listed, "payroll") || !strings.Contains(listed, "shop.orders") {
		t.Errorf("reader sees:\n%s", listed)
	}
	as("reader", "browse", "shop.orders").Output(t)
	for _, refused := range [][]string{
		{"reader", "purge", "shop.orders"}, {"reader", "pause", "shop.orders"}, {"reader", "remove", "shop.orders"},
		{"shop", "browse", "payroll"}, {"shop", "why", "payroll"}, {"shop", "why", "missing"}, {"shop", "scheduled", "list", "payroll"},
		{"shop", "move", "payroll", "shop.orders"}, {"shop", "move", "shop.orders", "payroll"},
		{"shop", "backup", filepath.Join(t.TempDir(), "backup")}, {"shop", "node", "remove", "n1"}, {"shop", "failover"},
	} {
		adminRefused(t, as(refused[0], refused[1:]...), refused[0])
	}
	adminExpect(t, as("shop", "purge", "shop.orders").Output(t), "Deleted 1 message")
	leader.AwaitLog("user=shop")

	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	if _, _, text := adminHTTP(t, leader, http.MethodGet, "/metrics", ""); strings.Contains(text, "queue://") || !strings.Contains(text, `ferry_messages{priority="4"} 1`) {
		t.Errorf("without a login the metrics are:\n%s", text)
	}
	if _, _, text := adminHTTP(t, leader, http.MethodGet, "/metrics", "", "Authorization", basic("shop:sesame")); strings.Contains(text, "payroll") || !strings.Contains(text, "shop.orders") {
		t.Errorf("for shop the metrics are:\n%s", text)
	}
	status, _, _ := adminHTTP(t, leader, http.MethodGet, "/metrics", "", "Authorization", basic("shop:wrong"))
	adminEqual(t, status, http.StatusUnauthorized)
	if log := leader.Log() + follower.Log(); strings.Contains(log, "sesame") {
		t.Errorf("a password was logged:\n%s", log)
	}
}

func TestAdminPortRefusesOtherSitesAndBadRequests(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	n := c.Leader()
	adminSend(t, n, "orders", "<script>alert(1)</script>", 4)
	const purge, orders = "POST /api/v1/purge", `{"destination":"orders"}`
	for _, test := range []struct {
		route, body string
		headers     []string
		want        int
	}{
		{"GET /", "", []string{"Host", "rebound.example"}, 403},
		{"GET /api/v1/status", "", []string{"Host", "localhost.example:8161"}, 403},
		{"GET /metrics", "", []string{"Host", "rebound.example"}, 403},
		{"GET /api/v1/status", "", []string{"Host", "LOCALHOST:8161"}, 200},
		{"GET /api/v1/status", "", []string{"Origin", "http://" + n.AdminAddress}, 200},
		{"GET /api/v1/backup", "", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 403},
		{"GET /", "", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{"GET /", "", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}, 403},
		{"OPTIONS /api/v1/purge", "", []string{"Origin", "http://other.example"}, 403},
		{purge, orders, []string{"Origin", "http://other.example"}, 403},
		{purge, orders, []string{"Origin", "null"}, 403},
		{purge, orders, []string{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"}, 403},
		{purge, orders, []string{"Content-Type", "text/plain"}, 415},
		{"GET /api/v1/purge?destination=orders", "", nil, 405},
		{purge, `{"destination":"orders","selecter":"a = 1"}`, nil, 400},
		{purge, `{"destination":"orders","selector":"a = 1"}`, nil, 400},
		{purge, orders + orders, nil, 400},
		{purge, "", nil, 400},
		{"POST /api/v1/move", `{"destination":"orders","to":"elsewhere","ids":[]}`, nil, 400},
		{"POST /api/v1/move", `{"destination":"orders","to":"orders"}`, nil, 400},
		{"POST /api/v1/delete", `{"destination":"orders","ids":["x"]}`, nil, 400},
		{"POST /api/v1/messages", `{"destination":"orders","properties":{"a":[]}}`, nil, 400},
		{"GET /api/v1/messages?destination=orders&limit=-1", "", nil, 400},
		{"GET /api/v1/messages?destination=orders&after=x", "", nil, 400},
		{"GET /api/v1/nodes/n9", "", nil, 404},
		{"POST /api/v1/xa/commit", `{"xid":"1:00:00"}`, nil, 404},
		{"POST /api/v1/failover/kill", "", nil, 403},
	} {
		method, path, _ := strings.Cut(test.route, " ")
		if status, _, text := adminHTTP(t, n, method, path, test.body, test.headers...); status != test.want {
			t.Errorf("%s %s %v: got %d, want %d: %.200s", test.route, test.body, test.headers, status, test.want, text)
		}
	}

	kept := adminJSON[[]api.Message](t, c, "browse", "orders")
	adminEqual(t, len(kept), 1)
	_, header, _ := adminHTTP(t, n, http.MethodGet, "/api/v1/messages/body?destination=orders&id="+kept[0].ID, "")
	adminEqual(t, header.Get("Content-Type")+" "+header.Get("X-Content-Type-Options"), "application/octet-stream nosniff")
	_, header, _ = adminHTTP(t, n, http.MethodGet, "/", "")
	adminExpect(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
}

func TestAdminPortKnowsAClientCertificateOnEveryNode(t *testing.T) {
	authority := testcert.NewAuthority(t)
	server, ops := authority.Issue("ferry"), authority.Issue("ops")
	c := harness.New(t, harness.Options{Nodes: 3, Env: []string{"FERRY_CA=" + authority.CertFile}, Config: fmt.Sprintf(`
[tls]
cert = %q
key = %q
client_ca = %q
client_auth = "want"
[users.ops]
certificate = "CN=ops"
admin = [">"]
`, server.CertFile, server.KeyFile, authority.CertFile)})
	for _, n := range c.Nodes {
		n.Args = []string{"--admin", "https://" + n.AdminAddress}
		n.Start()
	}
	claim := base64.StdEncoding.EncodeToString(ops.Certificate.Certificate[0])
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), DisableKeepAlives: true}}
	for _, n := range c.Nodes {
		adminAwait(t, c, []string{"status", "--admin", n.AdminAddress, "--cert", ops.CertFile, "--key", ops.KeyFile}, "leader", "URL")

		// Members pass certificates on in this header, which must count for nothing from a client.
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+n.AdminAddress+"/api/v1/status", nil)
		request.Header.Set("Ferry-Client-Certificate", claim)
		response, err := web.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		adminEqual(t, response.Body.Close(), nil)
		adminEqual(t, response.StatusCode, http.StatusUnauthorized)
	}
}
